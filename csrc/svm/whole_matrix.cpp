#include "svm/whole_matrix.hpp"

#include <algorithm>
#include <cmath>

#include "base/sum.hpp"

namespace widemargin {
namespace {

constexpr std::size_t kRowsPerTrialRow = 6;
constexpr double kTrialTol = 0.05;
// A sample has more support vectors than the whole. The shares were chosen by timing wide data.
constexpr double kSupportShare = 0.97;
constexpr double kFreeShare = 0.25;

bool has_time_for_all(const TrainingKernel& kernel, const SolverOptions& options) {
  return options.has_time_for(kernel.exact().traits().nanoseconds_for_all(kernel.rows()));
}

// Whether a rough fit of some evenly spread rows makes nearly all support vectors, and many free.
bool needs_most_values(const TrainingKernel& kernel, const TrainingJob& job, SolverOptions options,
                       Workers& workers) {
  const std::size_t wanted =
      std::clamp(kernel.rows() / kRowsPerTrialRow, kSmallProblem, kMostHeldRows);
  std::vector<double> weights(kernel.rows());
  std::size_t count = 0;
  for (const Index row : spread_order(kernel.rows())) {
    weights[row] = job.weightings[0][row];
    count += weights[row] > 0 ? 1 : 0;
    if (count == wanted) break;
  }
  options.tol = kTrialTol;
  options.current_gap = nullptr;
  const TrainingJob trial{
      .y = job.y, .classes = job.classes, .weightings = {weights}, .path = job.path};
  const TrainedModel model = train(kernel, trial, options, workers).front();
  const double bound = (1 - 1e-9) * model.pairs[0].bound_per_weight;
  const double free = sum_of(model.support.size(), [&](std::size_t s) {
    return std::abs(model.coefficients[s]) < bound * weights[model.support[s]] ? 1.0 : 0.0;
  });
  const auto rows = static_cast<double>(count);
  return static_cast<double>(model.support.size()) >= kSupportShare * rows &&
         free >= kFreeShare * rows;
}

}  // namespace

// The whole matrix is quicker than float32 rows and their check once about two thirds of the rows
// are support vectors, unless few are free, which makes the check cheap. Small problems and many
// problems need most of it anyway.
void prepare_for_job(TrainingKernel& kernel, const TrainingJob& job, const SolverOptions& options,
                     Workers& workers) {
  if (kernel.is_prepared()) return;
  const bool is_single = job.classes <= 2 && job.weightings.size() * job.path.size() == 1;
  const bool needs_trial = is_single && kernel.rows() > kMostHeldRows;
  kernel.prepare(has_time_for_all(kernel, options) &&
                     (needs_trial ? needs_most_values(kernel, job, options, workers)
                                  : kernel.rows() <= kRowsOfSmallMatrix),
                 workers);
}

std::size_t prepare_for_many(TrainingKernel& kernel, const SolverOptions& options,
                             Workers& workers) {
  const bool has_time = has_time_for_all(kernel, options);
  kernel.prepare(has_time && kernel.rows() <= kRowsOfSmallMatrix, workers);
  return has_time ? kernel.tabulate(options.cache_bytes, workers) : 0;
}

}  // namespace widemargin
