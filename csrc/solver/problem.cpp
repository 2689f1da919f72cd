#include "solver/problem.hpp"

#include <cmath>

namespace widemargin {
namespace {

// The group's variables that are not zero.
std::vector<Index> support_of(const Problem& problem, std::size_t group,
                              std::span<const double> a) {
  const auto [begin, end] = problem.group_range(group);
  std::vector<Index> support =
      indices_where(end - begin, [from = a.subspan(begin)](std::size_t k) { return from[k] != 0; });
  for (Index& v : support) v += static_cast<Index>(begin);
  return support;
}

// What those lack of `sum`.
double shortfall(double sum, Indices support, std::span<const double> a) {
  double lost = 0;
  for (const Index v : support) add_exactly(-a[v], sum, lost);
  return sum + lost;
}

void mend_sum(const Problem& problem, std::size_t group, std::vector<double>& a) {
  const std::vector<Index> support = support_of(problem, group, a);
  long double missing = shortfall(problem.sums[group], support, a);
  const double mass =
      sum_of(support.size(), [&](std::size_t k) { return std::abs(a[support[k]]); });
  // Placing a mere rounding error would turn a variable at its bound into a free one.
  const double negligible = 4 * kRoundoff<double> * (std::abs(problem.sums[group]) + mass);
  const auto place_within = [&](std::size_t v, double low, double high) {
    double moved = std::clamp(static_cast<double>(a[v] + missing), low, high);
    if (high - moved <= negligible && missing > 0) moved = high;
    if (moved - low <= negligible && missing < 0) moved = low;
    missing -= moved - a[v];
    a[v] = moved;
  };
  const auto while_missing = [&](std::size_t count, auto try_one) {
    if (std::abs(missing) <= negligible) return;
    for (const Index k : spread_order(count)) {
      try_one(k);
      if (std::abs(missing) <= negligible) return;
    }
  };
  const auto place_keeping_sign = [&](Index v) {
    place_within(v, a[v] < 0 ? problem.low[v] : 0, a[v] > 0 ? problem.high[v] : 0);
  };
  while_missing(support.size(), [&](Index k) {
    if (problem.is_free(support[k], a[support[k]])) place_keeping_sign(support[k]);
  });
  while_missing(support.size(), [&](Index k) {
    if (a[support[k]] * missing < 0) place_keeping_sign(support[k]);
  });
  const auto [begin, end] = problem.group_range(group);
  while_missing(end - begin, [&, first = begin](Index k) {
    place_within(first + k, problem.low[first + k], problem.high[first + k]);
  });
}

}  // namespace

std::optional<std::pair<Index, double>> absorb_drift(const Problem& problem, std::size_t group,
                                                     std::span<const double> a) {
  const std::vector<Index> support = support_of(problem, group, a);
  const double missing = shortfall(problem.sums[group], support, a);
  if (missing == 0) return std::nullopt;
  for (const Index v : support) {
    const double mended = a[v] + missing;
    if (mended * a[v] > 0 && problem.is_free(v, a[v]) && problem.is_free(v, mended) &&
        mended != a[v]) {
      return std::pair(v, mended);
    }
  }
  return std::nullopt;
}

std::vector<double> make_feasible(const Problem& problem, std::vector<double> guess) {
  constexpr double kAlmost = 1 - 2 * simd::kLanding;  // a rescaled bound is still the bound
  for (std::size_t v = 0; v < problem.size(); ++v) {
    const double high = problem.high[v];
    const double low = problem.low[v];
    const double capped = guess[v] >= kAlmost * high ? high : guess[v];
    guess[v] = capped <= kAlmost * low ? low : capped;
  }
  for (std::size_t group = 0; group < problem.groups(); ++group) mend_sum(problem, group, guess);
  return guess;
}

}  // namespace widemargin
