// Reading rows of K that are already in memory, in a table or in the cache.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "base/index.hpp"
#include "base/workers.hpp"
#include "simd/dispatch.hpp"

namespace widemargin {

// out[r][c] = rows[r][places[c]]
template <class S, class T>
void gather_block(std::span<const S* const> rows, Indices places, T* const* out, Workers& workers) {
  workers.for_ranges(rows.size(), 1, static_cast<double>(places.size()),
                     [&](std::size_t begin, std::size_t end) {
                       for (std::size_t r = begin; r < end; ++r) {
                         for (std::size_t c = 0; c < places.size(); ++c) {
                           out[r][c] = rows[r][places[c]];
                         }
                       }
                     });
}

// Picking costs several times more per value than streaming, and fetches the same cache lines.
inline constexpr std::size_t kValuesPerPick = 7;

// sums[t] += Σ weights[r] · rows[r][places[t]], in float64 and in the order of r, so the result
// does not depend on how the rows are split between calls. Each row holds `length` values.
template <class S>
void add_stored_rows(std::span<const S* const> rows, const double* weights, std::size_t length,
                     Indices places, double* sums, Workers& workers) {
  const auto combine = [&](const Index* picks, std::size_t count, double* out) {
    workers.for_ranges(count, 512, 0.3 * static_cast<double>(rows.size()),
                       [&](std::size_t begin, std::size_t end) {
                         simd::typed_loops<S>().combine_rows(
                             {rows.data(), weights, rows.size(), picks, begin, end}, out);
                       });
  };
  if (places.size() * kValuesPerPick < length) return combine(places.data(), places.size(), sums);
  std::vector<double> all(length);
  std::vector<std::uint8_t> taken(length);
  for (std::size_t t = 0; t < places.size(); ++t) {
    if (taken[places[t]] != 0) return combine(places.data(), places.size(), sums);
    taken[places[t]] = 1;
    all[places[t]] = sums[t];
  }
  combine(nullptr, length, all.data());
  for (std::size_t t = 0; t < places.size(); ++t) sums[t] = all[places[t]];
}

}  // namespace widemargin
