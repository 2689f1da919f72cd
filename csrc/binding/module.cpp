#include <pybind11/stl.h>

#include <atomic>
#include <cmath>

#include "binding/arrays.hpp"
#include "kernel/kernel.hpp"
#include "kernel/summary.hpp"
#include "simd/dispatch.hpp"

// threadpoolctl recognises a library by its exported symbols. This one holds the thread limit that
// it has set, or 0; core/runtime.py reads and writes it.
extern "C" {
__attribute__((visibility("default"))) int widemargin_thread_limit = 0;
}

namespace widemargin::binding {
namespace {

using namespace pybind11::literals;

void bind_kernel(py::module_& module) {
  py::enum_<KernelType>(module, "KernelType")
      .value("linear", KernelType::linear)
      .value("poly", KernelType::poly)
      .value("rbf", KernelType::rbf)
      .value("laplacian", KernelType::laplacian)
      .value("sigmoid", KernelType::sigmoid);
  py::class_<Kernel>(module, "Kernel")
      .def(py::init([](KernelType type, double gamma, int degree, double coef0) {
             require(gamma >= 0 && std::isfinite(gamma) && degree >= 0 && std::isfinite(coef0),
                     "gamma and degree must not be negative, and gamma and coef0 must be finite");
             return Kernel{type, gamma, degree, coef0};
           }),
           "type"_a, "gamma"_a, "degree"_a, "coef0"_a);
}

void bind_summaries(py::module_& module) {
  module.def(
      "check_rows", [](const py::object& rows) { const HeldMatrix checked(rows); }, "rows"_a);
  module.def(
      "all_finite",
      [](const py::object& rows, int threads) {
        const HeldMatrix data(rows);
        return without_gil(threads,
                           [&](Workers& workers) { return all_finite(data.view(), workers); });
      },
      "rows"_a, "threads"_a);
  module.def(
      "weighted_variance",
      [](const py::object& rows, const Array<double>& weights, int threads) {
        const HeldMatrix data(rows);
        require(span_of(weights).size() == data.view().height, "each row needs a weight");
        return without_gil(threads, [&](Workers& workers) {
          return weighted_variance(data.view(), span_of(weights), workers);
        });
      },
      "rows"_a, "weights"_a, "threads"_a);
  module.def(
      "asymmetry",
      [](const py::array& table, int threads) {
        const HeldMatrix data(table);
        require(data.view().height == data.view().width, "the matrix must be square");
        return without_gil(threads,
                           [&](Workers& workers) { return asymmetry(data.view(), workers); });
      },
      "table"_a, "threads"_a);
}

void bind_runtime(py::module_& module) {
  module.def("simd_level", [] { return simd::loops().name; });
  module.def("simd_levels", [] {
    std::vector<std::string> names;
    for (const simd::Loops* loops : simd::supported_loops()) names.emplace_back(loops->name);
    return names;
  });
  module.def("thread_limit", [] { return widemargin_thread_limit; });
  module.def("set_thread_limit", [](int limit) { widemargin_thread_limit = limit; }, "limit"_a);
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  bind_kernel(module);
  bind_summaries(module);
  bind_runtime(module);
  bind_training(module);
  bind_prediction(module);
  bind_diagnostics(module);
}

}  // namespace widemargin::binding
