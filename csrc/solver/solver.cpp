#include "solver/solver.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <optional>
#include <type_traits>

#include "base/tune.hpp"
#include "solver/active_set.hpp"
#include "solver/block.hpp"
#include "solver/certificate.hpp"
#include "solver/linear_start.hpp"
#include "solver/selection.hpp"

namespace widemargin {
extern long g_newtons, g_pivots, g_doubtful;
namespace {
double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count() * 1e3; }

// Tells when the rounds have stopped getting anywhere: for a long stretch the gap has set no record
// and the objective has fallen by no more than rounding.
class StallWatch {
 public:
  bool stalled(double gap, double gain) {
    total_gain_ += gain;
    recent_gain_ += gain;
    if (gap < kRecord * best_gap_ || recent_gain_ > kRealGain * total_gain_) {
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

// The working-set method in precision T, until the gap as T sees it is small enough.
template <class T>
class Descent {
 public:
  Descent(const Problem& problem, Iterate& iterate, Gram<T>& gram, const SolverOptions& options,
          bool gradually, Workers& workers)
      : problem_(problem),
        iterate_(iterate),
        gram_(gram),
        options_(options),
        workers_(workers),
        ledger_(problem, iterate, gram),
        active_(problem, iterate, gradually) {}

  Stop run(std::span<const double> start, std::int64_t& steps) {
    if (!start.empty() && active_.is_complete()) move(index_range(0, problem_.size()), start);
    const Stop stop = iterate_rounds(steps);
    ledger_.charge(iterate_, active_.finish(gram_, workers_));
    return stop;
  }

 private:
  Stop iterate_rounds(std::int64_t& steps) {
    Selector selector(problem_, iterate_, active_);
    BlockSolver<T> block(problem_, iterate_, active_, gram_);
    StallWatch watch;
    std::size_t fresh = gram_.traits().worth_caching ? tune("CFRESH", 128) : tune("FRESH", 256), kept = tune("KEPT", 128);
    selector.buckets_ = tune("BUCKETS", 2) * fresh;
    double t_scan = 0, t_block = 0, t_move = 0, t_restore = 0, values = 0, moves=0; int rounds = 0, restores = 0;
    struct Report { std::function<void()> f; ~Report() { if (tune("TRACE", 0)) f(); } } report{[&] {
      std::printf("  f%zu n=%zu rounds=%d steps=%ld newtons=%ld/%ld restores=%d moves=%.0f values=%.3g | scan %.2f block %.2f move %.2f restore %.2f noise %.2g\n", 8 * sizeof(T), problem_.size(), rounds, steps, g_newtons, g_pivots, restores, moves, values, t_scan, t_block, t_move, t_restore, ledger_.noise()); }};
    double arrival_gap = 0;
    bool just_arrived = true;
    while (true) {
      double t0 = now();
      const Extremes extremes = selector.scan(workers_);
      const double gap = extremes.gap();
      if (std::exchange(just_arrived, false)) arrival_gap = std::max(gap, tune("ARR_KEEP", 0) * arrival_gap);
      const double goal = std::max(goal_for(extremes), active_.is_growing() ? tune("LOOSE", 0.1) * arrival_gap : 0);
      if (gap <= goal) {
        if (active_.is_complete() && !active_.is_growing()) return Stop::converged;
        if (active_.is_growing()) active_.shrink(extremes);
        just_arrived = active_.widen(gram_, workers_);
        watch.forget_gap(); t_restore += now() - t0; ++restores;
        continue;
      }
      if (const auto limit = reached_limit(steps)) return *limit;
      if (options_.shrinking) active_.shrink(extremes);
      const std::vector<Index> working_set = selector.choose(extremes, fresh, kept);
      double t1 = now();
      const double reduction = working_set.size() == active_.size() ? tune("RED_ALL", 0.01) : tune("RED", 0.2);
      const auto solved = block.solve(working_set, extremes, std::max(reduction * gap, tune("INNER", 0.5) * goal),
                                      step_limit() - steps, workers_);
      steps += solved.steps;
      if (solved.steps > tune("GROW", 1) * working_set.size()) kept = std::min<std::size_t>(2 * kept, tune("KMAX", 1536));
      if (solved.steps < tune("SHRINK", 0.25) * working_set.size()) kept = std::max<std::size_t>(kept / 2, tune("KEPT", 128));
      double t2 = now();
      const double gain = move(solved.positions, solved.values);
      t_scan += t1 - t0; t_block += t2 - t1; t_move += now() - t2; ++rounds; moves += solved.positions.size(); values += double(solved.positions.size()) * active_.size();
      if (tune("TRACE", 0) > 1) { int nf = 0; for (size_t v = 0; v < problem_.size(); ++v) nf += problem_.is_free(v, iterate_.a[v]);
        std::printf("    %d gap %.3g active %zu ws %zu moved %zu steps %ld free %d gain %.3g  %.2fms\n", rounds, gap, active_.size(), working_set.size(), solved.positions.size(), solved.steps, nf, gain, t2 - t1); }
      if (solved.positions.empty() || watch.stalled(gap, gain)) return Stop::stalled;
    }
  }

  // A little below the tolerance, so that the float64 check is likely to pass, but not below what
  // this precision can see.
  double goal_for(const Extremes& extremes) const {
    const double unit = problem_.gap_unit(extremes);
    if (options_.current_gap && unit > 0) *options_.current_gap = extremes.gap() / unit;
    const double target = options_.tol * unit;
    const double noise = ledger_.noise();
    return std::max({0.98 * target - tune("NOISE_A", 3) * noise, 0.5 * target, tune("NOISE_B", 2) * noise});
  }

  std::int64_t step_limit() const {
    // Far more than any problem that converges has been seen to take.
    const auto patience = 2'000'000 + 5'000 * static_cast<std::int64_t>(problem_.size());
    return std::min(options_.max_steps, patience);
  }

  std::optional<Stop> reached_limit(std::int64_t steps) const {
    if (steps >= options_.max_steps) return Stop::step_limit;
    if (steps >= step_limit()) return Stop::stalled;
    if (std::chrono::steady_clock::now() > options_.deadline) return Stop::time_limit;
    return std::nullopt;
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
    for (std::size_t i = 0; i < positions.size(); ++i) {
      gain += changes[i] * active_.score(positions[i]) / 2;
    }
    return gain;
  }

  const Problem& problem_;
  Iterate& iterate_;
  Gram<T>& gram_;
  const SolverOptions& options_;
  Workers& workers_;
  RoundingLedger<T> ledger_;
  ActiveSet active_;
};

}  // namespace

template <class T>
Gram<T>& Solver::with_cache(Gram<T>& gram, const Problem& problem) {
  if (!gram.traits().worth_caching || problem.size() < 64) return gram;
  if (auto* cache = std::get_if<CachedGram<T>>(&cache_)) return *cache;
  return cache_.emplace<CachedGram<T>>(gram, cache_storage_, options_.cache_bytes);
}

std::vector<double> Solver::linear_start(const Problem& problem, std::vector<double> a, std::int64_t& steps) {
  if (!kernel_.linear() || problem.size() <= tune("LIN_ROWS", 256)) return a;
  const LinearStart start{problem, *kernel_.linear(), options_.tol, [&] {
    if (steps >= options_.max_steps || std::chrono::steady_clock::now() > options_.deadline) return false;
    ++steps;
    return true;
  }, workers_};
  const auto width = static_cast<double>(start.gram.rows().width());
  const double entries = start.gram.rows().entries_per_row();
  const auto rows = static_cast<double>(problem.size());
  // Newton's method pays while its factorisation costs no more than a few passes over the rows.
  const bool narrow = width * width * width <= tune("NARROW_K", 400) * rows * entries && entries <= tune("NARROW_E", 256) && width <= 2048;
  double t0 = now();
  (narrow ? improve_by_newton : improve_by_coordinates)(start, a);
  if (tune("TRACE", 0)) std::printf("  start %d: %ld passes %.2f ms\n", narrow, steps, now() - t0);
  return make_feasible(problem, std::move(a));
}

Outcome Solver::solve(const Problem& problem, std::vector<double> start, Iterate& iterate) {
  constexpr int kFloat64Attempts = 4;
  constexpr double kNegligibleShare = 1e-6;  // of the tolerance
  Outcome outcome;
  start = linear_start(problem, std::move(start), outcome.steps);
  const auto descend = [&]<class T>(Gram<T>& gram) {
    const auto is_zero = [](double a) { return a == 0; };
    const bool gradually = options_.shrinking && std::ranges::all_of(iterate.a, is_zero) &&
                           std::ranges::all_of(start, is_zero) &&
                           !(gram.traits().worth_caching && problem.size() <= tune("CACHED_ROWS", 16384));
    return Descent<T>(problem, iterate, with_cache(gram, problem), options_, gradually, workers_)
        .run(std::exchange(start, {}), outcome.steps);
  };
  for (int attempt = kernel_.fast() && problem.size() > tune("F64_ROWS", 128) ? 0 : 1;; ++attempt) {
    const Stop stop = attempt == 0 ? descend(*kernel_.fast()) : descend(kernel_.exact());
    double t0 = now();
    const double negligible =
        kNegligibleShare * options_.tol * problem.gap_unit(find_extremes(problem, iterate));
    outcome.extremes = certify(problem, iterate, kernel_.exact(), negligible, workers_);
    outcome.noise = RoundingLedger<double>(problem, iterate, kernel_.exact()).noise();
    if (tune("TRACE", 0)) std::printf("  certify %ld rows %.2f ms gap %.3g\n", std::exchange(g_doubtful, 0), now() - t0, outcome.extremes.gap());
    const double target = options_.tol * problem.gap_unit(outcome.extremes);
    const double gap = outcome.extremes.gap();
    const bool too_noisy = 4 * outcome.noise > target;
    if (gap + outcome.noise + 2 * negligible <= target) {
      outcome.stop = Stop::converged;
    } else if (stop == Stop::step_limit || stop == Stop::time_limit) {
      outcome.stop = stop;
    } else if (attempt == kFloat64Attempts || (attempt > 1 && stop == Stop::stalled)) {
      outcome.stop = too_noisy ? Stop::precision : Stop::stalled;
    } else {
      continue;
    }
    return outcome;
  }
}

}  // namespace widemargin
