#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "base/workers.hpp"
#include "solver/active_set.hpp"
#include "solver/problem.hpp"

namespace widemargin {

// Chooses working sets: the free variables that were worked on most recently, and new violators.
//
// The worst violators tend to be neighbours, and moving one cures the rest. So the active set is
// dealt into buckets, and only each bucket's extremes are candidates. That spreads the choice, and
// takes one vector pass.
class Selector {
 public:
  Selector(const Problem& problem, const Iterate& iterate, const ActiveSet& active);

  Extremes scan(Workers& workers);

  // Positions in the active set, in order, from the last scan's candidates.
  std::vector<Index> choose(const Extremes& extremes, std::size_t fresh, std::size_t kept);

 private:
  struct Candidate {
    double urgency;
    Index variable;
  };

  void take(Index variable, std::vector<Index>& chosen);
  void take_best(std::vector<Candidate>& candidates, std::size_t count, std::vector<Index>& chosen);

  const Problem& problem_;
  const Iterate& iterate_;
  const ActiveSet& active_;
  std::vector<double> bucket_storage_;
  std::array<std::vector<Candidate>, 2> risers_;
  std::array<std::vector<Candidate>, 2> fallers_;
  std::vector<Index> recent_;  // newest first
  std::vector<bool> is_chosen_;
  std::array<std::size_t, 2> cursor_{};

 public:
  std::size_t buckets_ = 256;
};

}  // namespace widemargin
