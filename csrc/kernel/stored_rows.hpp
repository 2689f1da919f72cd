// Reading rows of K that are already in memory, in a table or in the cache.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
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
inline constexpr std::size_t kSkippedRun = 64;

// sums[t] += Σ weights[r] · rows[r][places[t]], in float64 and in the order of r, so the result
// does not depend on how the rows are split between calls. Each row holds `length` values.
template <class S>
void add_stored_rows(std::span<const S* const> rows, const double* weights, std::size_t length,
                     Indices places, double* sums, Workers& workers) {
  const auto combine = [&](const Index* picks, std::size_t first, std::size_t last, double* out) {
    workers.for_ranges(last - first, 512, 0.3 * static_cast<double>(rows.size()),
                       [&](std::size_t begin, std::size_t end) {
                         simd::typed_loops<S>().combine_rows(
                             {rows.data(), weights, rows.size(), picks, first + begin, first + end},
                             out);
                       });
  };
  const auto pick = [&] { combine(places.data(), 0, places.size(), sums); };
  if (places.size() * kValuesPerPick < length) return pick();
  std::vector<double> all(length);
  std::vector<std::uint8_t> taken(round_up(length, kSkippedRun));
  for (std::size_t t = 0; t < places.size(); ++t) {
    if (taken[places[t]] != 0) return pick();
    taken[places[t]] = 1;
    all[places[t]] = sums[t];
  }
  // A held-out fold, or another class, is often a long stretch that need not be read.
  for (std::size_t first = 0, last = 0; first < length; first = last += kSkippedRun) {
    while (last < length && std::memchr(&taken[last], 1, kSkippedRun)) last += kSkippedRun;
    combine(nullptr, first, std::min(last, length), all.data());
  }
  for (std::size_t t = 0; t < places.size(); ++t) sums[t] = all[places[t]];
}

}  // namespace widemargin
