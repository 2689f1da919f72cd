#include "solver/certificate.hpp"

#include <cmath>

namespace widemargin {
long g_doubtful;

template <class T>
RoundingLedger<T>::RoundingLedger(const Problem& problem, const Iterate& iterate,
                                  const Gram<T>& gram)
    : problem_(problem), traits_(gram.traits()), initial_a_(iterate.a) {
  for (std::size_t v = 0; v < problem.size(); ++v) {
    largest_p_ = std::max(largest_p_, std::abs(problem.p[v]));
    if (iterate.a[v] != 0) count(v, iterate.a[v], 1);
  }
}

template <class T>
void RoundingLedger<T>::count(std::size_t v, double a, double sign) {
  const double sized = std::abs(a) * size(v);
  mass_ += sign * std::abs(a);
  sized_mass_ += sign * sized;
  energy_ += sign * sized * sized;
}

template <class T>
void RoundingLedger<T>::record(std::size_t v, double before, double after) {
  count(v, before, -1);
  count(v, after, 1);
}

// Independent errors add in quadrature, and the rows that matter are about as large as the support
// vectors.
template <class T>
double RoundingLedger<T>::noise() const {
  const bool is_zero = !(mass_ > 0 && sized_mass_ > 0 && energy_ > 0);
  const double sums = is_zero ? 0 : std::sqrt(energy_) * sized_mass_ / mass_;
  return traits_.typical_error * sums + kRoundoff<double> * largest_p_;
}

// A kernel value has the same error every time it is used, so that error follows the net change of
// `a`. Each sum's rounding is new, and follows that sum's weights.
template <class T>
void RoundingLedger<T>::charge(Iterate& iterate, std::span<const double> summed_mass) const {
  double net = 0;
  for (std::size_t v = 0; v < problem_.size(); ++v) {
    net += std::abs(iterate.a[v] - initial_a_[v]) * size(v);
  }
  for (std::size_t v = 0; v < problem_.size(); ++v) {
    if (net > 0) iterate.doubt[v] += traits_.error[problem_.rows[v]] * net;
    iterate.doubt[v] += traits_.sum_error * size(v) * summed_mass[v];
  }
}

template class RoundingLedger<float>;
template class RoundingLedger<double>;

Extremes find_extremes(const Problem& problem, const Iterate& iterate) {
  Extremes extremes;
  for (std::size_t group = 0; group < problem.groups(); ++group) {
    const auto [begin, end] = problem.group_range(group);
    Extreme extreme;
    for (std::size_t v = begin; v < end; ++v) {
      extreme.include(iterate.score[v] + problem.rise_offset(v, iterate.a[v]),
                      iterate.score[v] + problem.fall_offset(v, iterate.a[v]));
    }
    extremes[group] = extreme;
  }
  return extremes;
}

Extremes certify(const Problem& problem, Iterate& iterate, Gram<double>& exact, double negligible,
                 Workers& workers) {
  // Recomputing shifts the extremes a little; reaching slightly further usually spares a second pass.
  constexpr double kReach = 1.05;
  while (true) {
    const Extremes extremes = find_extremes(problem, iterate);
    std::vector<Index> doubtful;
    std::vector<Index> rows;
    std::vector<double> scores;
    for (std::size_t v = 0; v < problem.size(); ++v) {
      if (iterate.doubt[v] <= negligible) continue;
      const Extreme& extreme = extremes[problem.group_of(v)];
      const double reach = kReach * iterate.doubt[v];
      const double rise = iterate.score[v] + problem.rise_offset(v, iterate.a[v]);
      const double fall = iterate.score[v] + problem.fall_offset(v, iterate.a[v]);
      if (rise + reach < extreme.rise && fall - reach > extreme.fall) continue;
      doubtful.push_back(static_cast<Index>(v));
      rows.push_back(problem.rows[v]);
      scores.push_back(-problem.p[v]);
    }
    if (doubtful.empty()) return extremes;
    g_doubtful += doubtful.size();
    Changes from_zero(problem);
    for (std::size_t v = 0; v < problem.size(); ++v) from_zero.record(v, 0, iterate.a[v]);
    from_zero.add_to(scores.data(), rows, exact, workers);
    for (std::size_t i = 0; i < doubtful.size(); ++i) {
      iterate.score[doubtful[i]] = scores[i];
      iterate.doubt[doubtful[i]] = 0;
    }
  }
}

}  // namespace widemargin
