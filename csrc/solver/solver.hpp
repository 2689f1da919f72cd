#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "base/buffer.hpp"
#include "base/workers.hpp"
#include "kernel/cached_gram.hpp"
#include "kernel/class_tables.hpp"
#include "kernel/held_gram.hpp"
#include "kernel/training_kernel.hpp"
#include "solver/options.hpp"
#include "solver/problem.hpp"

namespace widemargin {

// A solver's large buffers.
struct Workspace {
  Buffer<std::byte> cache;
  Buffer<std::byte> block;
};

struct Outcome {
  Stop stop = Stop::converged;
  std::int64_t steps = 0;
  Extremes extremes;  // in float64
  double noise = 0;   // the usual float64 rounding error of a score
};

// Solves problems on one set of rows, keeping their kernel values from one to the next. It descends
// in float32 as far as that goes, certifies in float64, and descends in float64 if that fails.
class Solver {
 public:
  // With `tables`, which must serve these rows, it holds their whole matrix in float64.
  Solver(const TrainingKernel& kernel, const SolverOptions& options, Workspace& workspace,
         Workers& workers, const ClassTables* tables = nullptr)
      : kernel_(kernel),
        options_(options),
        workspace_(workspace),
        workers_(workers),
        tables_(options.allows_no_step() ? nullptr : tables) {}

  // Moves the iterate to the feasible point `start`, or any if that is empty, and from there to the
  // optimum.
  Outcome solve(const Problem& problem, std::vector<double> start, Iterate& iterate,
                Wanted wanted = Wanted::model);

  // Whether it has kernel values that another solve here would reuse.
  bool keeps_values() const { return !std::holds_alternative<std::monostate>(cache_); }

 private:
  bool suits_held_gram(const Problem& problem) const;
  template <class T, class Source>
  Gram<T>& held(Source& source, const Problem& problem);
  template <class T>
  Gram<T>& with_cache(Gram<T>& gram, const Problem& problem);

  const TrainingKernel& kernel_;
  const SolverOptions& options_;
  Workspace& workspace_;
  Workers& workers_;
  const ClassTables* tables_;
  std::variant<std::monostate, CachedGram<float>, CachedGram<double>, HeldGram<float>,
               HeldGram<double>>
      cache_;
};

}  // namespace widemargin
