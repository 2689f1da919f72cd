#include "solver/descent.hpp"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "solver/active_set.hpp"
#include "solver/block.hpp"
#include "solver/certificate.hpp"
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
// A block that needs more Newton steps has curvature too slight for float32 to resolve.
constexpr int kMostFloat32NewtonSteps = 2;
constexpr int kMostMends = 3;
// With a cache, repeated moves are cheap, so arriving gradually pays only where few whole rows fit.
constexpr std::size_t kMostRowsCachedWhole = 16384;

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
        is_cold_(start.empty() && is_zero(iterate.a)),
        start_(start.begin(), start.end()),
        ledger_(problem, iterate, gram),
        active_(problem, iterate, gram.traits().size, arrives_gradually()),
        selector_(problem, active_, sizeof(T), source()),
        block_(problem, iterate, active_, gram, means.block_storage) {
    workers_.checkpoint();
    if (is_cold_ && problem.sums[0] != 0) start_ = make_feasible(problem, iterate.a);
    workers_.checkpoint();
    welcome(active_.variables());
  }

  Descended run(std::int64_t& steps) {
    const Stop stop = take_rounds(steps);
    if (stop == Stop::time_limit && is_too_late_to_finish()) {
      active_.deactivate_all();
      return {stop, extremes_};
    }
    if (active_.waiting() > 0) admit_after(active_.waiting(), [] { return true; });
    active_.restore(gram_, workers_);
    if (stop == Stop::stalled) mend_sums();
    active_.deactivate_all();
    ledger_.charge(iterate_, active_.summed_mass());
    return {stop};
  }

 private:
  static constexpr bool kIsFloat = std::is_same_v<T, float>;

  Stop take_rounds(std::int64_t& steps) {
    while (active_.is_growing()) {
      admit_after(active_.next_batch_size(), [&] { return solve_roughly(steps); });
      if (const auto limit = options_.limit_reached(steps)) return *limit;
    }
    stage_goal_ = 0;
    scan();
    for (int mends = 0;;) {
      const bool is_solved = extremes_.gap() <= final_goal();
      if (is_solved && active_.is_complete()) {
        if (mend_sums() && ++mends < kMostMends) continue;
        return Stop::converged;
      }
      if (const auto limit = options_.limit_reached(steps)) return *limit;
      if (is_solved) {
        active_.restore(gram_, workers_);
        scan();
        watch_.forget_gap();
      } else if (!take_round(steps)) {
        return Stop::stalled;
      }
    }
  }

  // One stage of a cold start. False if a limit cut it short.
  bool solve_roughly(std::int64_t& steps) {
    scan();
    stage_goal_ = kStageShare * extremes_.gap();
    while (extremes_.gap() > std::max(final_goal(), stage_goal_)) {
      if (options_.limit_reached(steps)) return false;
      if (!take_round(steps)) break;
    }
    shrink();
    watch_.forget_gap();
    return true;
  }

  // Brings in `count` more variables once the stage is done, or with none the dropped ones. Most of
  // the newcomers' scores do not depend on the stage, so other threads work on those meanwhile.
  template <class Stage>
  void admit_after(std::size_t count, Stage&& stage) {
    ActiveSet::Batch batch = active_.plan_batch(count);
    bool is_done = false;
    // A cache serves one thread at a time.
    const double values =
        gram_.traits().worth_caching ? 0 : static_cast<double>(count * active_.retired());
    workers_.for_tasks(2, values * gram_.traits().nanoseconds_per_value, [&](std::size_t task) {
      if (task == 0) is_done = stage();
      if (task == 1) active_.prepare(batch, gram_, workers_);
    });
    if (!is_done) return;
    if (count == 0) return active_.restore(gram_, workers_);
    active_.admit(batch, gram_, workers_);
    welcome(batch.variables);
  }

  // Shrinks, selects, solves the block and updates the scores. False if that is getting nowhere.
  bool take_round(std::int64_t& steps) {
    if (options_.shrinking && shrink()) scan();
    const std::vector<Index> working_set = selector_.choose(extremes_);

    const double gap = extremes_.gap();
    const double share = selector_.took_all() ? kWholeBlockShare : kBlockShare;
    const double goal = std::max(share * gap, kGoalShare * std::max(final_goal(), stage_goal_));
    const auto solved =
        block_.solve(working_set, extremes_, goal, options_.max_steps - steps, workers_);
    steps += solved.steps;
    selector_.learn(solved.steps);

    const double gain = move(solved.positions, solved.values);
    scan();
    const bool needs_float64 = kIsFloat && solved.newton_steps > kMostFloat32NewtonSteps;
    return !needs_float64 && !solved.positions.empty() && !watch_.stalled(gap, gain, solved.steps);
  }

  bool shrink() { return active_.shrink(extremes_, gram_.traits().most_cheap_targets); }

  void scan() {
    extremes_ = selector_.scan(workers_);
    if (options_.current_gap)
      *options_.current_gap = extremes_.gap() / problem_.gap_unit(extremes_);
  }

  // Variables take their starting values as they arrive, so a group's sum grows with its members.
  void welcome(Indices variables) {
    if (start_.empty()) return;
    std::vector<Index> positions = indices_where(variables.size(), [&](std::size_t i) {
      return start_[variables[i]] != iterate_.a[variables[i]];
    });
    std::vector<double> values(positions.size());
    for (std::size_t i = 0; i < positions.size(); ++i) {
      const Index v = variables[positions[i]];
      positions[i] = active_.position(v);
      values[i] = start_[v];
    }
    move(positions, values);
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
    const auto is_support = [](double a) { return a != 0; };
    const auto support = std::max(std::ranges::count_if(iterate_.a, is_support),
                                  std::ranges::count_if(start_, is_support));
    const double values = static_cast<double>(problem_.size()) * static_cast<double>(support);
    return values * gram_.traits().nanoseconds_per_value * 1e-9 > options_.grace_seconds;
  }

  Selector::Source source() const {
    const auto& traits = gram_.traits();
    if (traits.worth_caching) return Selector::Source::cache;
    const bool reads_whole_rows =
        problem_.size() > std::max(traits.most_cheap_targets, 2 * kFewestToShrink);
    return reads_whole_rows ? Selector::Source::table : Selector::Source::computed;
  }

  bool arrives_gradually() const {
    return is_cold_ && options_.shrinking && gram_.traits().most_cheap_targets >= problem_.size() &&
           (!gram_.traits().worth_caching || problem_.size() > kMostRowsCachedWhole);
  }

  // A little below the tolerance, so that the float64 check is likely to pass, but not below what
  // this precision can see. In float32 the noise is usually overestimated, and going on does no
  // harm.
  double final_goal() const {
    const double target = options_.tol * problem_.gap_unit(extremes_);
    const double noise = ledger_.noise();
    return std::max({0.98 * target - 4 * noise, target / 2, kIsFloat ? noise / 2 : 2 * noise});
  }

  // Returns the fall of the objective: the changes times the mean of the scores before and after.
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
  std::vector<double> start_;
  RoundingLedger<T> ledger_;
  ActiveSet active_;
  Selector selector_;
  BlockSolver<T> block_;
  StallWatch watch_{problem_.size()};
  Extremes extremes_;
  double stage_goal_ = 0;
};

}  // namespace

template <class T>
Descended descend(const Problem& problem, std::span<const double> start, Iterate& iterate,
                  Gram<T>& gram, const Means& means) {
  return Descent<T>(problem, start, iterate, gram, means).run(means.steps);
}

template Descended descend(const Problem&, std::span<const double>, Iterate&, Gram<float>&,
                           const Means&);
template Descended descend(const Problem&, std::span<const double>, Iterate&, Gram<double>&,
                           const Means&);

}  // namespace widemargin
