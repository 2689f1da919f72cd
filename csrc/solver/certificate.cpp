#include "solver/certificate.hpp"

#include <algorithm>
#include <cmath>

#include "kernel/mutual_sums.hpp"
#include "solver/changes.hpp"

namespace widemargin {

template <class T>
RoundingLedger<T>::RoundingLedger(const Problem& problem, const Iterate& iterate,
                                  const Gram<T>& gram)
    : problem_(problem), traits_(gram.traits()), initial_support_(iterate.support()) {
  largest_p_ = extreme_of(problem.size(), [&](std::size_t v) {
                 return Extreme{std::abs(problem.p[v])};
               }).rise;
  initial_values_.reserve(initial_support_.size());
  for (const Index v : initial_support_) count(v, initial_values_.emplace_back(iterate.a[v]), 1);
}

template <class T>
void RoundingLedger<T>::count(std::size_t v, double a, double sign) {
  const double sized = std::abs(a) * magnitude(v);
  mass_ += sign * std::abs(a);
  sized_mass_ += sign * sized;
  energy_ += sign * sized * sized;
}

template <class T>
void RoundingLedger<T>::record(std::size_t v, double before, double after) {
  count(v, before, -1);
  count(v, after, 1);
}

// Independent errors add in quadrature.
template <class T>
double RoundingLedger<T>::noise_at(double size) const {
  return traits_.typical_error * std::sqrt(std::max(0.0, energy_)) * std::max(0.0, size) +
         kRoundoff<double> * largest_p_;
}

// A kernel value has the same error every time it is used, so that error follows the net change of
// `a`. Each sum's rounding is new, and follows that sum's weights.
template <class T>
void RoundingLedger<T>::charge(Iterate& iterate, std::span<const double> summed_mass) const {
  std::vector<double> change = iterate.a;
  for (std::size_t k = 0; k < initial_support_.size(); ++k)
    change[initial_support_[k]] -= initial_values_[k];
  const double net =
      sum_of(problem_.size(), [&](std::size_t v) { return std::abs(change[v]) * size(v); });
  for (std::size_t v = 0; v < problem_.size(); ++v) {
    if (net > 0) iterate.doubt[v] += traits_.error[problem_.rows[v]] * net;
    iterate.doubt[v] += traits_.sum_error * size(v) * summed_mass[v];
  }
}

template class RoundingLedger<float>;
template class RoundingLedger<double>;

namespace {

// Doubts below this share of the tolerance are let stand, and added to the gap.
constexpr double kNegligibleShare = 1e-6;
// Recomputing shifts the extremes a little; reaching slightly further usually spares a second pass.
constexpr double kReach = 1.05;
// How many times its usual float64 error a score is allowed to be off.
constexpr double kNoiseAllowance = 2;

// The extremes if each score may be off by slack(v) either way.
template <class Slack>
Extremes extremes_within(const Problem& problem, const Iterate& iterate, Slack&& slack) {
  Extremes extremes;
  for (std::size_t group = 0; group < problem.groups(); ++group) {
    const auto [begin, end] = problem.group_range(group);
    extremes[group] = extreme_of(end - begin, [&, first = begin](std::size_t k) {
      const std::size_t v = first + k;
      const double either_way = slack(v);
      return Extreme{iterate.score[v] + problem.rise_offset(v, iterate.a[v]) + either_way,
                     iterate.score[v] + problem.fall_offset(v, iterate.a[v]) - either_way};
    });
  }
  return extremes;
}

// The widest that the gap can be. A lone free variable counts against itself here, since the
// intercept is no better than its score.
double safe_gap(const Problem& problem, const Iterate& iterate,
                const RoundingLedger<double>& ledger) {
  bool is_finite = true;
  const Extremes extremes = extremes_within(problem, iterate, [&](std::size_t v) {
    const double size = std::abs(iterate.score[v]);
    is_finite &= size + iterate.doubt[v] < Extreme::kNone;
    return iterate.doubt[v] + kNoiseAllowance * (ledger.noise_of(v) + 2 * kRoundoff<double> * size);
  });
  return is_finite ? extremes.gap() : kInfinity;
}

// The scores that these variables would have if only `sources` were not zero.
std::vector<double> scores_from(Indices sources, Indices variables, const Problem& problem,
                                const Iterate& iterate, Gram<double>& exact, Workers& workers) {
  // Taken class by class, the partial sums, and so their rounding, would dwarf the result.
  const std::vector<Index> order = spread_order(sources.size());
  Changes from_zero(problem, exact.traits().size);
  from_zero.resize(sources.size());
  for (std::size_t k = 0; k < order.size(); ++k) {
    from_zero.set(k, sources[order[k]], 0, iterate.a[sources[order[k]]]);
  }
  std::vector<double> scores(variables.size());
  for (std::size_t i = 0; i < variables.size(); ++i) scores[i] = -problem.p[variables[i]];
  from_zero.add_to(scores.data(), problem.rows_of(variables), exact, workers);
  return scores;
}

// Recomputes the scores of these variables, which are in increasing order. Support vectors among
// them can share their kernel values, though in an order that rounds somewhat worse.
void recompute(Indices variables, bool shares_values, const Problem& problem, Iterate& iterate,
               Gram<double>& exact, Workers& workers) {
  const auto store = [&](Indices some, std::span<const double> scores) {
    for (std::size_t i = 0; i < some.size(); ++i) {
      iterate.score[some[i]] = scores[i];
      iterate.doubt[some[i]] = 0;
    }
  };
  workers.checkpoint();
  if (variables.empty()) return;
  const std::vector<Index> support = iterate.support();
  if (!shares_values) {
    return store(variables, scores_from(support, variables, problem, iterate, exact, workers));
  }
  std::vector<Index> mutual;
  std::vector<Index> only_targets;
  std::vector<Index> only_sources;
  for (const Index v : variables) (iterate.a[v] != 0 ? mutual : only_targets).push_back(v);
  std::vector<double> weights(mutual.size());
  std::ranges::transform(mutual, weights.begin(), [&](Index v) { return -iterate.a[v]; });
  std::ranges::set_difference(support, mutual, std::back_inserter(only_sources));
  store(only_targets, scores_from(support, only_targets, problem, iterate, exact, workers));
  std::vector<double> scores = scores_from(only_sources, mutual, problem, iterate, exact, workers);
  add_mutual_sums(exact, problem.rows_of(mutual), weights, scores.data(), workers);
  store(mutual, scores);
}

}  // namespace

Extremes find_extremes(const Problem& problem, const Iterate& iterate) {
  return extremes_within(problem, iterate, [](std::size_t) { return 0.0; });
}

Certificate certify(const Problem& problem, Iterate& iterate, Gram<double>& exact, double tol,
                    Wanted wanted, Workers& workers) {
  const RoundingLedger<double> ledger(problem, iterate, exact);
  Certificate result{.noise = ledger.noise()};
  const auto find_gap = [&] {
    result.extremes = find_extremes(problem, iterate);
    result.target = tol * problem.gap_unit(result.extremes);
  };
  find_gap();
  if (wanted == Wanted::scores) {
    result.safe_gap = safe_gap(problem, iterate, ledger);
    if (result.safe_gap <= result.target) return result;
  }
  const auto is_doubtful = [&](std::size_t v) {
    const Extreme& extreme = result.extremes[problem.group_of(v)];
    const double rise = iterate.score[v] + problem.rise_offset(v, iterate.a[v]);
    const double fall = iterate.score[v] + problem.fall_offset(v, iterate.a[v]);
    // One comparison, which needs no branch, and which finds NaN doubtful.
    const double clearance = std::min(extreme.rise - rise, fall - extreme.fall) / kReach;
    return !(iterate.doubt[v] <= std::max(kNegligibleShare * result.target, clearance));
  };
  const bool shares_values = exact.traits().is_symmetric &&
                             exact.traits().caching != Caching::never &&
                             result.noise < kNegligibleShare * result.target;
  while (true) {
    const std::vector<Index> doubtful = indices_where(problem.size(), is_doubtful);
    if (doubtful.empty()) break;
    recompute(doubtful, shares_values, problem, iterate, exact, workers);
    find_gap();
  }
  result.safe_gap = safe_gap(problem, iterate, ledger);
  return result;
}

void refresh_support(const Problem& problem, Iterate& iterate, const Gram<float>& fast,
                     Gram<double>& exact, double target, Workers& workers) {
  constexpr double kCheapNanoseconds = 1e5;
  constexpr double kVisibleShare = 0.25;
  const auto count = static_cast<double>(count_support(iterate.a));
  if (count * count * exact.traits().nanoseconds_per_value > kCheapNanoseconds &&
      RoundingLedger<float>(problem, iterate, fast).noise() < kVisibleShare * target) {
    return;
  }
  const auto is_doubtful = [&](std::size_t v) {
    return (iterate.a[v] != 0 ? iterate.doubt[v] : 0) > kNegligibleShare * target;
  };
  recompute(indices_where(problem.size(), is_doubtful), false, problem, iterate, exact, workers);
}

}  // namespace widemargin
