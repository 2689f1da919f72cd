#include "solver/descent.hpp"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "solver/active_set.hpp"
#include "solver/block.hpp"
#include "solver/certificate.hpp"
#include "solver/selection.hpp"

namespace widemargin {
namespace {

// The shares of its gap that are left when a step is done. On the benchmark suite, halving or
// doubling one changes the time by about 10%.
constexpr double kStageShare = 0.1;        // before more variables are brought in
constexpr double kBlockShare = 0.2;        // in a working set
constexpr double kWholeBlockShare = 0.01;  // in one that holds every active variable

// A block aims this far below the goal, because the other variables have yet to react to it.
constexpr double kGoalShare = 0.7;
// A block that needs more Newton steps has curvature too slight for float32 to resolve.
constexpr int kMostFloat32NewtonSteps = 2;
// With a cache, repeated moves are cheap, so arriving gradually pays only where few whole rows fit.
constexpr std::size_t kMostRowsCachedWhole = 16384;

// Tells when the rounds have stopped getting anywhere: for a long stretch the gap has set no record
// and the objective has fallen by no more than rounding.
class StallWatch {
 public:
  bool stalled(double gap, double gain) {
    total_gain_ += gain;
    recent_gain_ += gain;
    if (gap < kRecord * best_gap_ || recent_gain_ > kRealGain * std::abs(total_gain_)) {
      best_gap_ = std::min(best_gap_, gap);
      recent_gain_ = 0;
      idle_rounds_ = 0;
    }
    return ++idle_rounds_ > kPatience;
  }
  void forget_gap() { best_gap_ = kInfinity; }

 private:
  static constexpr double kRecord = 0.95;
  static constexpr double kRealGain = 1e-11;
  static constexpr int kPatience = 200;
  double best_gap_ = kInfinity;
  double total_gain_ = 0;
  double recent_gain_ = 0;
  int idle_rounds_ = 0;
};

bool is_zero(std::span<const double> a) {
  return std::ranges::all_of(a, [](double value) { return value == 0; });
}

template <class T>
class Descent {
 public:
  Descent(const Problem& problem, std::span<const double> start, Iterate& iterate, Gram<T>& gram,
          const Means& means)
      : problem_(problem),
        iterate_(iterate),
        gram_(gram),
        options_(means.options),
        workers_(means.workers),
        is_cold_(is_zero(iterate.a) && is_zero(start)),
        ledger_(problem, iterate, gram),
        active_(problem, iterate, arrives_gradually()),
        block_(problem, iterate, active_, gram, means.block_storage) {
    if (!is_cold_ && !start.empty()) move(index_range(0, problem.size()), start);
  }

  Stop run(std::int64_t& steps) {
    const Stop stop = take_rounds(steps);
    ledger_.charge(iterate_, active_.finish(gram_, workers_));
    return stop;
  }

 private:
  static constexpr bool kIsFloat = std::is_same_v<T, float>;

  Stop take_rounds(std::int64_t& steps) {
    Selector selector(problem_, iterate_, active_, sizeof(T), gram_.traits().worth_caching);
    StallWatch watch;
    Extremes extremes = selector.scan(workers_);
    // A first, rough stage shows which variables a warm start has wrongly left out.
    double stage_goal = active_.is_growing() || !is_cold_ ? kStageShare * extremes.gap() : 0;
    while (true) {
      const double gap = extremes.gap();
      const double final_goal = goal_for(extremes);
      const double goal = std::max(final_goal, stage_goal);
      if (gap <= goal) {
        if (gap <= final_goal && active_.is_complete() && !active_.is_growing())
          return Stop::converged;
        if (active_.is_growing()) active_.shrink(extremes);
        const bool has_newcomers = active_.widen(gram_, workers_);
        extremes = selector.scan(workers_);
        if (has_newcomers) stage_goal = kStageShare * extremes.gap();
        if (!active_.is_growing()) stage_goal = 0;
        watch.forget_gap();
        continue;
      }
      if (const auto limit = options_.limit_reached(steps)) return *limit;
      if (options_.current_gap) *options_.current_gap = gap / problem_.gap_unit(extremes);

      if (options_.shrinking && active_.shrink(extremes)) extremes = selector.scan(workers_);
      const std::vector<Index> working_set = selector.choose(extremes);
      const double share = working_set.size() == active_.size() ? kWholeBlockShare : kBlockShare;
      const auto solved =
          block_.solve(working_set, extremes, std::max(share * gap, kGoalShare * goal),
                       options_.max_steps - steps, workers_);
      const double gain = move(solved.positions, solved.values);
      steps += solved.steps;
      selector.learn(solved.steps);

      const bool needs_float64 =
          kIsFloat && solved.newton_steps > kMostFloat32NewtonSteps && !active_.is_growing();
      if (needs_float64 || solved.positions.empty() || watch.stalled(gap, gain) ||
          steps > most_steps()) {
        return Stop::stalled;
      }
      extremes = selector.scan(workers_);
    }
  }

  bool arrives_gradually() const {
    return is_cold_ && options_.shrinking &&
           (!gram_.traits().worth_caching || problem_.size() > kMostRowsCachedWhole);
  }

  // A little below the tolerance, so that the float64 check is likely to pass, but not below what
  // this precision can see. In float32 the noise is usually overestimated, and going on does no
  // harm.
  double goal_for(const Extremes& extremes) const {
    const double target = options_.tol * problem_.gap_unit(extremes);
    const double noise = ledger_.noise();
    return std::max({0.98 * target - 4 * noise, target / 2, kIsFloat ? noise / 2 : 2 * noise});
  }

  // Far more than any problem that converges has been seen to take.
  std::int64_t most_steps() const {
    return 4'000'000 + 5'000 * static_cast<std::int64_t>(problem_.size());
  }

  // Returns the fall of the objective: the changes times the mean of the scores before and after.
  double move(Indices positions, std::span<const double> values) {
    double gain = 0;
    std::vector<double> changes(positions.size());
    for (std::size_t i = 0; i < positions.size(); ++i) {
      const Index v = active_.variable(positions[i]);
      const double before = iterate_.a[v];
      if (before == values[i]) continue;
      ledger_.record(v, before, values[i]);
      changes[i] = values[i] - before;
      gain += changes[i] * active_.score(positions[i]) / 2 -
              problem_.epsilon * (std::abs(values[i]) - std::abs(before));
    }
    active_.move(positions, values, gram_, workers_);
    return gain + sum_of(positions.size(), [&](std::size_t i) {
             return changes[i] * active_.score(positions[i]) / 2;
           });
  }

  const Problem& problem_;
  Iterate& iterate_;
  Gram<T>& gram_;
  const SolverOptions& options_;
  Workers& workers_;
  bool is_cold_;
  RoundingLedger<T> ledger_;
  ActiveSet active_;
  BlockSolver<T> block_;
};

}  // namespace

template <class T>
Stop descend(const Problem& problem, std::span<const double> start, Iterate& iterate, Gram<T>& gram,
             const Means& means) {
  return Descent<T>(problem, start, iterate, gram, means).run(means.steps);
}

template Stop descend(const Problem&, std::span<const double>, Iterate&, Gram<float>&,
                      const Means&);
template Stop descend(const Problem&, std::span<const double>, Iterate&, Gram<double>&,
                      const Means&);

}  // namespace widemargin
