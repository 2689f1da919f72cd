#pragma once

#include <cstdint>
#include <span>

#include "base/buffer.hpp"
#include "base/workers.hpp"
#include "kernel/gram.hpp"
#include "solver/options.hpp"
#include "solver/problem.hpp"

namespace widemargin {

// What a search may spend, and its count of pair updates so far.
struct Means {
  const SolverOptions& options;
  std::int64_t& steps;
  Buffer<std::byte>& block_storage;
  Workers& workers;
};

// The working-set method in precision T. It moves the iterate to `start`, if one is given, and on
// until the gap as T sees it is within the tolerance, or T can take it no further. Every score is
// current afterwards, and its doubt covers the rounding.
template <class T>
Stop descend(const Problem& problem, std::span<const double> start, Iterate& iterate, Gram<T>& gram,
             const Means& means);

}  // namespace widemargin
