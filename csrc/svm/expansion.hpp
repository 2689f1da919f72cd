#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "kernel/panel.hpp"
#include "kernel/points.hpp"
#include "svm/machine.hpp"

namespace widemargin {

// A model's kernel expansions, Σ coefficient · K(vector, x) + intercept for each pair, in precision
// T.
template <class T>
class Expansion {
 public:
  Expansion(const ModelView& model, const Encoding& encoding, Workers& workers);

  // Receives, on any thread, a row's place in `rows`, its decision values and, in float32, bounds
  // on their errors.
  using Consumer = std::function<void(std::size_t place, std::span<const double> decisions,
                                      std::span<const double> errors)>;
  void evaluate(const Matrix& data, Indices rows, Workers& workers, const Consumer& consume) const;

  double largest_norm() const { return largest_norm_; }

 private:
  // Some consecutive vectors of one class.
  struct Run {
    std::size_t begin, end, owner;
  };

  void plan_runs();
  void measure_vectors(std::span<const double> norms);
  void weigh(const Run& run, Panel<T>& panel) const;
  void add_run(const Run& run, const Panel<T>& panel, const simd::Rows<T>& rows,
               double* sums) const;
  void bound_errors(const Points<T>& points, std::size_t i, const double* magnitudes,
                    std::span<double> errors) const;

  const ModelView& model_;
  const Encoding& encoding_;
  simd::Formula<T> formula_;
  double sum_error_;
  std::size_t pairs_;
  std::size_t outputs_;  // coefficients of each vector
  // 2 if each sum is followed by Σ |coefficient| · K, which its error is proportional to, else 1.
  std::size_t kinds_of_sum_ = 1;
  std::vector<Run> runs_;
  std::vector<Index> places_;      // for each class, where each of its sums goes
  std::vector<Panel<T>> panels_;   // of the first runs; the rest are packed as they are used
  std::vector<double> pair_mass_;  // Σ |coefficient| · size
  double largest_norm_ = 0;
};

}  // namespace widemargin
