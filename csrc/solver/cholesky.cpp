#include "solver/cholesky.hpp"

#include <algorithm>
#include <cmath>

#include "base/index.hpp"
#include "simd/dispatch.hpp"

namespace widemargin {

Cholesky::Cholesky(std::size_t size, std::size_t sides) : size_(size), sides_(sides) {
  const std::size_t stride = round_up(size + sides, 8) | 8;  // an odd number of cache lines
  storage_.reserve(size * stride);
  for (std::size_t i = 0; i < size; ++i) rows_.push_back(storage_.data() + i * stride);
}

void Cholesky::decompose(double ridge, Workers& workers) {
  constexpr std::size_t kBand = 32;
  constexpr double kHuge = 1e200;
  const std::size_t width = size_ + sides_;
  std::vector<double> smallest(size_);
  for (std::size_t i = 0; i < size_; ++i) {
    smallest[i] = ridge * std::abs(rows_[i][i]) / 16;
    rows_[i][i] *= 1 + ridge;
  }
  // Row i loses R[k][i] times row k, for each k in [first, last).
  const auto eliminate = [&](std::size_t i, std::size_t first, std::size_t last) {
    double weights[kBand];
    for (std::size_t k = first; k < last; ++k) weights[k - first] = -rows_[k][i];
    simd::typed_loops<double>().combine_rows(
        {&rows_[first], weights, last - first, nullptr, i, width}, rows_[i]);
  };
  // A band of finished rows stays in cache while it is taken from all the rows below.
  for (std::size_t first = 0; first < size_; first += kBand) {
    const std::size_t last = std::min(size_, first + kBand);
    for (std::size_t i = first; i < last; ++i) {
      eliminate(i, first, i);
      if (!(rows_[i][i] > smallest[i])) rows_[i][i] = kHuge;
      const double scale = 1 / std::sqrt(rows_[i][i]);
      for (std::size_t c = i; c < width; ++c) rows_[i][c] *= scale;
    }
    workers.for_ranges(size_ - last, 1, static_cast<double>(size_ - last),
                       [&](std::size_t begin, std::size_t end) {
                         for (std::size_t i = begin; i < end; ++i) eliminate(last + i, first, last);
                       });
  }
}

std::vector<double> Cholesky::solve(std::size_t which) const {
  const auto dot = simd::loops().dot;
  std::vector<double> x(size_);
  for (std::size_t i = size_; i-- > 0;) {
    x[i] = (side(i, which) - dot(rows_[i] + i + 1, x.data() + i + 1, size_ - i - 1)) / rows_[i][i];
  }
  return x;
}

// Deleting the column leaves a subdiagonal, which Givens rotations remove.
void Cholesky::remove(std::size_t gone) {
  for (std::size_t i = 0; i < size_; ++i) {
    const std::size_t from = std::max(i, gone + 1);
    std::copy(rows_[i] + from, rows_[i] + size_ + sides_, rows_[i] + from - 1);
  }
  --size_;
  const auto rotate = simd::loops().rotate;
  for (std::size_t i = gone; i < size_; ++i) {
    double* const upper = rows_[i] + i;
    double* const lower = rows_[i + 1] + i;
    const double length = std::sqrt(*upper * *upper + *lower * *lower);
    rotate(upper, lower, size_ + sides_ - i, *upper / length, *lower / length);
  }
}

}  // namespace widemargin
