#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <span>
#include <vector>

namespace widemargin {

// A row, column or variable number. Sizes and offsets are 64-bit.
using Index = std::int32_t;
using Indices = std::span<const Index>;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The largest relative error of one rounding in T.
template <class T>
inline constexpr double kRoundoff = std::numeric_limits<T>::epsilon() / 2;

constexpr std::size_t divide_up(std::size_t value, std::size_t step) {
  return (value + step - 1) / step;
}

constexpr std::size_t round_up(std::size_t value, std::size_t step) {
  return divide_up(value, step) * step;
}

inline std::vector<Index> index_range(std::size_t begin, std::size_t end) {
  std::vector<Index> indices(end - begin);
  std::iota(indices.begin(), indices.end(), static_cast<Index>(begin));
  return indices;
}

}  // namespace widemargin
