#include "simd/dispatch.hpp"

#include <cstdlib>
#include <stdexcept>
#include <string>

namespace widemargin::simd {

#ifdef __x86_64__
namespace avx512 {
extern const Loops kLoops;
}
namespace avx2 {
extern const Loops kLoops;
}
namespace sse2 {
extern const Loops kLoops;
}

std::vector<const Loops*> supported_loops() {
  std::vector<const Loops*> supported;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl")) {
      supported.push_back(&avx512::kLoops);
    }
    supported.push_back(&avx2::kLoops);
  }
  supported.push_back(&sse2::kLoops);
  return supported;
}
#else
namespace neon {
extern const Loops kLoops;
}

std::vector<const Loops*> supported_loops() { return {&neon::kLoops}; }
#endif

namespace {

const Loops& choose_loops() {
  const char* variable = std::getenv("WIDEMARGIN_SIMD");
  const std::string wanted = variable ? variable : "";
  std::string names;
  for (const Loops* candidate : supported_loops()) {
    if (wanted.empty() || wanted == candidate->name) return *candidate;
    names += (names.empty() ? "" : ", ") + std::string(candidate->name);
  }
  throw std::invalid_argument("WIDEMARGIN_SIMD is '" + wanted + "', but this processor runs " +
                              names);
}

}  // namespace

const Loops& loops() {
  static const Loops& chosen = choose_loops();
  return chosen;
}

}  // namespace widemargin::simd
