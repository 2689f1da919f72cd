#pragma once

#include <cstddef>
#include <cstdint>

#include "base/index.hpp"

namespace widemargin {

// One row's stored values. `columns` is null when the row is dense.
template <class T>
struct RowView {
  const T* values;
  const Index* columns;
  std::size_t size;

  std::size_t column(std::size_t k) const { return columns ? columns[k] : k; }
};

// A read-only view of the caller's data: row-major or CSR, float32 or float64.
struct Matrix {
  const void* values = nullptr;
  bool is_float32 = false;
  const Index* columns = nullptr;
  const std::int64_t* offsets = nullptr;  // null when dense
  std::size_t height = 0;
  std::size_t width = 0;

  bool is_sparse() const { return offsets != nullptr; }
  std::size_t stored() const { return is_sparse() ? offsets[height] : height * width; }
  double stored_per_row() const {
    return height ? static_cast<double>(stored()) / static_cast<double>(height) : 0;
  }

  template <class T>
  RowView<T> row(std::size_t i) const {
    const T* typed = static_cast<const T*>(values);
    if (!is_sparse()) return {typed + i * width, nullptr, width};
    return {typed + offsets[i], columns + offsets[i],
            static_cast<std::size_t>(offsets[i + 1] - offsets[i])};
  }

  // Calls `visitor` with row i as a RowView of the stored type.
  template <class Visitor>
  auto visit_row(std::size_t i, Visitor&& visitor) const {
    return is_float32 ? visitor(row<float>(i)) : visitor(row<double>(i));
  }
};

}  // namespace widemargin
