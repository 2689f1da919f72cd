#pragma once

#include <cstdint>
#include <optional>
#include <vector>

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

struct Descended {
  Stop stop;
  // Set if time ran out and the scores were left out of date: the extremes of those that are not.
  std::optional<Extremes> partial;
};

// The working-set method in precision T. It moves the iterate to the feasible point `start` (if
// that is empty, it stays, or from zero takes any), and on until the gap as T sees it is within the
// tolerance, or T can take it no further. The scores' doubts then cover the rounding.
template <class T>
Descended descend(const Problem& problem, std::vector<double> start, Iterate& iterate,
                  Gram<T>& gram, const Means& means);

}  // namespace widemargin
