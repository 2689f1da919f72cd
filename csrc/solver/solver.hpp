#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <limits>
#include <span>
#include <variant>

#include "base/buffer.hpp"
#include "base/workers.hpp"
#include "kernel/cached_gram.hpp"
#include "kernel/training_kernel.hpp"
#include "solver/problem.hpp"

namespace widemargin {

struct SolverOptions {
  double tol = 1e-3;
  bool shrinking = true;
  std::int64_t max_steps = std::numeric_limits<std::int64_t>::max();
  std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();
  std::size_t cache_bytes = 0;
  std::atomic<double>* current_gap = nullptr;  // for a progress display, in the problem's unit
};

enum class Stop : std::uint8_t {
  converged,
  step_limit,
  time_limit,
  precision,  // rounding in float64 is as large as the tolerance
  stalled,
  no_margin,  // set by the formulations whose margin can vanish
};

struct Outcome {
  Stop stop = Stop::converged;
  std::int64_t steps = 0;
  Extremes extremes;  // in float64
  double noise = 0;   // the usual float64 rounding error of a score
};

// Solves problems over one training kernel, keeping its row cache from one to the next.
class Solver {
 public:
  Solver(const TrainingKernel& kernel, const SolverOptions& options,
         Buffer<std::byte>& cache_storage, Workers& workers)
      : kernel_(kernel), options_(options), cache_storage_(cache_storage), workers_(workers) {}

  // Moves the iterate to the feasible point `start`, and from there to the optimum.
  Outcome solve(const Problem& problem, std::vector<double> start, Iterate& iterate);

 private:
  std::vector<double> linear_start(const Problem& problem, std::vector<double> a, std::int64_t& steps);
  template <class T>
  Gram<T>& with_cache(Gram<T>& gram, const Problem& problem);

  const TrainingKernel& kernel_;
  const SolverOptions& options_;
  Buffer<std::byte>& cache_storage_;
  Workers& workers_;
  std::variant<std::monostate, CachedGram<float>, CachedGram<double>> cache_;
};

}  // namespace widemargin
