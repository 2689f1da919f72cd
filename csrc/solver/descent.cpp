#include "solver/descent.hpp"

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <utility>

#include "solver/active_set.hpp"
#include "solver/arrivals.hpp"
#include "solver/block.hpp"
#include "solver/certificate.hpp"
#include "solver/momentum.hpp"
#include "solver/selection.hpp"
#include "solver/stall_watch.hpp"

namespace widemargin {
namespace {

// The shares of its gap that are left when a step is done. They were chosen by timing the
// benchmarks.
constexpr double kStageShare = 0.1;        // before more variables are brought in
constexpr double kBlockShare = 0.2;        // in a working set
constexpr double kWholeBlockShare = 0.01;  // in one that holds every active variable

// A block aims this far below the goal, because the other variables have yet to react to it.
constexpr double kGoalShare = 0.7;
// Noise above this share of the tolerance will fail the float64 check. A block that crawls is then
// left to float64 once its gap is within this many times the noise.
constexpr double kBlurringShare = 0.25;
constexpr double kBlurredNoises = 30;
constexpr int kMostMends = 3;
// With one support vector for this many rows, about this share of the violators go on to move.
constexpr std::size_t kRowsPerForecastSupport = 5;
constexpr double kMovingShare = 0.6;
// A start with more support vectors than this, among more rows than this, is a large one.
constexpr std::size_t kLargestCheapStart = 1500;
constexpr std::size_t kMostRowsStartedAtOnce = 12'000;

template <class T>
class Descent {
 public:
  Descent(const Problem& problem, std::vector<double> start, Iterate& iterate, Gram<T>& gram,
          const Means& means)
      : problem_(problem),
        iterate_(iterate),
        gram_(gram),
        options_(means.options),
        workers_(means.workers),
        is_cold_(start.empty() && count_support(iterate.a) == 0),
        start_(is_cold_ && problem.sums[0] != 0 ? make_feasible(problem, iterate.a)
                                                : std::move(start)),
        ledger_(problem, iterate, gram),
        arrivals_(problem, iterate, gram.traits().size, arrives_gradually()),
        active_(problem, iterate, arrivals_.batch()),
        selector_(problem, active_, sizeof(T), source()),
        block_(problem, iterate, active_, gram, means.block_storage) {
    workers_.checkpoint();
    welcome(active_.variables());
  }

  Descended run(std::int64_t& steps) {
    const Stop stop = take_rounds(steps);
    if (stop == Stop::time_limit && is_too_late_to_finish()) {
      active_.deactivate_all();
      return {stop, extremes_};
    }
    if (arrivals_.waiting() > 0) {  // a limit cut the stages short
      arrivals_.plan(arrivals_.waiting(), active_);
      arrivals_.prepare(gram_.uncached(), workers_);
      admit();
    }
    active_.restore(gram_, workers_);
    if (stop == Stop::stalled) mend_sums();
    active_.deactivate_all();
    ledger_.charge(iterate_, active_.summed_mass());
    return {stop};
  }

 private:
  static constexpr bool kIsFloat = std::is_same_v<T, float>;

  Stop take_rounds(std::int64_t& steps) {
    scan();
    if (arrivals_.waiting() > 0) {
      if (const auto limit = take_stages(steps)) return *limit;
    }
    for (int mends = 0;;) {
      const bool is_solved = extremes_.gap() <= final_goal();
      if (is_solved && active_.is_complete()) {
        if (mend_sums() && ++mends < kMostMends) continue;
        return Stop::converged;
      }
      if (const auto limit = options_.limit_reached(steps)) return *limit;
      if (is_solved) {
        active_.restore(gram_, workers_);
        scan_afresh();
      } else if (!take_round(steps)) {
        return Stop::stalled;
      }
    }
  }

  // A cold start: solves roughly after each batch, and at last brings back what was dropped. The
  // columns keep changing, so a cache would not help.
  std::optional<Stop> take_stages(std::int64_t& steps) {
    while (arrivals_.waiting() > 0) {
      if (const auto limit = solve_roughly_and_prepare(steps)) return limit;
      shrink();
      admit();
      scan_afresh();
    }
    if (const auto limit = solve_roughly(steps)) return limit;
    shrink();
    active_.restore(gram_.uncached(), workers_);
    is_staging_ = false;
    scan_afresh();
    return std::nullopt;
  }

  // Other threads prepare the next batch meanwhile.
  std::optional<Stop> solve_roughly_and_prepare(std::int64_t& steps) {
    const auto values = static_cast<double>(arrivals_.plan(arrivals_.usual_size(), active_));
    std::optional<Stop> limit;
    workers_.for_tasks(2, values * gram_.traits().nanoseconds_per_value, [&](std::size_t task) {
      if (task == 0) limit = solve_roughly(steps);
      if (task == 1) arrivals_.prepare(gram_.uncached(), workers_);
    });
    return limit;
  }

  std::optional<Stop> solve_roughly(std::int64_t& steps) {
    const double goal = kStageShare * extremes_.gap();
    do {
      if (const auto limit = options_.limit_reached(steps)) return limit;
    } while (extremes_.gap() > std::max(final_goal(), goal) && take_round(steps, goal));
    return std::nullopt;
  }

  void admit() {
    arrivals_.admit(active_, gram_.uncached(), workers_);
    welcome(arrivals_.batch());
  }

  // Shrinks, selects, solves the block and updates the scores. False if that is getting nowhere.
  bool take_round(std::int64_t& steps, std::optional<double> stage_goal = {}) {
    if (options_.shrinking && shrink()) scan();
    if (is_cached()) forecast_support();
    const std::vector<Index> working_set = selector_.choose(extremes_);
    if (!stage_goal) selector_.count_cost();

    const double gap = extremes_.gap();
    const double share = selector_.took_all() ? kWholeBlockShare : kBlockShare;
    const double goal =
        std::max(share * gap, kGoalShare * std::max(final_goal(), stage_goal.value_or(0)));
    const auto solved = block_.solve(working_set, extremes_,
                                     {goal, options_.max_steps - steps, blurred_gap()}, workers_);
    steps += solved.steps;
    selector_.learn(solved.steps);

    const double gain = move(solved.positions, solved.values);
    if (!stage_goal && !selector_.took_all() && momentum_.count_moves(solved.positions.size()))
      leap();
    scan();
    return !solved.needs_float64 && !solved.positions.empty() &&
           !watch_.stalled(gap, gain, solved.steps);
  }

  // Once a fair part of the variables have moved, the violators among the rest show how many will.
  // A cache may then take one long step, which must not overrun a deadline.
  void forecast_support() {
    if (!options_.has_time_for(gram_.traits().nanoseconds_for_all(problem_.size())) ||
        !active_.is_complete() ||
        count_support(iterate_.a) * kRowsPerForecastSupport < problem_.size())
      return;
    const double violators = active_.count_violators_at_zero(extremes_);
    gram_.expect_new_sources(kMovingShare * violators, workers_);
  }

  // Goes on along the recent path, and then back within the bounds.
  void leap() {
    if (const auto leap = momentum_.extrapolate(workers_)) {
      for (std::size_t at = 0; at < active_.size(); ++at) {
        ledger_.record(active_.variable(at), iterate_.a[active_.variable(at)], leap->point.a[at]);
      }
      active_.leap(leap->point.a, leap->point.score);
      if (leap->gain + move_to(leap->feasible, active_.variables()) <= 0) momentum_.wait_longer();
    }
    momentum_.remember();
  }

  bool shrink() { return active_.shrink(extremes_, gram_.traits().most_cheap_targets); }

  void scan() {
    extremes_ = selector_.scan(workers_);
    if (options_.current_gap)
      *options_.current_gap = extremes_.gap() / problem_.gap_unit(extremes_);
  }

  // After more variables have come in, when the gap may well have widened.
  void scan_afresh() {
    scan();
    watch_.forget_gap();
  }

  // Variables take their starting values as they arrive, so a group's sum grows with its members.
  void welcome(Indices variables) {
    if (start_.empty()) return;
    move_to(start_, variables);
    if (arrivals_.waiting() == 0) start_ = std::vector<double>();
  }

  // Moves these active variables to their values in `a`.
  double move_to(std::span<const double> a, Indices variables) {
    std::vector<Index> positions = indices_where(variables.size(), [&](std::size_t i) {
      return a[variables[i]] != iterate_.a[variables[i]];
    });
    std::vector<double> values(positions.size());
    for (std::size_t i = 0; i < positions.size(); ++i) {
      const Index v = variables[positions[i]];
      positions[i] = active_.position(v);
      values[i] = a[v];
    }
    return move(positions, values);
  }

  // Each step rounds the groups' sums a little, which rows far from the origin would magnify. At
  // the end a free variable takes up the drift, which may call for a few more steps. True if it
  // did.
  bool mend_sums() {
    bool mended = false;
    for (std::size_t group = 0; group < problem_.groups(); ++group) {
      if (const auto mend = absorb_drift(problem_, group, iterate_.a)) {
        const Index position = active_.position(mend->first);
        move({&position, 1}, {&mend->second, 1});
        mended = true;
      }
    }
    if (mended) scan();
    return mended;
  }

  // Whether bringing every score up to date would overrun the deadline noticeably.
  bool is_too_late_to_finish() const {
    const std::size_t support = std::max(count_support(iterate_.a), count_support(start_));
    const double values = static_cast<double>(problem_.size()) * static_cast<double>(support);
    return values * gram_.traits().nanoseconds_per_value * 1e-9 > options_.grace_seconds;
  }

  bool is_cached() const { return gram_.traits().worth_caching(problem_.size()); }

  Selector::Source source() const {
    if (is_cached()) return Selector::Source::cache;
    const bool reads_whole_rows =
        problem_.size() > std::max(gram_.traits().most_cheap_targets, 2 * kFewestToShrink);
    return reads_whole_rows ? Selector::Source::table : Selector::Source::computed;
  }

  bool arrives_gradually() const {
    if (!is_cold_ || !options_.shrinking || gram_.traits().most_cheap_targets < problem_.size())
      return false;
    // With a cache, repeated moves are cheap. What is costly is a large start that is mostly wrong.
    return !is_cached() || (problem_.size() > kMostRowsStartedAtOnce && !problem_.shares_rows &&
                            count_support(start_) > kLargestCheapStart);
  }

  // A little below the tolerance, so that the float64 check is likely to pass, but not below what
  // this precision can see. In float32 the noise is usually overestimated, and going on does no
  // harm.
  double final_goal() const {
    const double target = options_.tol * problem_.gap_unit(extremes_);
    const double noise = ledger_.noise();
    return std::max({0.98 * target - 4 * noise, target / 2, kIsFloat ? noise / 2 : 2 * noise});
  }

  double blurred_gap() const {
    const double noise = ledger_.noise();
    return noise > kBlurringShare * options_.tol * problem_.gap_unit(extremes_)
               ? kBlurredNoises * noise
               : 0;
  }

  // Returns the fall of the objective: the changes times the mean of the scores before and after.
  // It is 0 where the scores' rounding could account for it, since such falls recur without end.
  double move(Indices positions, std::span<const double> values) {
    double gain = 0;
    std::vector<double> changes(positions.size());
    for (std::size_t i = 0; i < positions.size(); ++i) {
      const Index v = active_.variable(positions[i]);
      const double before = iterate_.a[v];
      ledger_.record(v, before, values[i]);
      changes[i] = values[i] - before;
      gain += changes[i] * active_.score(positions[i]) / 2 -
              problem_.epsilon * (std::abs(values[i]) - std::abs(before));
    }
    active_.move(positions, values, is_staging_ ? gram_.uncached() : gram_, workers_);
    gain += sum_of(positions.size(),
                   [&](std::size_t i) { return changes[i] * active_.score(positions[i]) / 2; });
    const double distance =
        sum_of(changes.size(), [&](std::size_t i) { return std::abs(changes[i]); });
    return std::abs(gain) > ledger_.noise() * distance ? gain : 0;
  }

  const Problem& problem_;
  Iterate& iterate_;
  Gram<T>& gram_;
  const SolverOptions& options_;
  Workers& workers_;
  bool is_cold_;
  std::vector<double> start_;
  RoundingLedger<T> ledger_;
  Arrivals arrivals_;
  bool is_staging_ = arrivals_.waiting() > 0;
  ActiveSet active_;
  Selector selector_;
  BlockSolver<T> block_;
  Momentum momentum_{problem_, iterate_, active_, gram_.traits().size};
  StallWatch watch_{problem_.size()};
  Extremes extremes_;
};

}  // namespace

template <class T>
Descended descend(const Problem& problem, std::vector<double> start, Iterate& iterate,
                  Gram<T>& gram, const Means& means) {
  return Descent<T>(problem, std::move(start), iterate, gram, means).run(means.steps);
}

template Descended descend(const Problem&, std::vector<double>, Iterate&, Gram<float>&,
                           const Means&);
template Descended descend(const Problem&, std::vector<double>, Iterate&, Gram<double>&,
                           const Means&);

}  // namespace widemargin
