#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "kernel/gram.hpp"
#include "solver/active_set.hpp"
#include "solver/changes.hpp"
#include "solver/problem.hpp"

namespace widemargin {

// From a cold start, variables join the active set in evenly spread batches, so that the many early
// moves that are undone later are never paid for on all rows.
//
// Variables that have been dropped stay as they are until all have arrived. What they add to the
// next batch's scores can therefore be summed while the active ones are still being solved.
class Arrivals {
 public:
  // Unless `gradually`, all are in the first batch. `row_sizes` are as in Gram::Traits.
  Arrivals(const Problem& problem, const Iterate& iterate, std::span<const double> row_sizes,
           bool gradually);

  // The first batch, or the one that was planned last.
  Indices batch() const { return batch_; }
  std::size_t waiting() const { return order_.size() - admitted_; }
  std::size_t usual_size() const;

  // Chooses the next batch, and returns the number of kernel values that `prepare` will need.
  std::size_t plan(std::size_t count, const ActiveSet& active);

  // It reads neither the active set nor the iterate, so another thread may be changing those.
  template <class T>
  void prepare(Gram<T>& gram, Workers& workers);

  // Completes the prepared batch's scores, and makes it active.
  template <class T>
  void admit(ActiveSet& active, Gram<T>& gram, Workers& workers);

 private:
  void append_support(Indices variables, Changes& changes) const;

  const Problem& problem_;
  const Iterate& iterate_;
  std::vector<Index> order_;
  std::size_t admitted_;
  std::size_t next_size_;
  Indices batch_;
  std::vector<double> sums_;  // for the batch's scores
  double mass_ = 0;           // of those sums
  Changes settled_;           // from zero, of the first `settled_count_` to be dropped
  std::size_t settled_count_ = 0;
};

}  // namespace widemargin
