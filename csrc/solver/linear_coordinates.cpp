// Dual coordinate descent (Hsieh et al., ICML 2008), which knows no equality constraint. Each
// group's sum enters as an augmented Lagrangian, level · excess + ½ ρ excess², whose multiplier is
// updated after every pass.
#include <algorithm>
#include <cmath>
#include <random>

#include "solver/linear_start.hpp"

namespace widemargin {

bool improve_by_coordinates(const LinearStart& start, std::vector<double>& a) {
  // On ill-conditioned data the other methods are quicker, so further visits have to be earned.
  constexpr double kFirstVisits = 4;   // per variable
  constexpr double kEarnedVisits = 2;  // for each halving of the worst violation
  constexpr double kMostVisits = 100;
  constexpr double kPenalty = 0.1;       // ρ, relative to the mean curvature
  constexpr double kGoalShare = 0.3;     // of the tolerance, for each variable's violation
  constexpr double kShrunkShare = 0.01;  // of the worst violation, before all are visited again
  const Problem& problem = start.problem;
  const LinearRows& rows = start.gram.rows();
  const std::size_t n = problem.size();
  std::vector<double> w = rows.combine(problem.rows, a, start.workers);
  std::vector<double> curvature(n);
  std::array<double, 2> excess{-problem.sums[0], -problem.sums[1]};
  std::array<double, 2> levels{};
  for (std::size_t v = 0; v < n; ++v) {
    curvature[v] = std::pow(start.gram.traits().size[problem.rows[v]], 2);
    excess[problem.group_of(v)] += a[v];
  }
  const double rho =
      kPenalty * sum_of(n, [&](std::size_t v) { return curvature[v]; }) / static_cast<double>(n);
  if (!(rho > 0)) return false;

  std::vector<Index> active = index_range(0, n);
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): fits must be reproducible
  double last_worst = kInfinity;
  double worst_when_complete = kInfinity;
  double worst_ever = 0;
  double allowed = kFirstVisits;
  for (double visits = 0; visits < std::min(allowed, kMostVisits) && start.may_continue();) {
    const bool complete = active.size() == n;
    visits += static_cast<double>(active.size() + 1) / static_cast<double>(n);
    for (std::size_t i = active.size(); i > 1; --i) {
      std::swap(active[i - 1], active[random() * std::uint64_t{i} >> 31]);
    }
    double worst = 0;
    std::size_t kept = 0;
    for (std::size_t i = 0; i < active.size(); ++i) {
      if (i % 1024 == 1023) start.workers.checkpoint();
      if (i + 2 < active.size()) rows.prefetch(problem.rows[active[i + 2]]);
      const Index v = active[i];
      const std::size_t group = problem.group_of(v);
      const double score =
          -rows.dot(problem.rows[v], w.data()) - problem.p[v] - levels[group] - rho * excess[group];
      const double violation =
          std::max(score + problem.rise_offset(v, a[v]), -score - problem.fall_offset(v, a[v]));
      if (violation < -last_worst) continue;  // shrunk
      active[kept++] = v;
      if (violation <= 0) continue;
      worst = std::max(worst, violation);
      const double stiffness = curvature[v] + rho;
      const double moved = shrink_and_clip(a[v] + score / stiffness, problem.epsilon / stiffness,
                                           problem.low[v], problem.high[v]);
      rows.add_to(problem.rows[v], moved - a[v], w.data());
      excess[group] += moved - a[v];
      a[v] = moved;
    }
    active.resize(kept);
    for (const std::size_t group : {0, 1}) levels[group] += rho * excess[group];
    last_worst = worst;
    worst_ever = std::max(worst_ever, worst);
    allowed = std::max(allowed, kFirstVisits + kEarnedVisits * std::log2(worst_ever / worst));
    const double goal = kGoalShare * start.target(levels);
    if (complete) {
      if (worst <= goal) return true;
      worst_when_complete = worst;
    } else if (worst <= std::max(goal, kShrunkShare * worst_when_complete)) {
      active = index_range(0, n);
    }
  }
  return false;
}

}  // namespace widemargin
