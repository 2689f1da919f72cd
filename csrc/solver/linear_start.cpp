#include "solver/linear_start.hpp"

#include <utility>

namespace widemargin {
namespace {

// These were chosen by timing generated problems of 24 to 1,000 features and the linear benchmarks.
constexpr std::size_t kFewestRows = 256;  // one working set holds this many
constexpr double kMostNarrowEntries = 48;
constexpr double kFactorisationsPerEntry = 400;
constexpr double kCheapWidth = 200;
constexpr double kMostFreePerFeature = 3;
constexpr double kSmallHessianWidth = 1536;  // its two copies take 38 MB
// Newton's first band, as a share of the scores' spread.
constexpr double kColdBand = 1;
constexpr double kBandAfterCoordinates = 0.1;

// Whether Newton's method costs no more than a few passes over the rows for each step. Its matrix
// takes entries² operations for each row, and its factorisation about width³.
bool is_narrow(const LinearRows& rows, std::size_t count) {
  const auto width = static_cast<double>(rows.width());
  const double entries = rows.entries_per_row();
  return entries <= kMostNarrowEntries && width <= kSmallHessianWidth &&
         width * width * width <= kFactorisationsPerEntry * static_cast<double>(count) * entries;
}

// An optimum has about one free variable for each feature at most. With more left, the problem is
// ill-conditioned, which slows working sets too, but not Newton's method. The costlier that is, the
// more it takes to call for it.
double most_free_if_settled(const LinearRows& rows) {
  const auto width = static_cast<double>(rows.width());
  return width * std::clamp(width / kCheapWidth, 1.0, kMostFreePerFeature);
}

double hessian_values(const LinearRows& rows) {
  return 2 * static_cast<double>(rows.width() * rows.width());
}

// Whether Newton's method could follow coordinate descent, in no more memory than the rows take.
bool may_need_newton(const LinearRows& rows, std::size_t count) {
  const auto height = static_cast<double>(count);
  return height > most_free_if_settled(rows) &&
         (static_cast<double>(rows.width()) <= kSmallHessianWidth ||
          hessian_values(rows) <= height * rows.entries_per_row());
}

}  // namespace

double newton_bytes(const LinearRows& rows, std::size_t count) {
  const bool may_run =
      count > kFewestRows && (is_narrow(rows, count) || may_need_newton(rows, count));
  return may_run ? hessian_values(rows) * sizeof(double) : 0;
}

std::vector<double> linear_start(const LinearStart& start, std::vector<double> a) {
  const Problem& problem = start.problem;
  const LinearRows& rows = start.gram.rows();
  const std::size_t n = problem.size();
  if (n <= kFewestRows) return a;
  if (a.empty()) a = make_feasible(problem, std::vector<double>(n));
  std::vector<double> improved = a;
  if (is_narrow(rows, n)) {
    improve_by_newton(start, improved, kColdBand);
  } else if (!improve_by_coordinates(start, improved) && may_need_newton(rows, n)) {
    const double free = sum_of(n, [&](std::size_t v) { return problem.is_free(v, improved[v]); });
    if (free > most_free_if_settled(rows))
      improve_by_newton(start, improved, kBandAfterCoordinates);
  }
  const bool is_finite = std::ranges::all_of(improved, [](double x) { return std::isfinite(x); });
  return is_finite ? make_feasible(problem, std::move(improved)) : a;
}

}  // namespace widemargin
