// With a linear kernel, methods that work on the weight vector get near the optimum in time linear
// in the rows. They only supply a start: the one solver finishes and certifies.
#pragma once

#include <cstdint>
#include <vector>

#include "kernel/linear_gram.hpp"
#include "solver/options.hpp"
#include "solver/problem.hpp"

namespace widemargin {

struct LinearStart {
  const Problem& problem;
  const Iterate& previous;
  const LinearGram& gram;
  const SolverOptions& options;
  std::int64_t& steps;
  Workers& workers;

  // Counts a pass over the rows as one step, if the limits allow another.
  bool may_continue() const {
    if (options.limit_reached(steps)) return false;
    ++steps;
    return true;
  }

  // The gap to reach, given each group's level.
  double target(std::span<const double> levels) const {
    Extremes extremes;
    for (std::size_t group = 0; group < problem.groups(); ++group) {
      extremes[group] = {levels[group], levels[group]};
    }
    return options.tol * problem.gap_unit(extremes);
  }
};

// A feasible point near the optimum, from the feasible point `a`.
std::vector<double> linear_start(const LinearStart& start, std::vector<double> a);

// The memory for Newton's matrices on this many variables; 0 if it would not run on them.
double newton_bytes(const LinearRows& rows, std::size_t count);

// The minimiser of ½ (a − value)² + threshold · |a| within the bounds.
inline double shrink_and_clip(double value, double threshold, double low, double high) {
  return std::min(std::max(value - std::min(std::max(value, -threshold), threshold), low), high);
}

// Each improves `a` within its bounds, and leaves the sums nearly right. Newton's first band covers
// `first_width` of the scores' spread.
void improve_by_newton(const LinearStart& start, std::vector<double>& a, double first_width);
// True if it reached the tolerance.
bool improve_by_coordinates(const LinearStart& start, std::vector<double>& a);

}  // namespace widemargin
