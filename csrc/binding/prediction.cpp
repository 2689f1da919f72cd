#include <pybind11/stl.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "binding/arrays.hpp"
#include "svm/given_values.hpp"
#include "svm/linear_weights.hpp"
#include "svm/machine.hpp"
#include "svm/pairs.hpp"

namespace widemargin::binding {
namespace {

using namespace pybind11::literals;

void require_consistent(const ModelView& model, std::size_t vectors, std::size_t models = 1) {
  require(model.coefficients.size() == models * coefficient_rows(model.classes) * vectors &&
              model.support_sizes.size() == std::max<std::size_t>(model.classes, 1) &&
              std::ranges::min(model.support_sizes) >= 0 &&
              std::accumulate(model.support_sizes.begin(), model.support_sizes.end(),
                              std::size_t{0}) == vectors,
          "the model's coefficients, support vectors and their counts do not agree");
}

void require_intercepts(const ModelView& model, std::size_t models = 1) {
  require(model.classes <= kMostClasses &&
              model.intercepts.size() == models * pair_count(model.classes),
          "the model needs one intercept for each pair of classes");
}

class HeldMachine {
 public:
  HeldMachine(const py::object& vectors, const Kernel& kernel, std::size_t classes,
              const Array<Index>& support_sizes, std::optional<Array<double>> coefficients,
              Array<double> intercepts)
      : vectors_(vectors),
        support_sizes_(span_of(support_sizes).begin(), span_of(support_sizes).end()),
        coefficients_(std::move(coefficients)),
        intercepts_(std::move(intercepts)),
        machine_(checked_view(kernel, classes)) {}

  Array<double> decide(const py::object& rows, int threads) {
    const HeldMatrix data = hold(rows);
    Array<double> decisions({data.view().height, machine_.model().intercepts.size()});
    double* const out = decisions.mutable_data();
    without_gil(threads, [&](Workers& workers) { machine_.decide(data.view(), out, workers); });
    return decisions;
  }

  Array<Index> classify(const py::object& rows, int threads) {
    const HeldMatrix data = hold(rows);
    require(machine_.model().intercepts.size() == pair_count(machine_.model().classes),
            "several models have no one label");
    Array<Index> labels(static_cast<py::ssize_t>(data.view().height));
    Index* const out = labels.mutable_data();
    without_gil(threads, [&](Workers& workers) { machine_.classify(data.view(), out, workers); });
    return labels;
  }

  // For the tests: float32 decision values and their error bounds, or NaN where none were needed.
  py::tuple estimate(const py::object& rows) {
    const HeldMatrix data = hold(rows);
    const std::vector<std::size_t> shape{data.view().height, machine_.model().intercepts.size()};
    std::vector<double> values(shape[0] * shape[1], NAN);
    std::vector<double> bounds = values;
    std::vector<Index> labels(shape[0]);
    Workers workers(1);
    machine_.estimate(data.view(), labels.data(), workers,
                      [&](Index row, auto decisions, auto errors) {
                        std::ranges::copy(decisions, &values[row * shape[1]]);
                        std::ranges::copy(errors, &bounds[row * shape[1]]);
                      });
    return py::make_tuple(to_array(std::move(values), shape), to_array(std::move(bounds), shape));
  }

 private:
  ModelView checked_view(const Kernel& kernel, std::size_t classes) const {
    ModelView model{vectors_.view(), kernel, classes, support_sizes_, {}, span_of(intercepts_)};
    const std::size_t count = model.vectors.height;
    const std::size_t models =
        classes == 0 && coefficients_ ? std::max<std::size_t>(1, model.outputs()) : 1;
    require_intercepts(model, models);
    if (!coefficients_) {
      require(count == pair_count(classes), "the model needs one weight vector for each pair");
      return model;
    }
    model.coefficients = span_of(*coefficients_);
    require_consistent(model, count, models);
    return model;
  }

  HeldMatrix hold(const py::object& rows) const {
    HeldMatrix data(rows);
    require(data.view().width == vectors_.view().width, "the rows do not have the model's width");
    return data;
  }

  HeldMatrix vectors_;
  std::vector<Index> support_sizes_;
  std::optional<Array<double>> coefficients_;
  Array<double> intercepts_;
  Machine machine_;
};

Array<double> decide_from_table(const py::array& table, const Array<Index>& columns,
                                std::size_t classes, const Array<Index>& support_sizes,
                                const Array<double>& coefficients, const Array<double>& intercepts,
                                int threads) {
  const HeldMatrix values(table);
  const ModelView model{
      {}, {}, classes, span_of(support_sizes), span_of(coefficients), span_of(intercepts)};
  require_intercepts(model);
  require_consistent(model, span_of(columns).size());
  require(are_below(span_of(columns), values.view().width), "a support vector has no column");
  Array<double> decisions({values.view().height, pair_count(classes)});
  double* const out = decisions.mutable_data();
  without_gil(threads, [&](Workers& workers) {
    decide_from_values(model, values.view(), span_of(columns), out, workers);
  });
  return decisions;
}

py::tuple weights_of(const py::object& vectors, const Array<double>& origin, std::size_t classes,
                     const Array<Index>& support_sizes, const Array<double>& coefficients) {
  const HeldMatrix held(vectors);
  const ModelView model{held.view(), {}, classes, span_of(support_sizes), span_of(coefficients)};
  require_consistent(model, model.vectors.height);
  require(origin.size() == 0 || span_of(origin).size() == model.vectors.width,
          "the origin does not have the vectors' width");
  SparseRows rows = without_gil(
      1, [&](Workers& workers) { return linear_weights(model, span_of(origin), workers); });
  return py::make_tuple(to_array(std::move(rows.values)), to_array(std::move(rows.columns)),
                        to_array(std::move(rows.offsets)));
}

// Calls use(row, decisions of that row) after checking that there is one for each pair.
template <class Use>
void for_each_row(const Array<double>& decisions, std::size_t classes, Use&& use) {
  const std::size_t pairs = pair_count(classes);
  require(
      classes <= kMostClasses && decisions.ndim() == 2 && std::cmp_equal(decisions.shape(1), pairs),
      "there must be one decision value for each pair of classes");
  for (py::ssize_t i = 0; i < decisions.shape(0); ++i) use(decisions.data() + i * pairs);
}

Array<Index> elect_classes(const Array<double>& decisions, std::size_t classes) {
  std::vector<Index> labels;
  std::vector<int> votes;
  for_each_row(decisions, classes, [&](const double* row) {
    votes.resize(classes);
    labels.push_back(elect(row, votes));
  });
  return to_array(std::move(labels));
}

Array<double> score_classes(const Array<double>& decisions, std::size_t classes) {
  require(classes > 2, "scores need more than two classes");
  std::vector<double> scores;
  for_each_row(decisions, classes, [&](const double* row) {
    scores.resize(scores.size() + classes);
    rank_classes(row, std::span(scores).last(classes));
  });
  const std::size_t rows = scores.size() / classes;
  return to_array(std::move(scores), {rows, classes});
}

}  // namespace

void bind_prediction(py::module_& module) {
  py::class_<HeldMachine>(module, "Machine")
      .def(py::init<const py::object&, const Kernel&, std::size_t, const Array<Index>&,
                    std::optional<Array<double>>, Array<double>>(),
           "vectors"_a, "kernel"_a, "classes"_a, "support_sizes"_a, "coefficients"_a,
           "intercepts"_a)
      .def("decide", &HeldMachine::decide, "rows"_a, "threads"_a)
      .def("classify", &HeldMachine::classify, "rows"_a, "threads"_a)
      .def("estimate", &HeldMachine::estimate, "rows"_a);
  module.def("decide_from_table", decide_from_table, "table"_a, "columns"_a, "classes"_a,
             "support_sizes"_a, "coefficients"_a, "intercepts"_a, "threads"_a);
  module.def("linear_weights", weights_of, "vectors"_a, "origin"_a, "classes"_a, "support_sizes"_a,
             "coefficients"_a);
  module.def("elect_classes", elect_classes, "decisions"_a, "classes"_a);
  module.def("score_classes", score_classes, "decisions"_a, "classes"_a);
}

}  // namespace widemargin::binding
