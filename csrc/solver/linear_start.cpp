#include "solver/linear_start.hpp"

#include <utility>

namespace widemargin {
namespace {

constexpr std::size_t kFewestRows = 256;  // one working set holds this many
// Newton's method pays while its factorisation, of about width³ operations, and its matrix, of
// entries² for each row, cost no more than a few passes over the rows.
constexpr double kFactorisationsPerEntry = 400;
constexpr double kMostEntries = 256;
constexpr double kMostFeatures = 1536;

}  // namespace

std::vector<double> linear_start(const LinearStart& start, std::vector<double> a) {
  if (start.problem.size() <= kFewestRows) return a;
  if (a.empty()) a = make_feasible(start.problem, std::vector<double>(start.problem.size()));
  const auto width = static_cast<double>(start.gram.rows().width());
  const double entries = start.gram.rows().entries_per_row();
  const bool is_narrow =
      width <= kMostFeatures && entries <= kMostEntries &&
      width * width * width <= kFactorisationsPerEntry * static_cast<double>(a.size()) * entries;
  std::vector<double> improved = a;
  (is_narrow ? improve_by_newton : improve_by_coordinates)(start, improved);
  const bool is_finite = std::ranges::all_of(improved, [](double x) { return std::isfinite(x); });
  return is_finite ? make_feasible(start.problem, std::move(improved)) : a;
}

}  // namespace widemargin
