#pragma once

#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "kernel/gram.hpp"
#include "solver/problem.hpp"

namespace widemargin {

// Changes of some variables, as weights on rows of K that add up to the change of the scores.
class Changes {
 public:
  // `sizes` are the rows', as in Gram::Traits.
  Changes(const Problem& problem, std::span<const double> sizes)
      : problem_(problem), sizes_(sizes) {}

  std::size_t size() const { return rows_.size(); }
  void resize(std::size_t terms);
  void set(std::size_t term, std::size_t v, double before, double after) {
    rows_[term] = problem_.rows[v];
    weights_[term] = before - after;
    masses_[term] = std::abs(before - after) * sizes_[problem_.rows[v]];
  }
  // The last term takes its place.
  void remove(std::size_t term);

  // Returns Σ |weight| · size, which the sums' rounding is proportional to.
  template <class T>
  double add_to(double* scores, Indices rows, Gram<T>& gram, Workers& workers) const;

 private:
  Changes with_shared_rows_merged() const;

  const Problem& problem_;
  std::span<const double> sizes_;
  std::vector<Index> rows_;
  std::vector<double> weights_;
  std::vector<double> masses_;
};

// One change for each variable, which can be revised without a pass over the others.
class NetChanges {
 public:
  NetChanges(const Problem& problem, std::span<const double> sizes)
      : changes_(problem, sizes), term_of_(problem.size(), -1) {}

  void revise(Index v, double before, double after);
  const Changes& changes() const { return changes_; }

 private:
  Changes changes_;
  std::vector<Index> variables_;  // of the terms
  std::vector<Index> term_of_;
};

}  // namespace widemargin
