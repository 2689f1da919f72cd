// Vector types and elementary functions for one instruction set. Only variant.cpp includes this.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <xsimd/xsimd.hpp>

namespace widemargin::simd::WIDEMARGIN_VARIANT {

using Arch = WIDEMARGIN_ARCH;
template <class T>
using Vector = xsimd::batch<T, Arch>;
template <class T>
using Bits = xsimd::as_unsigned_integer_t<T>;
template <class T>
inline constexpr std::size_t kLanes = Vector<T>::size;
template <class T>
inline constexpr bool kIsFloat = std::is_same_v<T, float>;

// Tiles are as large as the register file allows: 32 vectors, or 16 on x86-64 before AVX-512.
inline constexpr std::size_t kTileVectors = WIDEMARGIN_REGISTERS / 8;

template <class T>
XSIMD_INLINE Vector<T> load(const T* from) {
  return Vector<T>::load_unaligned(from);
}

template <class T>
XSIMD_INLINE T lesser(T a, T b) {
  return b < a ? b : a;
}

// Calls body(0) … body(N − 1) with constants, so that arrays of vectors stay in registers.
template <std::size_t N, class Body>
XSIMD_INLINE void unrolled(Body&& body) {
#pragma GCC unroll 32
  for (std::size_t i = 0; i < N; ++i) body(i);
}
#define WIDEMARGIN_INLINE __attribute__((always_inline))

struct LaneNumber {
  static constexpr unsigned get(unsigned lane, unsigned /*size*/) { return lane; }
};

template <class T>
XSIMD_INLINE Vector<Bits<T>> lane_numbers() {
  return xsimd::make_batch_constant<Bits<T>, LaneNumber, Arch>().as_batch();
}

template <unsigned Distance>
struct Partner {
  static constexpr unsigned get(unsigned lane, unsigned /*size*/) { return lane ^ Distance; }
};

template <class T, unsigned Distance = kLanes<T> / 2>
XSIMD_INLINE T largest(Vector<T> x) {
  if constexpr (Distance == 0) {
    return x.first();
  } else {
    constexpr auto partners = xsimd::make_batch_constant<Bits<T>, Partner<Distance>, Arch>();
    return largest<T, Distance / 2>(xsimd::max(x, xsimd::swizzle(x, partners)));
  }
}

// 2^(−scale · x) for x ≥ 0, exactly 1 at 0, within 6 roundings. With n the nearest integer to the
// exponent and r the rest, 2^r is a Chebyshev fit and n is added to its exponent field. Results
// stop falling at 2^−60 (float) or 2^−500 (double), which keeps slow subnormal numbers out of the
// sums.
template <class T>
class Decay {
 public:
  explicit Decay(T scale) : slope_(-scale), limit_(scale > 0 ? kDeepest / scale : 0) {}

  XSIMD_INLINE Vector<T> operator()(Vector<T> x) const {
    const Vector<T> rounder(kIsFloat<T> ? T(0x1.8p23) : T(0x1.8p52));
    x = xsimd::min(x, limit_);
    const Vector<T> shifted = xsimd::fma(x, slope_, rounder);
    const Vector<T> rest = xsimd::fma(x, slope_, rounder - shifted);
    const auto exponent = xsimd::bitwise_cast<Bits<T>>(shifted) << (kIsFloat<T> ? 23 : 52);
    return xsimd::bitwise_cast<T>(xsimd::bitwise_cast<Bits<T>>(two_to_the(rest)) + exponent);
  }

 private:
  static constexpr T kDeepest = kIsFloat<T> ? 60 : 500;

  template <class... Coefficients>
  static XSIMD_INLINE Vector<T> horner(Vector<T> x, double leading, Coefficients... rest) {
    Vector<T> sum(static_cast<T>(leading));
    ((sum = xsimd::fma(sum, x, Vector<T>(static_cast<T>(rest)))), ...);
    return sum;
  }

  // NOLINTBEGIN(modernize-use-std-numbers): fitted coefficients
  static XSIMD_INLINE Vector<T> two_to_the(Vector<T> r) {
    if constexpr (kIsFloat<T>) {
      return horner(r, 0.0013381302537320797, 0.009666368515385448, 0.05550381013796457,
                    0.2402234903802036, 0.6931471805599453, 1.0);
    } else {
      // One chain of all twelve terms would leave the processor waiting on it.
      const Vector<T> even =
          horner(r * r, 7.072585949269223e-09, 1.321544258792169e-06, 0.0001540353044173605,
                 0.009618129107606888, 0.24022650695910097, 1.0);
      const Vector<T> odd =
          horner(r * r, 4.4549605981865186e-10, 1.0178062445845774e-07, 1.525273382983612e-05,
                 0.0013333558146416936, 0.0555041086648216, 0.6931471805599453);
      return xsimd::fma(r, odd, even);
    }
  }
  // NOLINTEND(modernize-use-std-numbers)

  Vector<T> slope_;
  Vector<T> limit_;
};

template <class T>
XSIMD_INLINE Vector<T> power(Vector<T> base, int degree) {
  Vector<T> result = (degree & 1) != 0 ? base : Vector<T>(1);
  for (degree >>= 1; degree > 0; degree >>= 1) {
    base *= base;
    if ((degree & 1) != 0) result *= base;
  }
  return result;
}

}  // namespace widemargin::simd::WIDEMARGIN_VARIANT
