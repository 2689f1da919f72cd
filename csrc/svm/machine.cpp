#include "svm/machine.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <type_traits>

#include "svm/expansion.hpp"
#include "svm/pairs.hpp"

namespace widemargin {
namespace {

// Fewer rows than this do not repay packing the support vectors a second time.
constexpr std::size_t kFewestFloat32Rows = 16;

// Whether `winner` would win however the pairs within their error of zero turned out.
bool is_settled(const double* decisions, double row_error, std::span<const double> pair_mass,
                std::size_t winner, std::span<int> votes) {
  constexpr double kUnderflow = 1e-25;  // more than float32 can lose near zero
  const auto is_sure = [&](std::size_t p) {
    return std::abs(decisions[p]) > row_error * pair_mass[p] + kUnderflow && std::isfinite(decisions[p]);
  };
  if (pair_mass.size() == 1) return is_sure(0);
  // Hands the winner's unsure pairs to its rivals, and gives every other unsure pair to both sides.
  for (std::size_t first = 0, p = 0; first < votes.size(); ++first) {
    for (std::size_t second = first + 1; second < votes.size(); ++second, ++p) {
      if (is_sure(p)) continue;
      const auto [won, lost] = decisions[p] > 0 ? std::pair(first, second) : std::pair(second, first);
      if (won == winner) --votes[won];
      if (lost != winner) ++votes[lost];
    }
  }
  return static_cast<std::size_t>(std::ranges::max_element(votes) - votes.begin()) == winner;
}

void require_finite(const double* decisions, std::size_t count) {
  if (std::all_of(decisions, decisions + count, [](double d) { return std::isfinite(d); })) return;
  throw std::domain_error(
      "The kernel's values overflow on these rows. Scale them as the training rows were scaled.");
}

}  // namespace

Index elect(const double* decisions, std::span<int> votes) {
  if (votes.empty()) return *decisions > 0 ? 1 : 0;
  count_votes(decisions, votes);
  return static_cast<Index>(std::ranges::max_element(votes) - votes.begin());
}

Machine::Machine(const ModelView& model)
    : model_(model), encoding_(model.vectors, model.kernel, /*may_centre=*/false) {}

Machine::~Machine() = default;

// Built outside the lock: building polls for signals, and so may run arbitrary Python code.
template <class T>
const Expansion<T>& Machine::expansion(std::unique_ptr<Expansion<T>>& slot, Workers& workers) {
  if (const std::scoped_lock lock(mutex_); slot) return *slot;
  auto built = std::make_unique<Expansion<T>>(model_, encoding_, workers);
  const std::scoped_lock lock(mutex_);
  if (!slot) slot = std::move(built);
  return *slot;
}

void Machine::decide(const Matrix& data, double* decisions, Workers& workers) {
  const std::size_t pairs = pair_count(model_.classes);
  expansion(exact_, workers)
      .evaluate(data, index_range(0, data.height), workers,
                [&](std::size_t first, const Points<double>& points, const double* values) {
                  require_finite(values, points.count() * pairs);
                  std::copy_n(values, points.count() * pairs, decisions + first * pairs);
                });
}

template <class T>
std::vector<Index> Machine::classify_rows(const Expansion<T>& sums, const Matrix& data, Indices rows,
                                          Index* labels, Workers& workers) const {
  constexpr Index kUnsettled = -1;
  const std::size_t pairs = pair_count(model_.classes);
  sums.evaluate(data, rows, workers, [&](std::size_t first, const Points<T>& points, const double* values) {
    if (std::is_same_v<T, double>) require_finite(values, points.count() * pairs);
    std::vector<int> votes(model_.classes);
    for (std::size_t i = 0; i < points.count(); ++i, values += pairs) {
      const Index winner = elect(values, votes);
      const bool settled = std::is_same_v<T, double> ||
                           is_settled(values, sums.row_error(points, i), sums.pair_mass(), winner, votes);
      labels[rows[first + i]] = settled ? winner : kUnsettled;
    }
  });
  std::vector<Index> unsettled;
  std::ranges::copy_if(rows, std::back_inserter(unsettled),
                       [&](Index row) { return labels[row] == kUnsettled; });
  return unsettled;
}

void Machine::classify(const Matrix& data, Index* labels, Workers& workers) {
  std::vector<Index> rows = index_range(0, data.height);
  if (rows.size() >= kFewestFloat32Rows && !model_.coefficients.empty()) {
    const Expansion<float>& fast = expansion(fast_, workers);
    if (encoding_.suits_float32(fast.largest_norm())) {
      rows = classify_rows(fast, data, rows, labels, workers);
    }
  }
  if (!rows.empty()) classify_rows(expansion(exact_, workers), data, rows, labels, workers);
}

}  // namespace widemargin
