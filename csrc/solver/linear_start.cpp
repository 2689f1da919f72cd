#include "solver/linear_start.hpp"

#include <utility>

namespace widemargin {
namespace {

// These were chosen by timing generated problems of 24 to 1,000 features and the linear benchmarks.
constexpr std::size_t kFewestRows = 256;  // one working set holds this many
constexpr double kMostNarrowEntries = 48;
constexpr double kFactorisationsPerEntry = 400;
constexpr double kUnsettledPerFeature = 3;
constexpr double kRoughWidth = 0.1;
constexpr double kSmallHessian = 1536;  // features; its two copies take 38 MB

// Whether Newton's method costs no more than a few passes over the rows for each step. Its matrix
// takes entries² operations for each row, and its factorisation about width³.
bool is_narrow(const LinearRows& rows, std::size_t count) {
  const auto width = static_cast<double>(rows.width());
  const double entries = rows.entries_per_row();
  return entries <= kMostNarrowEntries && width <= kSmallHessian &&
         width * width * width <= kFactorisationsPerEntry * static_cast<double>(count) * entries;
}

// An optimum has about one free variable for each feature at most. With many more left, the problem
// is ill-conditioned, which slows working sets too, but not Newton's method.
bool is_unsettled(const LinearRows& rows, std::size_t free) {
  return static_cast<double>(free) > kUnsettledPerFeature * static_cast<double>(rows.width());
}

}  // namespace

double newton_bytes(const LinearRows& rows, std::size_t count) {
  if (count <= kFewestRows || !(is_narrow(rows, count) || is_unsettled(rows, count))) return 0;
  const auto width = static_cast<double>(rows.width());
  const double values = 2 * width * width;
  const bool fits =
      width <= kSmallHessian || values <= static_cast<double>(count) * rows.entries_per_row();
  return fits ? values * sizeof(double) : 0;
}

std::vector<double> linear_start(const LinearStart& start, std::vector<double> a) {
  const Problem& problem = start.problem;
  const LinearRows& rows = start.gram.rows();
  const std::size_t n = problem.size();
  if (n <= kFewestRows) return a;
  if (a.empty()) a = make_feasible(problem, std::vector<double>(n));
  std::vector<double> improved = a;
  if (is_narrow(rows, n)) {
    improve_by_newton(start, improved, 1);
  } else {
    improve_by_coordinates(start, improved);
    const auto is_free = [&](std::size_t v) { return problem.is_free(v, improved[v]); };
    if (newton_bytes(rows, n) > 0 && is_unsettled(rows, indices_where(n, is_free).size())) {
      improve_by_newton(start, improved, kRoughWidth);
    }
  }
  const bool is_finite = std::ranges::all_of(improved, [](double x) { return std::isfinite(x); });
  return is_finite ? make_feasible(problem, std::move(improved)) : a;
}

}  // namespace widemargin
