#include "solver/problem.hpp"

#include <cmath>
#include <map>

namespace widemargin {
namespace {

// What a group's sum lacks.
double shortfall(const Problem& problem, std::size_t group, std::span<const double> a) {
  const auto [begin, end] = problem.group_range(group);
  double sum = problem.sums[group];
  double lost = 0;
  for (std::size_t v = begin; v < end; ++v) add_exactly(-a[v], sum, lost);
  return sum + lost;
}

void mend_sum(const Problem& problem, std::size_t group, std::vector<double>& a) {
  const auto [begin, end] = problem.group_range(group);
  const std::size_t size = end - begin;
  long double missing = shortfall(problem, group, a);
  double magnitude = std::abs(problem.sums[group]);
  for (std::size_t v = begin; v < end; ++v) magnitude += std::abs(a[v]);
  // Placing a mere rounding error would turn a variable at its bound into a free one.
  const double negligible = 4 * kRoundoff<double> * magnitude;
  if (std::abs(missing) <= negligible) return;
  const std::vector<Index> order = spread_order(size);
  enum Turn : std::uint8_t { kFree, kTowardsZero, kAny };
  for (const Turn turn : {kFree, kTowardsZero, kAny}) {
    if (turn != kAny && magnitude == std::abs(problem.sums[group])) continue;  // all are zero
    for (std::size_t i = 0; i < size && std::abs(missing) > negligible; ++i) {
      const std::size_t v = begin + order[i];
      if (turn == kFree && !problem.is_free(v, a[v])) continue;
      const double low = turn == kAny || a[v] < 0 ? problem.low[v] : 0;
      const double high = turn == kAny || a[v] > 0 ? problem.high[v] : 0;
      if (turn == kTowardsZero && a[v] * missing >= 0) continue;
      double moved = std::clamp(static_cast<double>(a[v] + missing), low, high);
      if (high - moved <= negligible && missing > 0) moved = high;
      if (moved - low <= negligible && missing < 0) moved = low;
      missing -= moved - a[v];
      a[v] = moved;
    }
  }
}

}  // namespace

void Changes::merge_shared_rows() {
  std::map<Index, double> merged;
  for (std::size_t i = 0; i < rows_.size(); ++i) merged[rows_[i]] += weights_[i];
  rows_.clear();
  weights_.clear();
  for (const auto& [row, weight] : merged) {
    if (weight == 0) continue;
    rows_.push_back(row);
    weights_.push_back(weight);
  }
}

std::optional<std::pair<Index, double>> absorb_drift(const Problem& problem, std::size_t group,
                                                     std::span<const double> a) {
  const double missing = shortfall(problem, group, a);
  const auto [begin, end] = problem.group_range(group);
  for (std::size_t v = begin; v < end && missing != 0; ++v) {
    const double mended = a[v] + missing;
    if (mended * a[v] > 0 && problem.is_free(v, a[v]) && problem.is_free(v, mended) &&
        mended != a[v]) {
      return std::pair(static_cast<Index>(v), mended);
    }
  }
  return std::nullopt;
}

std::vector<double> make_feasible(const Problem& problem, std::vector<double> guess) {
  constexpr double kAlmost = 1 - 2 * simd::kLanding;  // a rescaled bound is still the bound
  for (std::size_t v = 0; v < problem.size(); ++v) {
    if (guess[v] >= kAlmost * problem.high[v]) guess[v] = problem.high[v];
    if (guess[v] <= kAlmost * problem.low[v]) guess[v] = problem.low[v];
  }
  for (std::size_t group = 0; group < problem.groups(); ++group) mend_sum(problem, group, guess);
  return guess;
}

}  // namespace widemargin
