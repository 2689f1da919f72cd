#include "solver/solver.hpp"

#include <utility>

#include "solver/certificate.hpp"
#include "solver/descent.hpp"
#include "solver/linear_start.hpp"

namespace widemargin {
namespace {

constexpr int kFloat64Attempts = 4;

}  // namespace

// With one group the rows are distinct, and so few are never shrunk.
bool Solver::suits_held_gram(const Problem& problem) const {
  return problem.size() <= kMostHeldRows && problem.groups() == 1 && kernel_.computes_values();
}

template <class T, class Source>
Gram<T>& Solver::held(Source& source, const Problem& problem) {
  if (auto* gram = std::get_if<HeldGram<T>>(&cache_)) return *gram;
  return cache_.emplace<HeldGram<T>>(source, problem.rows, workspace_.cache, workers_);
}

template <class T>
Gram<T>& Solver::with_cache(Gram<T>& gram, const Problem& problem) {
  if (tables_) return gram;
  if (suits_held_gram(problem) && !options_.allows_no_step()) return held<T>(gram, problem);
  if (!gram.traits().worth_caching(problem.size()) || problem.size() <= kSmallProblem) return gram;
  if (auto* cache = std::get_if<CachedGram<T>>(&cache_)) return *cache;
  return cache_.emplace<CachedGram<T>>(gram, problem.size(), workspace_.cache,
                                       options_.cache_bytes);
}

Outcome Solver::solve(const Problem& problem, std::vector<double> start, Iterate& iterate,
                      Wanted wanted) {
  Outcome outcome;
  Gram<double>& exact = tables_ ? held<double>(*tables_, problem) : kernel_.exact();
  if (const LinearGram* linear = kernel_.linear(); linear && !kernel_.is_held_whole()) {
    start = linear_start({problem, iterate, *linear, options_, outcome.steps, workers_},
                         std::move(start));
  }
  SolverOptions options = options_;
  const auto descend_on = [&](auto& gram) {
    return descend(problem, std::exchange(start, {}), iterate, with_cache(gram, problem),
                   {options, outcome.steps, workspace_.block, workers_});
  };
  const bool starts_fast = kernel_.fast() && !tables_ && problem.size() > kSmallProblem;
  for (int attempt = starts_fast ? 0 : 1;; ++attempt) {
    const auto [stop, partial] = attempt == 0 ? descend_on(*kernel_.fast()) : descend_on(exact);
    if (partial) return {stop, outcome.steps, *partial};
    const Certificate certificate =
        certify(problem, iterate, exact, options_.tol, wanted, workers_);
    outcome.extremes = certificate.extremes;
    outcome.noise = certificate.noise;
    if (certificate.safe_gap <= certificate.target) {
      outcome.stop = Stop::converged;
    } else if (stop == Stop::step_limit || stop == Stop::time_limit) {
      outcome.stop = stop;
    } else if (attempt == kFloat64Attempts || (attempt > 1 && stop == Stop::stalled)) {
      const bool is_rounding =
          4 * (certificate.safe_gap - outcome.extremes.gap()) > certificate.target;
      outcome.stop = is_rounding ? Stop::precision : Stop::stalled;
    } else {
      if (attempt > 0) options.tol /= 2;  // to leave more room for rounding
      continue;
    }
    break;
  }
  if (starts_fast && wanted == Wanted::model) {
    const double target = options_.tol * problem.gap_unit(outcome.extremes);
    refresh_support(problem, iterate, *kernel_.fast(), exact, target, workers_);
  }
  iterate.is_solution = true;
  return outcome;
}

}  // namespace widemargin
