#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "kernel/panel.hpp"
#include "kernel/points.hpp"
#include "svm/machine.hpp"

namespace widemargin {

// A model's kernel expansions, Σ coefficient · K(vector, x) + intercept for each pair, in precision T.
template <class T>
class Expansion {
 public:
  Expansion(const ModelView& model, const Encoding& encoding, Workers& workers);

  // Receives, on any thread, the rows from `first` on, encoded, and their decision values.
  using Consumer = std::function<void(std::size_t first, const Points<T>&, const double* decisions)>;
  void evaluate(const Matrix& data, Indices rows, Workers& workers, const Consumer& consume) const;

  // Pair p's value at encoded row i is off by at most row_error(points, i) · pair_mass()[p].
  double row_error(const Points<T>& points, std::size_t i) const;
  const std::vector<double>& pair_mass() const { return pair_mass_; }
  double largest_norm() const { return largest_norm_; }

 private:
  // Some consecutive vectors of one class.
  struct Run {
    std::size_t begin, end, owner;
  };

  void pack(const Run& run, Panel<T>& panel, Points<T>& staged) const;
  void add_run(const Run& run, const Panel<T>& panel, const simd::Rows<T>& rows,
               double* decisions) const;

  const ModelView& model_;
  const Encoding& encoding_;
  simd::Formula<T> formula_;
  std::size_t pairs_;
  std::vector<Run> runs_;
  std::vector<Index> places_;     // for each class, the pair of each of its coefficient rows
  std::vector<Panel<T>> panels_;  // of the first runs; the rest are packed as they are used
  std::vector<double> pair_mass_;
  double largest_norm_ = 0;
};

}  // namespace widemargin
