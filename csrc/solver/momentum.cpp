#include "solver/momentum.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "simd/dispatch.hpp"
#include "solver/cholesky.hpp"

namespace widemargin {
namespace {

// These were chosen by timing noisy problems at large C.
constexpr std::size_t kFewestFree = 1500;
constexpr std::size_t kPastPoints = 4;
constexpr std::size_t kFewestLines = 2;
constexpr double kRidge = 1e-4;

}  // namespace

bool Momentum::count_moves(std::size_t moves) {
  if (std::exchange(revision_, active_.revision()) != active_.revision()) past_.clear();
  moves_ += moves;
  const double most_free = static_cast<double>(moves_) / moves_per_free_;
  if (most_free < kFewestFree || active_.size() < kFewestFree) return false;
  const double free =
      sum_of(active_.size(), [&](std::size_t at) { return active_.is_free_at(at) ? 1.0 : 0.0; });
  return free >= kFewestFree && 2 * free >= static_cast<double>(active_.size()) &&
         free <= most_free;
}

// The older a line, the more of its variables have met a bound since.
std::optional<Momentum::Leap> Momentum::extrapolate(Workers& workers) {
  for (; past_.size() >= kFewestLines; past_.pop_front()) {
    if (auto leap = lowest_point(workers); leap && leap->gain > cost_of_return(*leap)) return leap;
  }
  return std::nullopt;
}

// How much the objective would climb from the leap's point to its feasible one, were K diagonal.
double Momentum::cost_of_return(const Leap& leap) const {
  return sum_of(active_.size(), [&](std::size_t at) {
    const double length =
        (leap.point.a[at] - leap.feasible[active_.variable(at)]) * row_sizes_[active_.row(at)];
    return length * length / 2;
  });
}

// With the lines as the columns of D and the free variables' rises r, the weights c of the lowest
// point solve DᵀKD c = Dᵀr. A line's KD is its fall of the scores.
std::optional<Momentum::Leap> Momentum::lowest_point(Workers& workers) const {
  const std::size_t size = active_.size();
  Point point = present();
  std::vector<Point> lines(past_.begin(), past_.end());
  for (Point& line : lines) {
    for (std::size_t at = 0; at < size; ++at) {
      line.a[at] = point.a[at] - line.a[at];
      line.score[at] = point.score[at] - line.score[at];
    }
  }
  const std::vector<double> rises = free_rises();
  Cholesky system(lines.size(), 1);
  std::vector<double> slopes(lines.size());
  for (std::size_t i = 0; i < lines.size(); ++i) {
    for (std::size_t j = i; j < lines.size(); ++j) {
      system.row(i)[j] = -simd::dot(lines[i].a.data(), lines[j].score.data(), size);
    }
    if (!(system.row(i)[i] > 0)) return std::nullopt;
    system.side(i, 0) = slopes[i] = simd::dot(lines[i].a.data(), rises.data(), size);
  }
  system.decompose(kRidge, workers);
  const std::vector<double> weights = system.solve(0);
  const double gain = simd::dot(weights.data(), slopes.data(), lines.size()) / 2;
  if (!std::isfinite(gain)) return std::nullopt;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    for (std::size_t at = 0; at < size; ++at) {
      point.a[at] += weights[i] * lines[i].a[at];
      point.score[at] += weights[i] * lines[i].score[at];
    }
  }
  auto feasible = feasible_near(point);
  if (!feasible) return std::nullopt;
  return Leap{std::move(point), gain, std::move(*feasible)};
}

// Free variables stop at their bounds, and the others stay. None if that would take an inactive one
// to make up a sum.
std::optional<std::vector<double>> Momentum::feasible_near(const Point& point) const {
  std::vector<double> a = iterate_.a;
  for (std::size_t at = 0; at < active_.size(); ++at) {
    if (!active_.is_free_at(at)) continue;
    const Index v = active_.variable(at);
    a[v] = std::clamp(point.a[at], simd::lower_stop(a[v], problem_.low[v], problem_.epsilon),
                      simd::upper_stop(a[v], problem_.high[v], problem_.epsilon));
  }
  a = make_feasible(problem_, std::move(a));
  if (std::ranges::any_of(active_.dropped(), [&](Index v) { return a[v] != iterate_.a[v]; }))
    return std::nullopt;
  return a;
}

void Momentum::remember() {
  if (past_.size() == kPastPoints) past_.pop_front();
  past_.push_back(present());
  moves_ = 0;
}

Momentum::Point Momentum::present() const {
  Point point{std::vector<double>(active_.size()), std::vector<double>(active_.size())};
  for (std::size_t at = 0; at < active_.size(); ++at) {
    point.a[at] = iterate_.a[active_.variable(at)];
    point.score[at] = active_.score(at);
  }
  return point;
}

// Measured from their group's mean, and zero for the variables that are not free.
std::vector<double> Momentum::free_rises() const {
  std::vector<double> rises(active_.size());
  for (std::size_t group = 0; group < problem_.groups(); ++group) {
    const std::size_t begin = group * active_.split();
    const std::vector<Index> free = indices_where(
        active_.scores(group).count, [&](std::size_t k) { return active_.is_free_at(begin + k); });
    const double sum =
        sum_of(free.size(), [&](std::size_t k) { return active_.rise(begin + free[k]); });
    for (const Index k : free)
      rises[begin + k] = active_.rise(begin + k) - sum / static_cast<double>(free.size());
  }
  return rises;
}

}  // namespace widemargin
