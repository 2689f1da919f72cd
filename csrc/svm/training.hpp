#pragma once

#include <atomic>
#include <cstddef>
#include <span>
#include <vector>

#include "kernel/training_kernel.hpp"
#include "solver/solver.hpp"
#include "svm/formulation.hpp"

namespace widemargin {

struct TrainingJob {
  std::span<const double> y;  // class numbers, regression targets, or anything for one class
  std::size_t classes = 0;    // 0 unless classifying
  // A model is trained for each weighting and each formulation, the latter warm-started in turn.
  std::vector<std::span<const double>> weightings;
  std::vector<Formulation> path;
  // Optional: coefficients to start near, coefficient_rows × rows, and the C that they were for.
  std::span<const double> guess;
  double guess_C = 1;
  // Optional: a fold number for each row, to get a classifier's cross-validated decision values.
  Indices folds;
  std::atomic<std::size_t>* finished_pairs = nullptr;
};

struct TrainedModel {
  std::vector<Index> support;        // class by class
  std::vector<Index> support_sizes;  // per class
  std::vector<double> coefficients;  // coefficient_rows × support
  std::vector<Fit> pairs;            // without their coefficients
  std::vector<double> held_out;      // coefficient_rows × rows, if there are folds
};

// Returns the models weighting by weighting. Class pairs and weightings run in parallel, and share
// the cache budget. The kernel should be prepared first; see whole_matrix.hpp.
std::vector<TrainedModel> train(const TrainingKernel& kernel, const TrainingJob& job,
                                SolverOptions options, Workers& workers);

}  // namespace widemargin
