#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/index.hpp"
#include "base/workers.hpp"

namespace widemargin {

// The rows of one two-class, one-class or regression problem.
struct Sample {
  std::vector<Index> rows;
  std::vector<double> y;  // ±1 for classes
  std::vector<double> weights;
};

// A sample in which rows with the same features and target are one row of their total weight.
// That is the same problem, smaller and less degenerate.
class MergedSample {
 public:
  // `twins` is as find_twins gives it, or empty.
  MergedSample(Sample original, Indices twins, Workers& workers);

  const Sample& original() const { return original_; }
  const Sample& merged() const { return merged_ ? *merged_ : original_; }
  // The merged row that holds an original one.
  std::size_t holder(std::size_t i) const { return merged_ ? holders_[i] : i; }

  // Sums value(i) over the original rows of each merged one.
  template <class Value>
  std::vector<double> totals(Value&& value) const {
    std::vector<double> result(merged().rows.size());
    for (std::size_t i = 0; i < original_.rows.size(); ++i) result[holder(i)] += value(i);
    return result;
  }

  // The merged rows, with no weight from these original ones.
  Sample merged_without(Indices originals) const;

  // Shares out each merged row's coefficient, filling its rows in turn up to their bounds, which
  // leaves the fewest support vectors.
  std::vector<double> share_out(std::vector<double> coefficients, double bound_per_weight) const;

 private:
  Sample original_;
  std::optional<Sample> merged_;  // if any rows are alike
  std::vector<Index> holders_;
};

}  // namespace widemargin
