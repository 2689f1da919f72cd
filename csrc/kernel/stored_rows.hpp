// Reading rows of K from memory: from a table, the cache, or a tile that was just computed.
#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "base/buffer.hpp"
#include "base/index.hpp"
#include "base/workers.hpp"
#include "kernel/gram.hpp"
#include "simd/dispatch.hpp"

namespace widemargin {

inline constexpr double kReadNanoseconds = 0.4;  // for a value from a table in memory

template <class S>
std::vector<const S*> stored_row_starts(const S* values, std::size_t stride, Indices rows) {
  std::vector<const S*> starts(rows.size());
  for (std::size_t r = 0; r < rows.size(); ++r) starts[r] = values + rows[r] * stride;
  return starts;
}

// out[r][c] = rows[r][places[c]], for the rows that are not null.
template <class S, class T>
void gather_block(std::span<const S* const> rows, Indices places, T* const* out, Workers& workers) {
  workers.for_ranges(rows.size(), 1, static_cast<double>(places.size()),
                     [&](std::size_t begin, std::size_t end) {
                       for (std::size_t r = begin; r < end; ++r) {
                         if (!rows[r]) continue;
                         for (std::size_t c = 0; c < places.size(); ++c) {
                           out[r][c] = rows[r][places[c]];
                         }
                       }
                     });
}

// out[r · stride + c] = rows[r][places[c]], where row r's own place is places[r]. That is
// symmetric, so only half is read. Rows may be null if the upper triangle has their values with
// each other.
template <class S, class T>
void gather_square(std::span<const S* const> rows, Indices places, T* out, std::size_t stride,
                   Workers& workers) {
  const std::size_t size = rows.size();
  const std::vector<T*> to = row_starts(out, size, stride);
  const std::vector<Index> missing = indices_where(size, [&](std::size_t r) { return !rows[r]; });
  const auto each = static_cast<double>(size);
  workers.for_ranges(size, simd::kBlockStep, each, [&](std::size_t begin, std::size_t end) {
    for (std::size_t r = begin; r < end; ++r) {
      if (!rows[r]) continue;
      for (std::size_t m = 0; m < missing.size() && std::cmp_less(missing[m], r); ++m) {
        to[missing[m]][r] = rows[r][places[missing[m]]];
      }
      for (std::size_t c = r; c < size; ++c) to[r][c] = rows[r][places[c]];
    }
  });
  workers.for_ranges(size, simd::kBlockStep, each / 10, [&](std::size_t begin, std::size_t end) {
    for (std::size_t top = begin; top < end; top += simd::kBlockStep) {
      const std::size_t bottom = std::min(end, top + simd::kBlockStep);
      simd::typed_loops<T>().transpose(out + top, stride, top, bottom - top, &to[top], 0);
      for (std::size_t r = top; r < bottom; ++r) {
        for (std::size_t c = top; c < r; ++c) to[r][c] = to[c][r];
      }
    }
  });
}

// Picking costs several times more per value than streaming, and fetches the same cache lines.
inline constexpr std::size_t kValuesPerPick = 7;

// Σ weights[r] · rows[r][places[t]] for each t, in float64 and in the order of r, so the result
// does not depend on how the rows are split between calls. It starts from zero: added one by one to
// a score, small terms would be rounded away.
class StoredRowSum {
 public:
  // Each row holds `length` values.
  StoredRowSum(Indices places, std::size_t length)
      : places_(places),
        picks_(places.size() * kValuesPerPick < length),
        totals_(picks_ ? places.size() : length) {}

  template <class S>
  void include(std::span<const S* const> rows, const double* weights, Workers& workers) {
    const Index* const picks = picks_ ? places_.data() : nullptr;
    workers.for_ranges(totals_.size(), 512, 0.3 * static_cast<double>(rows.size()),
                       [&](std::size_t begin, std::size_t end) {
                         simd::typed_loops<S>().combine_rows(
                             {rows.data(), weights, rows.size(), picks, begin, end},
                             totals_.data());
                       });
  }

  void add_to(double* sums) const {
    for (std::size_t t = 0; t < places_.size(); ++t) sums[t] += totals_[picks_ ? t : places_[t]];
  }

 private:
  Indices places_;
  bool picks_;
  std::vector<double> totals_;
};

// The same for rows that are all at hand.
template <class S>
void add_stored_rows(std::span<const S* const> rows, std::size_t length,
                     std::span<const double> weights, Indices places, double* sums,
                     Workers& workers) {
  StoredRowSum sum(places, length);
  sum.include<S>(rows, weights.data(), workers);
  sum.add_to(sums);
}

// The same bits from a Gram's blocks, which pass through `tile`.
template <class T>
void add_sums_by_tiles(Gram<T>& gram, Indices sources, std::span<const double> weights,
                       Indices targets, double* sums, Buffer<T>& tile, Workers& workers) {
  constexpr std::size_t kTileValues = std::size_t{1} << 19;
  constexpr std::size_t kMostRows = 256;
  if (sources.empty()) return;
  const std::size_t height = std::min(sources.size(), kMostRows);
  const std::size_t width = std::min(targets.size(), kTileValues / height);
  const std::size_t stride = padded_stride(width);
  const std::vector<T*> rows = row_starts(tile.reserve(height * stride), height, stride);
  const std::vector<Index> places = index_range(0, width);
  for (std::size_t left = 0; left < targets.size(); left += width) {
    const Indices columns = targets.subspan(left, std::min(width, targets.size() - left));
    StoredRowSum sum(Indices(places).first(columns.size()), columns.size());
    for (std::size_t top = 0; top < sources.size(); top += height) {
      const std::size_t count = std::min(height, sources.size() - top);
      gram.block(sources.subspan(top, count), columns, rows.data(), workers);
      sum.include<T>(std::span(rows).first(count), &weights[top], workers);
    }
    sum.add_to(sums + left);
  }
}

}  // namespace widemargin
