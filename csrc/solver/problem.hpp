// The one problem that every formulation fills in:
//
//   minimise ½ aᵀKa + pᵀa + ε‖a‖₁   subject to   low ≤ a ≤ high,  each group's sum fixed.
//
// A variable's score is −(Ka + p). Its rise is the rate at which the objective falls as it grows,
// and its fall the rate at which the objective climbs as it shrinks: the score ∓ ε, or ∓∞ at a
// bound. Raising i and lowering j by the same amount gains rise(i) − fall(j), so `a` is optimal
// when no rise exceeds a fall in its group. The largest excess is the KKT gap.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/index.hpp"
#include "base/sum.hpp"
#include "simd/offsets.hpp"

namespace widemargin {

// A group's largest rise and smallest fall.
struct Extreme {
  static constexpr double kNone = simd::kBlocked<double> / 2;
  double rise = -kNone;
  double fall = kNone;

  void include(Extreme other) {
    rise = rise < other.rise ? other.rise : rise;
    fall = other.fall < fall ? other.fall : fall;
  }
  double gap() const { return std::max(0.0, rise - fall); }

  // The multiplier of the group's sum: the value that no variable violates by more than half the
  // gap.
  double level() const {
    if (rise <= -kNone) return fall >= kNone ? 0 : fall;
    return fall >= kNone ? rise : (rise + fall) / 2;
  }
};

// The extreme of term(0) … term(count − 1), in independent chains.
template <class Term>
Extreme extreme_of(std::size_t count, Term&& term) {
  std::array<Extreme, 2> chains;
  for (std::size_t k = 0; k < count; k += 2) {
    chains[0].include(term(k));
    chains[1].include(term(std::min(k + 1, count - 1)));
  }
  chains[0].include(chains[1]);
  return chains[0];
}

struct Extremes : std::array<Extreme, 2> {
  double gap() const { return std::max(front().gap(), back().gap()); }
};

struct Problem {
  std::vector<Index> rows;  // each variable's row of K
  std::vector<double> p;
  std::vector<double> low;
  std::vector<double> high;
  double epsilon = 0;
  std::size_t split = 0;  // variables from here on form a second group
  std::array<double, 2> sums{};
  bool shares_rows = false;  // some variables have the same row
  // The solver stops when the gap is at most tol times this.
  std::function<double(const Extremes&)> gap_unit = [](const Extremes&) { return 1.0; };

  std::size_t size() const { return rows.size(); }
  std::size_t groups() const { return split < size() ? 2 : 1; }
  std::size_t group_of(std::size_t v) const { return v < split ? 0 : 1; }
  std::pair<std::size_t, std::size_t> group_range(std::size_t group) const {
    return group == 0 ? std::pair{std::size_t{0}, split} : std::pair{split, size()};
  }
  std::vector<Index> rows_of(Indices variables) const {
    std::vector<Index> result(variables.size());
    for (std::size_t i = 0; i < result.size(); ++i) result[i] = rows[variables[i]];
    return result;
  }
  double rise_offset(std::size_t v, double a) const {
    return simd::rise_offset<double>(a, high[v], epsilon);
  }
  double fall_offset(std::size_t v, double a) const {
    return simd::fall_offset<double>(a, low[v], epsilon);
  }
  bool is_free(std::size_t v, double a) const { return rise_offset(v, a) == fall_offset(v, a); }
};

inline std::size_t count_support(std::span<const double> a) {
  return a.size() - std::ranges::count(a, 0.0);
}

// A point with its scores. It outlives a solve, so the next can start from it at little cost.
struct Iterate {
  explicit Iterate(const Problem& problem)
      : a(problem.size()), score(problem.size()), doubt(problem.size()) {
    std::ranges::transform(problem.p, score.begin(), std::negate());
  }

  void scale(double factor, const Problem& problem) {
    for (std::size_t v = 0; v < a.size(); ++v) {
      a[v] *= factor;
      score[v] = factor * (score[v] + problem.p[v]) - problem.p[v];
      doubt[v] *= factor;
    }
    is_solution &= factor == 1;
  }

  std::vector<Index> support() const {
    return indices_where(a.size(), [&](std::size_t v) { return a[v] != 0; });
  }

  std::vector<double> a;
  std::vector<double> score;
  std::vector<double> doubt;  // a bound on each score's distance from its float64 value
  bool is_solution = false;   // of some problem on these rows
};

// The point nearest in spirit to `guess` that meets the constraints: clipped to the bounds, with
// each group's sum then mended, by the free variables first.
std::vector<double> make_feasible(const Problem& problem, std::vector<double> guess);

// A free variable and the value for it that makes its group's sum exact, if one is needed and has
// room.
std::optional<std::pair<Index, double>> absorb_drift(const Problem& problem, std::size_t group,
                                                     std::span<const double> a);

}  // namespace widemargin
