#pragma once

#include <vector>

#include "base/matrix.hpp"
#include "base/workers.hpp"
#include "simd/dispatch.hpp"
#include "svm/machine.hpp"
#include "svm/pairs.hpp"

namespace widemargin {

// Decision values, rows × pairs, from dense kernel values in which support vector s has column
// columns[s]. The model's own vectors and kernel are not used.
inline void decide_from_values(const ModelView& model, const Matrix& values, Indices columns,
                               double* decisions, Workers& workers) {
  const std::size_t pairs = pair_count(model.classes);
  const std::size_t outputs = coefficient_rows(model.classes);
  const std::size_t count = columns.size();
  const double each = static_cast<double>(count) * (1 + 0.1 * static_cast<double>(outputs));
  workers.for_ranges(values.height, 1, each, [&](std::size_t begin, std::size_t end) {
    std::vector<double> picked(count);
    for (std::size_t i = begin; i < end; ++i) {
      values.visit_row(i, [&](auto row) {
        for (std::size_t s = 0; s < count; ++s) picked[s] = row.values[columns[s]];
      });
      double* const sums = decisions + i * pairs;
      std::ranges::copy(model.intercepts, sums);
      for (std::size_t owner = 0, first = 0; first < count; first += model.support_sizes[owner++]) {
        for (std::size_t o = 0; o < outputs; ++o) {
          sums[pair_served(owner, o, model.classes)] += simd::dot(
              &picked[first], &model.coefficients[o * count + first], model.support_sizes[owner]);
        }
      }
    }
  });
}

}  // namespace widemargin
