// The sums that Newton's method needs to fit a sigmoid.
#pragma once

#include "simd/loops.hpp"
#include "simd/vector.hpp"

namespace widemargin::simd::WIDEMARGIN_VARIANT {

inline LogisticSums logistic_sums(const double* values, const double* weights, std::size_t size,
                                  double level, double slope) {
  using V = Vector<double>;
  const Decay<double> exp_of_minus(1.4426950408889634);  // NOLINT(modernize-use-std-numbers)
  const V zero(0);
  const V one(1);
  V sums[6] = {zero, zero, zero, zero, zero, zero};
  for (std::size_t i = 0; i < size; i += kLanes<double>) {
    const V u = load(values + i);
    const V weight = load(weights + i);
    const V z = xsimd::fma(u, V(slope), V(level));
    const V odds = exp_of_minus(xsimd::abs(z));  // of the less likely outcome
    const V likelier = one / (one + odds);
    const V p = weight * xsimd::select(z > zero, odds * likelier, likelier);
    const V variance = weight * odds * likelier * likelier;
    sums[0] += weight * (xsimd::max(z, zero) + xsimd::log1p(odds));
    sums[1] += p;
    sums[2] += p * u;
    sums[3] += variance;
    sums[4] += variance * u;
    sums[5] += variance * u * u;
  }
  const auto total = [&](std::size_t k) { return xsimd::reduce_add(sums[k]); };
  return {total(0), {total(1), total(2)}, {total(3), total(4), total(5)}};
}

}  // namespace widemargin::simd::WIDEMARGIN_VARIANT
