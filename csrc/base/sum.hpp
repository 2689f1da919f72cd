#pragma once

#include <cstddef>

namespace widemargin {

// Σ term(k) for k < count, in four independent chains, which compilers may not form themselves.
template <class Term>
double sum_of(std::size_t count, Term&& term) {
  double partial[4] = {};
  std::size_t k = 0;
  for (; k + 4 <= count; k += 4) {
    for (std::size_t j = 0; j < 4; ++j) partial[j] += term(k + j);
  }
  for (; k < count; ++k) partial[0] += term(k);
  return (partial[0] + partial[2]) + (partial[1] + partial[3]);
}

// sum += term, with that addition's rounding error added to `lost` (Knuth's two-sum). However much
// the terms cancel, sum + lost is then as good as they are. Static, so that each instruction set
// has its own copy.
static inline void add_exactly(double term, double& sum, double& lost) {
  const double next = sum + term;
  const double added = next - sum;
  lost += (sum - (next - added)) + (term - added);
  sum = next;
}

// The same for x · y, whose own rounding error is recovered by splitting both into halves that
// multiply exactly (Dekker). std::fma would be simpler, but is emulated on older processors.
static inline void add_product_exactly(double x, double y, double& sum, double& lost) {
  const auto upper_half = [](double value) {
    const double scaled = value * (0x1p27 + 1);
    return scaled - (scaled - value);
  };
  const double x_high = upper_half(x);
  const double y_high = upper_half(y);
  const double x_low = x - x_high;
  const double y_low = y - y_high;
  const double product = x * y;
  lost += x_high * y_high - product + x_high * y_low + x_low * y_high + x_low * y_low;
  add_exactly(product, sum, lost);
}

// x · 0 is NaN exactly when x is not finite.
template <class T>
bool are_finite(const T* values, std::size_t count) {
  return sum_of(count, [=](std::size_t k) { return values[k] * 0.0; }) == 0;
}

}  // namespace widemargin
