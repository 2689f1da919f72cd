#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "kernel/gram.hpp"
#include "solver/changes.hpp"
#include "solver/problem.hpp"

namespace widemargin {

// One block holds this many variables, and serves every round.
inline constexpr std::size_t kFewestToShrink = 512;

// The variables that are in play, with their scores packed for the vector loops. Only these scores
// are updated each round; the others catch up later, paying only for the net change of `a`.
//
// Variables leave by shrinking, when they cannot now be part of a violating pair. From a cold start
// they also arrive gradually, in evenly spread batches, so that the many early moves that are
// undone later are never paid for on all rows.
class ActiveSet {
 public:
  ActiveSet(const Problem& problem, Iterate& iterate, std::span<const double> row_sizes,
            bool gradually);

  std::size_t size() const { return variables_.size(); }
  std::size_t split() const { return split_; }
  bool is_complete() const { return size() == problem_.size(); }
  // Whether some variables have yet to meet the others.
  bool is_growing() const { return is_growing_; }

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

  // The positions of the variables that can now be part of a violating pair.
  std::vector<Index> busy(const Extremes& extremes) const;
  // About how many those are, or size() if the others are too few to be worth setting aside.
  std::size_t estimate_busy(const Extremes& extremes) const;

  // Drops the others if that is worth it and leaves about `most_left` or fewer. True if it did.
  bool shrink(const Extremes& extremes, std::size_t most_left);

  // Variables that are about to arrive, with what the retired ones add to their scores.
  struct Batch {
    Indices variables;
    std::vector<double> sums;
    double mass = 0;
  };
  std::size_t waiting() const { return problem_.size() - admitted_; }
  std::size_t next_batch_size() const;
  std::size_t retired() const { return retired_.size(); }
  // Variables that were dropped before this call retire: they stay as they are until restored.
  Batch plan_batch(std::size_t count);
  // It touches nothing that the functions above do, so it can run beside them.
  template <class T>
  void prepare(Batch& batch, Gram<T>& gram, Workers& workers) const;
  template <class T>
  void admit(const Batch& batch, Gram<T>& gram, Workers& workers);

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
    std::vector<Index> dropped;
    std::vector<std::pair<Index, double>> overwritten;
  };

  // The first group's variables come first. With two groups, that reorders the active ones.
  void activate(Indices variables);
  void deactivate(std::size_t position);
  bool is_idle(std::size_t position, const Extremes& extremes) const;
  template <class T>
  void catch_up(Indices variables, const Changes& changes, Gram<T>& gram, Workers& workers);
  void list_support(Indices variables, Changes& changes) const;

  const Problem& problem_;
  Iterate& iterate_;
  std::size_t split_ = 0;
  std::vector<Index> variables_;
  std::vector<Index> rows_;
  std::vector<double> score_;
  std::vector<double> rise_offset_;
  std::vector<double> fall_offset_;
  std::vector<Index> positions_;

  std::vector<Index> arrivals_;  // all variables, in the order of their admission
  std::size_t admitted_ = 0;
  bool is_growing_ = false;
  Changes retired_;  // from zero
  std::size_t retired_epochs_ = 0;
  std::size_t support_size_ = 0;  // when the last batch arrived
  std::size_t carried_ = 0;       // how many were active as it did

  std::vector<Epoch> epochs_;
  std::size_t drops_ = 0;
  std::vector<std::size_t> noted_at_;  // the value of drops_ when a variable was last overwritten

  double moved_mass_ = 0;
  std::vector<double> summed_mass_;  // less moved_mass_ while the variable is active
};

}  // namespace widemargin
