#pragma once

#include <cstdint>
#include <vector>

#include "base/buffer.hpp"
#include "kernel/gram.hpp"
#include "solver/active_set.hpp"
#include "solver/problem.hpp"

namespace widemargin {

// Solves the problem over a working set, on that set's own small kernel matrix.
template <class T>
class BlockSolver {
 public:
  struct Aim {
    double gap;
    std::int64_t max_steps;
    double blurred_gap;  // below this, float32's rounding would undo a Newton step
  };
  struct Result {
    std::vector<Index> positions;  // of the variables that moved
    std::vector<double> values;
    std::int64_t steps = 0;
    bool needs_float64 = false;
  };

  BlockSolver(const Problem& problem, const Iterate& iterate, const ActiveSet& active,
              Gram<T>& gram, Buffer<std::byte>& storage)
      : problem_(problem), iterate_(iterate), active_(active), gram_(gram), storage_(storage) {}

  // Works on the variables at `positions`, the first group's first, until their gap is the aim's.
  Result solve(Indices positions, const Extremes& extremes, const Aim& aim, Workers& workers);

 private:
  const T* kernel_matrix(std::vector<Index> rows, Workers& workers);
  simd::SmoBlock<T> load(Indices positions, const Extremes& extremes, Workers& workers);
  Result minimise(const simd::SmoBlock<T>& block, const Aim& aim, Workers& workers);

  const Problem& problem_;
  const Iterate& iterate_;
  const ActiveSet& active_;
  Gram<T>& gram_;
  Buffer<std::byte>& storage_;    // for the kernel matrix
  std::vector<Index> positions_;  // −1 where a group is padded to whole vectors
  std::vector<Index> rows_;
  Buffer<T> vectors_;
  Buffer<double> bounded_;
};

}  // namespace widemargin
