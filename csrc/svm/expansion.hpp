#pragma once

#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "kernel/panel.hpp"
#include "kernel/points.hpp"
#include "svm/machine.hpp"

namespace widemargin {

// Whether a decision value with this error bound has the right sign.
inline bool is_sure(double decision, double error) {
  constexpr double kUnderflow = 1e-25;  // more than float32 can lose near zero
  return std::abs(decision) > error + kUnderflow && std::isfinite(decision);
}

// A model's kernel expansions, Σ coefficient · K(vector, x) + intercept for each pair, in precision
// T.
template <class T>
class Expansion {
 public:
  // The vectors of one panel, and their class.
  struct Run {
    Indices vectors;
    std::size_t owner;
  };
  // Some of the runs, to be added to the sums that are carried for consecutive rows. A pair's value
  // is right once every run that serves it is in.
  struct Instalment {
    Indices runs;
    std::span<double> carried;
    std::size_t first_row = 0;
  };

  // Packs the vectors in this order, which must keep each among its class, and weights in place.
  Expansion(const ModelView& model, const Encoding& encoding, std::vector<Index> order,
            Workers& workers);

  void evaluate(const Matrix& data, Indices rows, Workers& workers,
                const DecisionConsumer& consume) const {
    evaluate(data, rows, {every_run_}, workers, consume);
  }
  void evaluate(const Matrix& data, Indices rows, const Instalment& instalment, Workers& workers,
                const DecisionConsumer& consume) const;

  std::span<const Run> runs() const { return runs_; }
  std::size_t sums_per_row() const { return kinds_of_sum_ * pairs_; }
  double largest_norm() const { return largest_norm_; }

 private:
  void plan_runs();
  void measure_vectors(std::span<const double> norms);
  void weigh(const Run& run, Panel<T>& panel) const;
  void add_run(const Run& run, const Panel<T>& panel, const simd::Rows<T>& rows,
               double* sums) const;
  void bound_errors(const Points<T>& points, std::size_t i, const double* sums,
                    std::span<double> errors) const;

  const ModelView& model_;
  const Encoding& encoding_;
  simd::Formula<T> formula_;
  double sum_error_;
  std::size_t pairs_;
  std::size_t outputs_;  // coefficients of each vector
  // 2 if each sum is followed by Σ |coefficient| · K, which its error is proportional to, else 1.
  std::size_t kinds_of_sum_ = 1;
  std::vector<Index> order_;
  std::vector<Run> runs_;
  std::vector<Index> every_run_;
  std::vector<Index> places_;      // for each class, where each of its sums goes
  std::vector<Panel<T>> panels_;   // of the first runs; the rest are packed as they are used
  std::vector<double> pair_mass_;  // Σ |coefficient| · size
  double largest_norm_ = 0;
};

}  // namespace widemargin
