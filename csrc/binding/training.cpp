#include "svm/training.hpp"
#include "svm/whole_matrix.hpp"

#include <pybind11/stl.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "binding/arrays.hpp"
#include "binding/held_kernel.hpp"
#include "svm/calibration.hpp"
#include "svm/pairs.hpp"

namespace widemargin::binding {
namespace {

using namespace pybind11::literals;

std::unique_ptr<HeldKernel> kernel_of_rows(const py::object& rows, const Kernel& kernel,
                                           bool zero_sum, int threads) {
  auto held = std::make_unique<HeldKernel>();
  const Matrix& data = held->data.emplace(rows).view();
  without_gil(threads, [&](Workers& workers) {
    held->kernel = std::make_unique<TrainingKernel>(data, kernel, zero_sum, workers);
  });
  return held;
}

std::unique_ptr<HeldKernel> kernel_of_table(const py::array& table) {
  auto held = std::make_unique<HeldKernel>();
  const Matrix& data = held->data.emplace(table).view();
  require(data.height == data.width, "a precomputed kernel must be square");
  held->kernel = std::make_unique<TrainingKernel>(data);
  return held;
}

std::unique_ptr<HeldKernel> kernel_of_callback(const py::function& function,
                                               const Array<double>& diagonal,
                                               std::size_t cache_bytes) {
  auto held = std::make_unique<HeldKernel>();
  held->kernel = std::make_unique<TrainingKernel>(
      [function](Indices rows, Indices columns, double* const* out) {
        const py::gil_scoped_acquire acquire;
        const auto copy = [](Indices indices) {
          return Array<Index>(std::ssize(indices), indices.data());
        };
        const Array<double> block(function(copy(rows), copy(columns)));
        require(span_of(block).size() == rows.size() * columns.size(),
                "the kernel returned the wrong number of values");
        for (std::size_t r = 0; r < rows.size(); ++r) {
          std::copy_n(block.data() + r * columns.size(), columns.size(), out[r]);
        }
      },
      span_of(diagonal), cache_bytes);
  return held;
}

struct Settings {
  double tol;
  bool shrinking;
  std::int64_t max_iter;
  double max_time;
  std::size_t cache_bytes;
  int threads;
};

SolverOptions solver_options(const Settings& settings) {
  constexpr double kForever = 1e9;  // seconds
  require(settings.tol > 0, "tol must be positive");
  SolverOptions options{settings.tol, settings.shrinking};
  options.cache_bytes = settings.cache_bytes;
  if (settings.max_iter >= 0) options.max_steps = settings.max_iter;
  if (settings.max_time < kForever) {
    options.deadline =
        std::chrono::steady_clock::now() +
        std::chrono::nanoseconds(std::llround(std::max(0.0, settings.max_time) * 1e9));
  }
  return options;
}

void check(const TrainingJob& job, std::size_t n) {
  const auto all = [](const auto& range, auto test) { return std::ranges::all_of(range, test); };
  const auto finite = [](double x) { return std::isfinite(x); };
  require(n > 0 && job.y.size() == n && all(job.y, finite),
          "y needs one finite value for each row");
  require(job.classes != 1 && job.classes <= kMostClasses, "the number of classes is out of range");
  require(job.classes == 0 ||
              all(job.y, [&](double y) { return y >= 0 && y < static_cast<double>(job.classes); }),
          "class numbers are out of range");
  require(!job.weightings.empty() && !job.path.empty(), "there is nothing to train");
  for (const auto weights : job.weightings) {
    require(weights.size() == n &&
                all(weights, [](double w) { return w >= 0 && std::isfinite(w); }) &&
                std::ranges::max(weights) > 0,
            "weights must be finite and not negative, one for each row, and not all zero");
  }
  for (const Formulation& f : job.path) {
    const bool classifies = f.kind == Kind::c_svc || f.kind == Kind::nu_svc;
    require(f.kind == job.path.front().kind && classifies == (job.classes > 0) && f.C > 0 &&
                (f.kind == Kind::c_svc || std::isfinite(f.C)) && f.nu > 0 && f.nu <= 1 &&
                f.epsilon >= 0,
            "the formulation is invalid");
  }
  require(job.guess.empty() ||
              (job.guess.size() == coefficient_rows(job.classes) * n && all(job.guess, finite)),
          "the starting coefficients do not match the rows");
  require(job.folds.empty() ||
              (job.folds.size() == n && job.classes > 0 && are_below(job.folds, n + 16)),
          "folds need a classifier, and a fold number for each row");
}

template <class Item, class Field>
auto array_of(const std::vector<Item>& items, Field field) {
  std::vector<std::decay_t<std::invoke_result_t<Field, const Item&>>> values(items.size());
  std::ranges::transform(items, values.begin(), field);
  return to_array(std::move(values));
}

py::dict to_dict(TrainedModel model, std::size_t classes, std::size_t n) {
  const std::size_t height = coefficient_rows(classes);
  const std::size_t width = model.support.size();
  py::dict result("support"_a = to_array(std::move(model.support)),
                  "support_sizes"_a = to_array(std::move(model.support_sizes)),
                  "coefficients"_a = to_array(std::move(model.coefficients), {height, width}),
                  "intercepts"_a = array_of(model.pairs, &Fit::intercept),
                  "gaps"_a = array_of(model.pairs, &Fit::gap),
                  "objectives"_a = array_of(model.pairs, &Fit::objective),
                  "squared_norms"_a = array_of(model.pairs, &Fit::squared_norm),
                  "steps"_a = array_of(model.pairs, &Fit::steps),
                  "stops"_a = array_of(
                      model.pairs, [](const Fit& f) { return static_cast<std::uint8_t>(f.stop); }),
                  "held_out"_a = py::none());
  if (!model.held_out.empty())
    result["held_out"] = to_array(std::move(model.held_out), {height, n});
  return result;
}

py::list train_models(HeldKernel& held, const Array<double>& y, std::size_t classes,
                      const std::vector<Array<double>>& weightings, std::vector<Formulation> path,
                      const Settings& settings,
                      const std::optional<std::pair<Array<double>, double>>& guess,
                      const std::optional<Array<Index>>& folds,
                      const std::optional<py::function>& progress) {
  TrainingKernel& kernel = *held.kernel;
  std::atomic<std::size_t> finished = 0;
  std::atomic<double> gap = kInfinity;
  TrainingJob job{
      .y = span_of(y), .classes = classes, .path = std::move(path), .finished_pairs = &finished};
  for (const Array<double>& weights : weightings) job.weightings.push_back(span_of(weights));
  if (guess) std::tie(job.guess, job.guess_C) = std::pair(span_of(guess->first), guess->second);
  if (folds) job.folds = span_of(*folds);
  check(job, kernel.rows());
  SolverOptions options = solver_options(settings);
  if (progress) options.current_gap = &gap;
  const auto report = [&] {
    if (progress) (*progress)(finished.load(), weightings.size() * pair_count(classes), gap.load());
  };

  std::vector<TrainedModel> models = without_gil(
      held.usable_threads(settings.threads),
      [&](Workers& workers) {
        prepare_for_job(kernel, job, options, workers);
        return train(kernel, job, options, workers);
      },
      report);
  report();
  py::list results;
  for (TrainedModel& model : models)
    results.append(to_dict(std::move(model), classes, kernel.rows()));
  return results;
}

py::tuple sigmoids_of(const Array<double>& values, const Array<Index>& labels,
                      const Array<double>& weights, const Array<double>& doubts, int threads) {
  const HeldOut held_out{span_of(values), span_of(labels), span_of(weights), span_of(doubts)};
  const std::size_t n = held_out.labels.size();
  const std::size_t classes = held_out.doubts.size();
  require(classes >= 2 && classes <= kMostClasses && are_below(held_out.labels, classes),
          "class numbers are out of range");
  require(held_out.weights.size() == n && held_out.values.size() == coefficient_rows(classes) * n,
          "the held-out values and weights do not match the rows");
  const std::vector<Sigmoid> sigmoids =
      without_gil(threads, [&](Workers& workers) { return fit_sigmoids(held_out, workers); });
  return py::make_tuple(array_of(sigmoids, &Sigmoid::a), array_of(sigmoids, &Sigmoid::b));
}

}  // namespace

void bind_training(py::module_& module) {
  py::enum_<Kind>(module, "Kind")
      .value("c_svc", Kind::c_svc)
      .value("nu_svc", Kind::nu_svc)
      .value("one_class", Kind::one_class)
      .value("epsilon_svr", Kind::epsilon_svr)
      .value("nu_svr", Kind::nu_svr);
  py::class_<Formulation>(module, "Formulation")
      .def(py::init<Kind, double, double, double>(), "kind"_a, "C"_a, "nu"_a, "epsilon"_a);
  py::class_<Settings>(module, "Settings")
      .def(py::init<double, bool, std::int64_t, double, std::size_t, int>(), "tol"_a, "shrinking"_a,
           "max_iter"_a, "max_time"_a, "cache_bytes"_a, "threads"_a);
  py::class_<HeldKernel>(module, "TrainingKernel")
      .def_static("of_rows", kernel_of_rows, "rows"_a, "kernel"_a, "zero_sum"_a, "threads"_a)
      .def_property_readonly("is_prepared",
                             [](const HeldKernel& held) { return held.kernel->is_prepared(); })
      .def_static("of_table", kernel_of_table, "table"_a)
      .def_static("of_callback", kernel_of_callback, "function"_a, "diagonal"_a, "cache_bytes"_a)
      .def(
          "prepare_for_many",
          [](HeldKernel& held, const Settings& settings) {
            const SolverOptions options = solver_options(settings);
            return without_gil(held.usable_threads(settings.threads), [&](Workers& workers) {
              return prepare_for_many(*held.kernel, options, workers);
            });
          },
          "settings"_a);
  module.def("train", train_models, "kernel"_a, "y"_a, "classes"_a, "weightings"_a, "path"_a,
             "settings"_a, "guess"_a, "folds"_a, "progress"_a);
  module.def("fit_sigmoids", sigmoids_of, "held_out"_a, "labels"_a, "weights"_a, "doubts"_a,
             "threads"_a);
}

}  // namespace widemargin::binding
