#pragma once

#include <type_traits>
#include <vector>

#include "simd/loops.hpp"

namespace widemargin::simd {

// The instruction sets that this processor runs, the fastest first.
std::vector<const Loops*> supported_loops();

// The fastest of them, or the one that the WIDEMARGIN_SIMD environment variable names.
const Loops& loops();

template <class T>
const TypedLoops<T>& typed_loops() {
  if constexpr (std::is_same_v<T, float>) {
    return loops().float32;
  } else {
    return loops().float64;
  }
}

inline double dot(const double* x, const double* y, std::size_t size) {
  return loops().float64.row_dot({x, nullptr, size}, y);
}

}  // namespace widemargin::simd
