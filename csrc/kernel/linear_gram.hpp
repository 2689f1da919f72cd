#pragma once

#include <vector>

#include "kernel/feature_gram.hpp"
#include "kernel/linear_rows.hpp"

namespace widemargin {

// A linear kernel sums through a weight vector, in time linear in the sources plus the targets.
class LinearGram : public FeatureGram<double> {
 public:
  LinearGram(const Matrix& data, const Encoding& encoding, Workers& workers);

  void add_sums(Indices sources, std::span<const double> weights, Indices targets, double* sums,
                Workers& workers) override;

  const LinearRows& rows() const { return rows_; }

  // What centring took from the sums: Σ weights[s] · (row s − centre) · centre.
  double centring_shift(Indices sources, std::span<const double> weights, Workers& workers) const;

 private:
  Points<double> densified_;
  std::span<const double> centre_;
  LinearRows rows_;
};

// The same sums, with blocks in float32. A block only proposes moves, so the error bounds are
// those of the float64 sums.
class FastLinearGram : public FeatureGram<float> {
 public:
  FastLinearGram(Gram<double>& exact, const Matrix& data, const Encoding& encoding,
                 Workers& workers);

  void add_sums(Indices sources, std::span<const double> weights, Indices targets, double* sums,
                Workers& workers) override {
    exact_.add_sums(sources, weights, targets, sums, workers);
  }

 private:
  Gram<double>& exact_;
};

}  // namespace widemargin
