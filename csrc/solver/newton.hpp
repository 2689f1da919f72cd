#pragma once

#include <cstddef>
#include <cstdint>

#include "base/workers.hpp"
#include "simd/loops.hpp"

namespace widemargin {

// Minimises over a block's free variables at once, where SMO would crawl because their kernel
// matrix is ill-conditioned. It factors that matrix and heads for the minimum; a variable that
// meets a bound stays there and leaves the factor. The block changes only if the objective falls.
// Returns the number of steps, at most `max_steps`.
template <class T>
std::int64_t minimise_over_free(const simd::SmoBlock<T>& block, std::int64_t max_steps,
                                Workers& workers);

}  // namespace widemargin
