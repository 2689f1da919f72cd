#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "kernel/gram.hpp"
#include "solver/changes.hpp"
#include "solver/problem.hpp"

namespace widemargin {

// One block holds this many variables, and serves every round.
inline constexpr std::size_t kFewestToShrink = kMostHeldRows;

// The variables that are in play, with their scores packed for the vector loops. Only these scores
// are updated each round; the others catch up later, paying only for the net change of `a`.
//
// Variables leave by shrinking, when they cannot now be part of a violating pair.
class ActiveSet {
 public:
  // Any variables beside the `first` must be zero, and are to be admitted later.
  ActiveSet(const Problem& problem, Iterate& iterate, Indices first);

  std::size_t size() const { return variables_.size(); }
  std::size_t split() const { return split_; }
  bool is_complete() const { return size() == problem_.size(); }

  // It grows whenever variables come or go.
  std::size_t revision() const { return revision_; }

  Indices variables() const { return variables_; }
  Index variable(std::size_t position) const { return variables_[position]; }
  // −1 for an inactive variable.
  Index position(Index variable) const { return positions_[variable]; }
  double score(std::size_t position) const { return score_[position]; }
  Index row(std::size_t position) const { return rows_[position]; }
  double rise(std::size_t position) const { return score_[position] + rise_offset_[position]; }
  bool is_free_at(std::size_t position) const {
    return rise_offset_[position] == fall_offset_[position];
  }
  simd::Scores scores(std::size_t group) const;

  // Gives the variables at these positions new values, and updates every active score.
  template <class T>
  void move(Indices positions, std::span<const double> values, Gram<T>& gram, Workers& workers);

  // Gives every active variable a new value and score. No bound is known on those scores' errors.
  void leap(std::span<const double> values, std::span<const double> scores);

  // The positions of the variables that can now be part of a violating pair.
  std::vector<Index> busy(const Extremes& extremes) const;
  // About how many those are, or size() if the others are too few to be worth setting aside.
  std::size_t estimate_busy(const Extremes& extremes) const;

  double count_violators_at_zero(const Extremes& extremes) const;

  // Drops the others if that is worth it and leaves about `most_left` or fewer. True if it did.
  bool shrink(const Extremes& extremes, std::size_t most_left);

  // In the order in which they left.
  Indices dropped() const { return dropped_; }

  // Brings in new variables, adding to their scores these sums, whose Σ |weight| · size is `mass`.
  void admit(Indices variables, std::span<const double> sums, double mass);

  // Brings back the dropped variables, once all have been admitted.
  template <class T>
  void restore(Gram<T>& gram, Workers& workers);

  // Writes the active scores back to the iterate; the others stay out of date.
  void deactivate_all();

  // For each inactive variable, Σ |weight| · size over all the sums that were added to its score.
  std::span<const double> summed_mass() const { return summed_mass_; }

 private:
  // Variables that were dropped together, and the values that `a` had then and has lost before the
  // next drop.
  struct Epoch {
    std::size_t first_dropped;
    std::vector<std::pair<Index, double>> overwritten;
  };

  // The first group's variables come first. With two groups, that reorders the active ones.
  void activate(Indices variables);
  void deactivate(std::size_t position);
  void assign(std::size_t position, double value);
  bool is_idle(std::size_t position, const Extremes& extremes) const;
  template <class T>
  void catch_up(Indices variables, const Changes& changes, Gram<T>& gram, Workers& workers);

  const Problem& problem_;
  Iterate& iterate_;
  std::size_t revision_ = 0;
  std::size_t split_ = 0;
  std::vector<Index> variables_;
  std::vector<Index> rows_;
  std::vector<double> score_;
  std::vector<double> rise_offset_;
  std::vector<double> fall_offset_;
  std::vector<Index> positions_;

  std::vector<Index> dropped_;
  std::vector<Epoch> epochs_;
  std::uint32_t drops_ = 0;
  std::vector<std::uint32_t> noted_at_;  // the value of drops_ when a variable was last overwritten

  double moved_mass_ = 0;
  std::vector<double> summed_mass_;  // less moved_mass_ while the variable is active
};

}  // namespace widemargin
