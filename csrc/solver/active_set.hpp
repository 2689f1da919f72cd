#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "kernel/gram.hpp"
#include "solver/problem.hpp"

namespace widemargin {

// The variables that are still in play, with their scores packed for the vector loops.
//
// Shrinking drops variables that cannot now be part of a violating pair. Each dropped batch
// remembers `a` as it was, so catching up costs only the coefficients that have changed since.
class ActiveSet {
 public:
  ActiveSet(const Problem& problem, Iterate& iterate);

  std::size_t size() const { return variables_.size(); }
  bool is_complete() const { return dropped_.empty(); }
  std::size_t split() const { return split_; }
  Index variable(std::size_t position) const { return variables_[position]; }
  // −1 for a dropped variable.
  Index position(Index variable) const { return positions_[variable]; }
  double score(std::size_t position) const { return score_[position]; }
  simd::Scores scores(std::size_t group) const;

  // Sets the variables at these positions, and updates every active score.
  template <class T>
  void move(Indices positions, std::span<const double> values, Gram<T>& gram, Workers& workers);

  // Does nothing unless enough variables can go to repay the repacking.
  void shrink(const Extremes& extremes);

  // Makes every variable active again, and the iterate's scores current.
  template <class T>
  void restore(Gram<T>& gram, Workers& workers);

 private:
  struct Batch {
    std::vector<Index> variables;
    std::vector<Index> remaining;  // active after the drop
    std::vector<double> remaining_a;
  };

  void activate_all();
  bool is_idle(std::size_t position, const Extremes& extremes) const;

  const Problem& problem_;
  Iterate& iterate_;
  std::size_t split_ = 0;
  std::vector<Index> variables_;
  std::vector<Index> rows_;
  std::vector<Index> positions_;
  std::vector<double> score_;
  std::vector<double> rise_offset_;
  std::vector<double> fall_offset_;
  std::vector<Batch> dropped_;
};

}  // namespace widemargin
