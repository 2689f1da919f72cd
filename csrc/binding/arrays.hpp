// NumPy arrays as checked views. Nothing past this folder validates shapes or indices.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "base/matrix.hpp"
#include "base/workers.hpp"

namespace widemargin::binding {

namespace py = pybind11;

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

inline void require(bool condition, const char* message) {
  if (!condition) throw py::value_error(message);
}

inline constexpr std::size_t kMostClasses = 1 << 15;  // so that pair numbers fit an Index

inline bool are_below(Indices indices, std::size_t end) {
  return std::ranges::all_of(indices, [end](Index i) { return i >= 0 && std::cmp_less(i, end); });
}

template <class T>
std::span<const T> span_of(const Array<T>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

// Hands a vector's storage to NumPy.
template <class T>
Array<T> to_array(std::vector<T> values, std::vector<std::size_t> shape = {}) {
  if (shape.empty()) shape = {values.size()};
  auto owned = std::make_unique<std::vector<T>>(std::move(values));
  const py::capsule owner(owned.get(), [](void* p) { delete static_cast<std::vector<T>*>(p); });
  return Array<T>(shape, owned.release()->data(), owner);
}

// A dense array, or an object with CSR attributes, kept alive with a view of it.
class HeldMatrix {
 public:
  explicit HeldMatrix(const py::object& source);
  const Matrix& view() const { return view_; }

 private:
  void hold_values(const py::object& values);

  py::array values_;
  Array<Index> columns_;
  Array<std::int64_t> offsets_;
  Matrix view_;
};

// Each thread keeps an index for every column of sparse rows. This is how many may, within the
// memory limit.
int affordable_threads(const Matrix& rows, int threads);

// Runs work(workers) without the GIL, taking it back now and then for signals and for `on_poll`.
template <class Work>
auto without_gil(int threads, Work&& work, const std::function<void()>& on_poll = {}) {
  const py::gil_scoped_release release;
  Workers workers(threads, [&on_poll] {
    const py::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (on_poll) on_poll();
  });
  return work(workers);
}

void bind_training(py::module_& module);
void bind_prediction(py::module_& module);
void bind_diagnostics(py::module_& module);

}  // namespace widemargin::binding
