#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <numbers>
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

constexpr std::size_t round_down(std::size_t value, std::size_t step) {
  return value / step * step;
}

constexpr std::size_t round_up(std::size_t value, std::size_t step) {
  return divide_up(value, step) * step;
}

inline std::vector<Index> index_range(std::size_t begin, std::size_t end) {
  std::vector<Index> indices(end - begin);
  std::iota(indices.begin(), indices.end(), static_cast<Index>(begin));
  return indices;
}

// The numbers below `size` that pass the test. There is no branch on it, which could not be
// predicted.
template <class Test>
std::vector<Index> indices_where(std::size_t size, Test&& test) {
  std::vector<Index> indices(size);
  std::size_t count = 0;
  for (std::size_t i = 0; i < size; ++i) {
    indices[count] = static_cast<Index>(i);
    count += static_cast<std::size_t>(test(i));
  }
  indices.resize(count);
  return indices;
}

// 0 … size − 1, in runs of neighbours, in an order of which every stretch is evenly spread: a fair
// sample even of sorted data.
inline std::vector<Index> spread_order(std::size_t size, std::size_t run = 1) {
  const std::size_t runs = divide_up(size, run);
  auto step = static_cast<std::size_t>(static_cast<double>(runs) / std::numbers::phi);
  while (std::gcd(step, runs) != 1) ++step;
  std::vector<Index> order;
  order.reserve(size);
  for (std::size_t at = 0; order.size() < size; at += at + step < runs ? step : step - runs) {
    for (std::size_t i = at * run; i < size && i < (at + 1) * run; ++i)
      order.push_back(static_cast<Index>(i));
  }
  return order;
}

}  // namespace widemargin
