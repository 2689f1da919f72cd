#pragma once

#include "simd/loops.hpp"

namespace widemargin::simd {

// Stands in for infinity where a variable cannot move; the SMO loop keeps positions in the low bits
// of its values, which would turn a true infinity into NaN.
template <class T>
inline constexpr T kBlocked =
    sizeof(T) == sizeof(float) ? static_cast<T>(1e30) : static_cast<T>(1e300);

// A variable that comes this near a stop, relative to the numbers involved, lands on it: what is
// left is rounding, and would make it pass for a free one.
inline constexpr double kLanding = 5e-14;

// What a variable's score gains to give its rise and its fall (see solver/problem.hpp).
// These are static so that each instruction set keeps its own copy, and look up their result
// because a branch on the labels cannot be predicted.
template <class T>
static inline T rise_offset(double a, double high, double epsilon) {
  const T offsets[] = {static_cast<T>(epsilon), static_cast<T>(-epsilon), -kBlocked<T>,
                       -kBlocked<T>};
  return offsets[2 * (a >= high) + (a >= 0)];
}

template <class T>
static inline T fall_offset(double a, double low, double epsilon) {
  const T offsets[] = {static_cast<T>(epsilon), static_cast<T>(-epsilon), kBlocked<T>, kBlocked<T>};
  return offsets[2 * (a <= low) + (a > 0)];
}

template <class T>
static inline void refresh_offsets(const SmoBlock<T>& block, std::size_t t) {
  block.rise_offset[t] = rise_offset<T>(block.a[t], block.high[t], block.epsilon);
  block.fall_offset[t] = fall_offset<T>(block.a[t], block.low[t], block.epsilon);
}

// How far a variable can go each way before it meets a bound, or the kink of ε|a| at zero.
static inline double upper_stop(double a, double high, double epsilon) {
  return epsilon > 0 && a < 0 ? 0 : high;
}

static inline double lower_stop(double a, double low, double epsilon) {
  return epsilon > 0 && a > 0 ? 0 : low;
}

}  // namespace widemargin::simd
