#pragma once

#include <algorithm>
#include <span>

#include "kernel/gram.hpp"
#include "solver/options.hpp"
#include "solver/problem.hpp"

namespace widemargin {

// Keeps account of the rounding that enters the scores while they are updated in precision T.
template <class T>
class RoundingLedger {
 public:
  RoundingLedger(const Problem& problem, const Iterate& iterate, const Gram<T>& gram);

  void record(std::size_t v, double before, double after);

  // The usual error at the current point, of a support vector's score and of a given one:
  // estimates, which tell when going on is futile.
  double noise() const { return noise_at(mass_ > 0 ? sized_mass_ / mass_ : 0); }
  double noise_of(std::size_t v) const { return noise_at(magnitude(v)); }

  // Adds a proven bound on the error since construction to the iterate's doubt, given the
  // Σ |weight| · size of the sums that went into each score.
  void charge(Iterate& iterate, std::span<const double> summed_mass) const;

 private:
  double size(std::size_t v) const { return traits_.size[problem_.rows[v]]; }
  double magnitude(std::size_t v) const { return std::min(size(v), traits_.largest_magnitude); }
  double noise_at(double size) const;
  void count(std::size_t v, double a, double sign);

  const Problem& problem_;
  const typename Gram<T>::Traits& traits_;
  std::vector<Index> initial_support_;
  std::vector<double> initial_values_;
  double largest_p_ = 0;
  double mass_ = 0;        // Σ |a|
  double sized_mass_ = 0;  // Σ |a| · size
  double energy_ = 0;      // Σ (a · size)²
};

struct Certificate {
  Extremes extremes;  // as float64 gives them
  double target;      // the gap that the tolerance allows
  double safe_gap;    // the gap, with room for float64's own rounding
  double noise;       // the usual size of that rounding in a score
};

// Recomputes in float64, from scratch, every score that might set an extreme, given its doubt.
// Where only scores are wanted, none is recomputed if the gap holds in spite of all the doubts.
Certificate certify(const Problem& problem, Iterate& iterate, Gram<double>& exact, double tol,
                    Wanted wanted, Workers& workers);

// The objective and the margin come from the support vectors' scores. This recomputes those that
// are still from float32, if their error would show beside `target` or if that costs next to
// nothing.
void refresh_support(const Problem& problem, Iterate& iterate, const Gram<float>& fast,
                     Gram<double>& exact, double target, Workers& workers);

Extremes find_extremes(const Problem& problem, const Iterate& iterate);

}  // namespace widemargin
