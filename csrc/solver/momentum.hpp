#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "base/workers.hpp"
#include "solver/active_set.hpp"
#include "solver/problem.hpp"

namespace widemargin {

// With far more free variables than a block holds, the descent creeps along a valley. This looks
// along the lines from a few of its past points through the present one, as conjugate gradients
// would. Scores are linear in `a`, so that takes no kernel value.
class Momentum {
 public:
  // Of the active variables, by position.
  struct Point {
    std::vector<double> a;
    std::vector<double> score;
  };
  struct Leap {
    Point point;  // it keeps the groups' sums, but may be out of bounds
    double gain;
    // Of all variables. Few differ from the point's, and no inactive one from the iterate's.
    std::vector<double> feasible;
  };

  Momentum(const Problem& problem, const Iterate& iterate, const ActiveSet& active,
           std::span<const double> row_sizes)
      : problem_(problem), iterate_(iterate), active_(active), row_sizes_(row_sizes) {}

  // Counts a round's moves. True if it is time to `extrapolate`, and then to `remember`.
  bool count_moves(std::size_t moves);

  // To the lowest point in the span of those lines, as if there were no bounds, unless the way
  // back within them looks like losing more than that gains.
  std::optional<Leap> extrapolate(Workers& workers);

  // Notes the present point.
  void remember();

  // For after a leap that gained nothing.
  void wait_longer() { moves_per_free_ *= 2; }

 private:
  std::optional<Leap> lowest_point(Workers& workers) const;
  double cost_of_return(const Leap& leap) const;
  Point present() const;
  std::vector<double> free_rises() const;
  std::optional<std::vector<double>> feasible_near(const Point& point) const;

  const Problem& problem_;
  const Iterate& iterate_;
  const ActiveSet& active_;
  std::span<const double> row_sizes_;
  std::deque<Point> past_;
  std::size_t revision_ = 0;     // of the active set that those are of
  std::size_t moves_ = 0;        // since the last point
  double moves_per_free_ = 0.5;  // between points
};

}  // namespace widemargin
