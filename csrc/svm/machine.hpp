#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/matrix.hpp"
#include "base/workers.hpp"
#include "kernel/encoding.hpp"

namespace widemargin {

// A fitted model's arrays, which must outlive the Machine that refers to them.
struct ModelView {
  Matrix vectors;  // the support vectors, class by class
  Kernel kernel;
  std::size_t classes = 0;
  Indices support_sizes;
  // coefficient_rows × vectors. If empty, each vector is itself one pair's linear weights.
  std::span<const double> coefficients;
  // One for each pair. Without classes there may be several: models that share their vectors, each
  // with a row of coefficients, which only `decide` evaluates.
  std::span<const double> intercepts;

  std::size_t outputs() const { return classes < 2 ? intercepts.size() : classes - 1; }
};

// Receives, on any thread, a row's decision values and, from float32, bounds on their errors.
using DecisionConsumer = std::function<void(Index row, std::span<const double> decisions,
                                            std::span<const double> errors)>;

template <class T>
class Expansion;

// Evaluates a model. Each kernel value is computed once for all the pairs that it serves, and
// a row's result does not depend on the rows around it. Several threads may use it at once. Rows
// that are not finite, or whose kernel values overflow, raise std::domain_error.
class Machine {
 public:
  explicit Machine(const ModelView& model);
  ~Machine();
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  const ModelView& model() const { return model_; }

  // Decision values in float64: rows × pairs.
  void decide(const Matrix& data, double* decisions, Workers& workers);

  // The class that `decide` would vote for, or for one class whether its value is positive. It
  // comes from float32 wherever a proven error bound shows that to be the same.
  void classify(const Matrix& data, Index* labels, Workers& workers);

  // The float32 part of that: it labels the rows that a contest settles, and gives the others to
  // `consume`. False, with nothing done, if float32 does not suit the model.
  bool estimate(const Matrix& data, Index* labels, Workers& workers,
                const DecisionConsumer& consume);

 private:
  template <class T>
  const Expansion<T>& expansion(std::unique_ptr<Expansion<T>>& slot, Workers& workers);
  // Calls consume(first row, decision values) for runs of rows, through the only weights.
  template <class Consumer>
  void weigh_rows(const Matrix& data, Workers& workers, const Consumer& consume) const;

  ModelView model_;
  Encoding encoding_;
  bool suits_contest_;
  std::vector<double> only_weights_;  // of a linear model with one pair, which would waste a panel
  std::mutex mutex_;                  // guards the next two, each built on first use
  std::unique_ptr<Expansion<float>> fast_;
  std::unique_ptr<Expansion<double>> exact_;
};

// The first class with the most votes.
Index elect(const double* decisions, std::span<int> votes);

}  // namespace widemargin
