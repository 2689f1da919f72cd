#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/matrix.hpp"
#include "base/sum.hpp"
#include "base/workers.hpp"
#include "simd/dispatch.hpp"

namespace widemargin {

// The feature rows of a linear kernel, centred when dense, as operands of a weight vector.
class LinearRows {
 public:
  LinearRows(const Matrix& data, std::span<const double> centre) : data_(data), centre_(centre) {}

  std::size_t width() const { return data_.width; }
  bool is_sparse() const { return data_.is_sparse(); }
  double entries_per_row() const { return data_.stored_per_row(); }

  // Calls use(count, column(k), value(k)) with the row's entries.
  template <class Use>
  auto visit(Index i, Use&& use) const {
    const auto in_order = [](std::size_t k) { return k; };
    return data_.visit_row(i, [&](auto row) {
      const auto stored = [=](std::size_t k) { return double{row.values[k]}; };
      if (row.columns) {
        return use(row.size, [=](std::size_t k) -> std::size_t { return row.columns[k]; }, stored);
      }
      if (centre_.empty()) return use(row.size, in_order, stored);
      return use(row.size, in_order,
                 [=, centre = centre_.data()](std::size_t k) { return row.values[k] - centre[k]; });
    });
  }

  double dot(Index i, const double* w) const {
    if (is_long_and_dense()) {
      return data_.visit_row(i, [&]<class T>(RowView<T> row) {
        return simd::typed_loops<T>().row_dot(centred(row), w);
      });
    }
    return visit(i, [w](std::size_t count, auto column, auto value) {
      const auto term = [&](std::size_t k) { return value(k) * w[column(k)]; };
      if (count > kShortRow) return sum_of(count, term);
      double sum = 0;
      for (std::size_t k = 0; k < count; ++k) sum += term(k);
      return sum;
    });
  }

  void prefetch(Index i) const {
    data_.visit_row(i, [](auto row) {
      __builtin_prefetch(row.values);
      __builtin_prefetch(row.columns);
    });
  }

  // w += weight · row. Its rounding errors are added to `lost`, if that is given.
  void add_to(Index i, double weight, double* w, double* lost = nullptr) const {
    if (is_long_and_dense()) {
      data_.visit_row(i, [&]<class T>(RowView<T> row) {
        simd::typed_loops<T>().add_row(centred(row), weight, w, lost);
      });
      return;
    }
    visit(i, [=](std::size_t count, auto column, auto value) {
      for (std::size_t k = 0; k < count; ++k) {
        if (lost) {
          add_product_exactly(weight, value(k), w[column(k)], lost[column(k)]);
        } else {
          w[column(k)] += weight * value(k);
        }
      }
    });
  }

  // Σ weights[s] · row sources[s]. The classes' parts are far larger than their sum, so it is
  // compensated.
  std::vector<double> combine(Indices sources, std::span<const double> weights,
                              Workers& workers) const {
    std::vector<double> w(width());
    std::vector<double> lost(width());
    for (std::size_t s = 0; s < sources.size(); ++s) {
      if (s % 1024 == 0) workers.checkpoint();
      if (weights[s] != 0) add_to(sources[s], weights[s], w.data(), lost.data());
    }
    for (std::size_t k = 0; k < w.size(); ++k) w[k] += lost[k];
    return w;
  }

 private:
  // Up to this length, guessing where a loop ends costs more than its additions.
  static constexpr std::size_t kShortRow = 32;

  bool is_long_and_dense() const { return !is_sparse() && width() > kShortRow; }

  template <class T>
  simd::CentredRow<T> centred(RowView<T> row) const {
    return {row.values, centre_.empty() ? nullptr : centre_.data(), row.size};
  }

  Matrix data_;
  std::span<const double> centre_;
};

}  // namespace widemargin
