#include "svm/machine.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "base/sum.hpp"
#include "kernel/linear_rows.hpp"
#include "svm/contest.hpp"
#include "svm/expansion.hpp"
#include "svm/pairs.hpp"

namespace widemargin {
namespace {

// Fewer rows than this do not repay packing the support vectors a second time.
constexpr std::size_t kFewestFloat32Rows = 16;

Encoding encoding_of(const ModelView& model) {
  using enum Encoding::Role;
  Workers alone(1);
  return {model.vectors, model.kernel, model.coefficients.empty() ? weights : support_vectors,
          alone};
}

// Whether `winner` would win however the pairs within their error of zero turned out.
bool is_settled(std::span<const double> decisions, std::span<const double> errors,
                std::size_t winner, std::span<int> votes) {
  if (decisions.size() == 1) return is_sure(decisions[0], errors[0]);
  // Hands the winner's unsure pairs to its rivals, and gives every other unsure pair to both sides.
  for (std::size_t first = 0, p = 0; first < votes.size(); ++first) {
    for (std::size_t second = first + 1; second < votes.size(); ++second, ++p) {
      if (is_sure(decisions[p], errors[p])) continue;
      const auto [won, lost] =
          decisions[p] > 0 ? std::pair(first, second) : std::pair(second, first);
      if (won == winner) --votes[won];
      if (lost != winner) ++votes[lost];
    }
  }
  return std::cmp_equal(std::ranges::max_element(votes) - votes.begin(), winner);
}

// Zero goes to the second of two classes, but is outside a single one.
Index side_of(double decision, std::size_t classes) {
  return static_cast<Index>(classes == 2 ? decision >= 0 : decision > 0);
}

void require_finite(std::span<const double> decisions) {
  if (are_finite(decisions.data(), decisions.size())) return;
  throw std::domain_error(
      "The kernel's values overflow on these rows. Scale them as the training rows were scaled.");
}

}  // namespace

Index elect(const double* decisions, std::span<int> votes) {
  if (votes.size() <= 2) return side_of(*decisions, votes.size());
  count_votes(decisions, votes);
  return static_cast<Index>(std::ranges::max_element(votes) - votes.begin());
}

Machine::Machine(const ModelView& model)
    : model_(model),
      encoding_(encoding_of(model)),
      suits_contest_(suits_contest(model, encoding_)) {
  if (!model.coefficients.empty() || model.vectors.height != 1) return;
  only_weights_.resize(model.vectors.width);
  LinearRows(model.vectors, {}).add_to(0, 1, only_weights_.data());
}

Machine::~Machine() = default;

// Built outside the lock: building polls for signals, and so may run arbitrary Python code.
template <class T>
const Expansion<T>& Machine::expansion(std::unique_ptr<Expansion<T>>& slot, Workers& workers) {
  if (const std::scoped_lock lock(mutex_); slot) return *slot;
  const bool is_for_contests = suits_contest_ && std::is_same_v<T, float>;
  auto built = std::make_unique<Expansion<T>>(
      model_, encoding_,
      is_for_contests ? order_by_rivals(model_) : index_range(0, model_.vectors.height), workers);
  const std::scoped_lock lock(mutex_);
  if (!slot) slot = std::move(built);
  return *slot;
}

template <class Consumer>
void Machine::weigh_rows(const Matrix& data, Workers& workers, const Consumer& consume) const {
  const LinearRows features(data, {});
  workers.for_ranges(
      data.height, 1, 3 + data.stored_per_row() / 2, [&](std::size_t begin, std::size_t end) {
        std::array<double, 256> storage;
        for (std::size_t first = begin; first < end; first += storage.size()) {
          const std::span<double> values(storage.data(), std::min(storage.size(), end - first));
          for (std::size_t i = 0; i < values.size(); ++i) {
            values[i] = features.dot(static_cast<Index>(first + i), only_weights_.data()) +
                        model_.intercepts[0];
          }
          require_finite(values);
          consume(first, values);
        }
      });
}

void Machine::decide(const Matrix& data, double* decisions, Workers& workers) {
  if (!only_weights_.empty()) {
    return weigh_rows(data, workers, [&](std::size_t first, std::span<const double> values) {
      std::ranges::copy(values, decisions + first);
    });
  }
  expansion(exact_, workers)
      .evaluate(data, index_range(0, data.height), workers,
                [&](Index row, std::span<const double> values, std::span<const double>) {
                  require_finite(values);
                  std::ranges::copy(values, decisions + row * values.size());
                });
}

bool Machine::estimate(const Matrix& data, Index* labels, Workers& workers,
                       const DecisionConsumer& consume) {
  if (model_.coefficients.empty()) return false;
  const Expansion<float>& fast = expansion(fast_, workers);
  if (!encoding_.suits_float32(fast.largest_norm())) return false;
  if (!suits_contest_ || !label_by_contest(model_, fast, data, labels, workers, consume))
    fast.evaluate(data, index_range(0, data.height), workers, consume);
  return true;
}

void Machine::classify(const Matrix& data, Index* labels, Workers& workers) {
  constexpr Index kUnsettled = -1;
  if (!only_weights_.empty()) {
    return weigh_rows(data, workers, [&](std::size_t first, std::span<const double> values) {
      std::ranges::transform(values, labels + first,
                             [&](double f) { return side_of(f, model_.classes); });
    });
  }
  std::vector<Index> rows = index_range(0, data.height);
  const auto label = [&](Index row, std::span<const double> values,
                         std::span<const double> errors) {
    if (errors.empty()) require_finite(values);
    std::array<int, 2> few_votes{};  // quicker to reach than a thread's own storage
    std::span<int> votes(few_votes.data(), std::min(model_.classes, few_votes.size()));
    if (model_.classes > few_votes.size()) {
      thread_local std::vector<int> many_votes;
      many_votes.resize(model_.classes);
      votes = many_votes;
    }
    const Index winner = elect(values.data(), votes);
    labels[row] = errors.empty() || is_settled(values, errors, winner, votes) ? winner : kUnsettled;
  };
  if (rows.size() >= kFewestFloat32Rows && estimate(data, labels, workers, label))
    std::erase_if(rows, [&](Index row) { return labels[row] != kUnsettled; });
  if (!rows.empty()) expansion(exact_, workers).evaluate(data, rows, workers, label);
}

}  // namespace widemargin
