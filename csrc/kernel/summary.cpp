#include "kernel/summary.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <vector>

#include "base/sum.hpp"

namespace widemargin {
namespace {

template <class S>
double asymmetry_of(const S* table, std::size_t n, Workers& workers) {
  constexpr std::size_t kSide = 64;  // a tile and its mirror image stay in cache
  const std::size_t bands = divide_up(n, kSide);
  std::vector<double> differences(bands);
  std::vector<double> magnitudes(bands);
  const auto scan_band = [&](std::size_t band) {
    // One running maximum per column of the tile, so that the inner loop vectorises.
    S difference[kSide] = {};
    S magnitude[kSide] = {};
    S poison[kSide] = {};
    S mirror[kSide][kSide];
    const std::size_t top = band * kSide;
    const std::size_t height = std::min(kSide, n - top);
    for (std::size_t left = 0; left <= top; left += kSide) {
      const std::size_t width = std::min(kSide, n - left);
      for (std::size_t c = 0; c < width; ++c) {
        for (std::size_t r = 0; r < height; ++r) mirror[r][c] = table[(left + c) * n + top + r];
      }
      for (std::size_t r = 0; r < height; ++r) {
        const S* row = table + (top + r) * n + left;
        for (std::size_t c = 0; c < width; ++c) {
          const S gap = std::abs(row[c] - mirror[r][c]);
          difference[c] = std::max(difference[c], gap);
          magnitude[c] = std::max(magnitude[c], std::abs(row[c]));
          poison[c] += gap * 0;
        }
      }
    }
    differences[band] = *std::ranges::max_element(difference) +
                        sum_of(kSide, [&](std::size_t c) { return poison[c]; });
    magnitudes[band] = *std::ranges::max_element(magnitude);
  };
  workers.for_ranges(bands, 1, static_cast<double>(kSide * n),
                     [&](std::size_t begin, std::size_t end) {
                       for (std::size_t band = begin; band < end; ++band) scan_band(band);
                     });
  if (std::ranges::any_of(differences, [](double d) { return std::isnan(d); })) return NAN;
  const double difference = std::ranges::max(differences);
  return difference == 0 ? 0 : difference / std::ranges::max(magnitudes);
}

// Whether passes(values, count) holds for each stretch of the stored values before `end`.
template <class Test>
bool all_pass(const Matrix& data, std::size_t end, Workers& workers, Test passes) {
  std::atomic<bool> all = true;
  const auto check = [&](const auto* values) {
    workers.for_ranges(end, 1, 0.3, [&](std::size_t first, std::size_t last) {
      if (all && !passes(values + first, last - first)) all = false;
    });
  };
  data.is_float32 ? check(static_cast<const float*>(data.values))
                  : check(static_cast<const double*>(data.values));
  return all;
}

}  // namespace

bool all_finite(const Matrix& data, Workers& workers) {
  return all_pass(data, data.stored(), workers,
                  [](const auto* values, std::size_t count) { return are_finite(values, count); });
}

bool all_binary(const Matrix& data, Workers& workers) {
  constexpr std::size_t kGlance = 4096;  // values, in which most other data shows itself
  const auto are_binary = [](const auto* values, std::size_t count) {
    return sum_of(count, [=](std::size_t k) { return std::abs(values[k] * (1 - values[k])); }) == 0;
  };
  return all_pass(data, std::min(data.stored(), kGlance), workers, are_binary) &&
         all_pass(data, data.stored(), workers, are_binary);
}

double weighted_variance(const Matrix& data, std::span<const double> weights, Workers& workers) {
  // Each row's mean and squared deviation first, so that a large offset cancels nothing.
  const std::size_t n = data.height;
  const auto width = static_cast<double>(data.width);
  std::vector<double> means(n);
  std::vector<double> deviations(n);
  workers.for_ranges(n, 1, 5 + data.stored_per_row() / 2, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      if (weights[i] == 0) continue;
      data.visit_row(i, [&](auto row) {
        const double mean = sum_of(row.size, [&](std::size_t k) { return row.values[k]; }) / width;
        const double stored = sum_of(row.size, [&](std::size_t k) {
          return (row.values[k] - mean) * (row.values[k] - mean);
        });
        means[i] = mean;
        deviations[i] = (stored + (width - static_cast<double>(row.size)) * mean * mean) / width;
      });
    }
  });
  const double total = sum_of(n, [&](std::size_t i) { return weights[i]; });
  const double mean = sum_of(n, [&](std::size_t i) { return weights[i] * means[i]; }) / total;
  const double variance =
      sum_of(n,
             [&](std::size_t i) {
               return weights[i] * (deviations[i] + (means[i] - mean) * (means[i] - mean));
             }) /
      total;
  // Constant data leaves only the rounding of its mean.
  const double residue = 8 * kRoundoff<double> * mean;
  return variance <= residue * residue ? 0 : variance;
}

double asymmetry(const Matrix& table, Workers& workers) {
  return table.is_float32 ? asymmetry_of(table.row<float>(0).values, table.height, workers)
                          : asymmetry_of(table.row<double>(0).values, table.height, workers);
}

}  // namespace widemargin
