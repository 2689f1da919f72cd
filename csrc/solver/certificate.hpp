#pragma once

#include <span>

#include "kernel/gram.hpp"
#include "solver/problem.hpp"

namespace widemargin {

// Keeps account of the rounding that enters the scores while they are updated in precision T.
template <class T>
class RoundingLedger {
 public:
  RoundingLedger(const Problem& problem, const Iterate& iterate, const Gram<T>& gram);

  void record(std::size_t v, double before, double after);

  // The usual error of a score at the current point: an estimate, which tells when going on is futile.
  double noise() const;

  // Adds a proven bound on the error since construction to the iterate's doubt, given the
  // Σ |weight| · size of the sums that went into each score.
  void charge(Iterate& iterate, std::span<const double> summed_mass) const;

 private:
  double size(std::size_t v) const { return traits_.size[problem_.rows[v]]; }
  void count(std::size_t v, double a, double sign);

  const Problem& problem_;
  const typename Gram<T>::Traits& traits_;
  std::vector<double> initial_a_;
  double largest_p_ = 0;
  double mass_ = 0;        // Σ |a|
  double sized_mass_ = 0;  // Σ |a| · size
  double energy_ = 0;      // Σ (a · size)²
};

// The extremes as float64 gives them. Every score that might set one, given its doubt, is recomputed
// from scratch; doubts up to `negligible` are let stand.
Extremes certify(const Problem& problem, Iterate& iterate, Gram<double>& exact, double negligible,
                 Workers& workers);

Extremes find_extremes(const Problem& problem, const Iterate& iterate);

}  // namespace widemargin
