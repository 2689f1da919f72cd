// The separate problems of one training job, and the order in which they are solved.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/index.hpp"

namespace widemargin {

// One pair of classes under one weighting. Without classes, both are 0.
struct Task {
  std::size_t weighting, first, second, rows;
};

// Each class's rows; or all the rows, without classes.
using Members = std::span<const std::vector<Index>>;

std::vector<Task> tasks_largest_first(Members members, std::size_t weightings);

// ClassTables pay for classes of up to this many rows. For larger ones, that depends on how many
// rows become support vectors.
inline constexpr std::size_t kSmallClass = 128;

// Takes out a few of the tasks that would use such larger tables, to be solved first without them.
std::vector<Task> take_trials(std::vector<Task>& tasks, Members members, std::size_t most_rows);

struct TrialTotals {
  std::size_t rows = 0;
  std::size_t support = 0;
  std::size_t steps = 0;

  // Fewer steps than SMO needs to move each support vector mean that a linear start did the work.
  bool favour_tables() const { return 3 * support > rows && 2 * steps >= support; }
};

}  // namespace widemargin
