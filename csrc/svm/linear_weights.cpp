#include "svm/linear_weights.hpp"

#include <numeric>

#include "kernel/linear_rows.hpp"
#include "svm/pairs.hpp"

namespace widemargin {

SparseRows linear_weights(const ModelView& model, std::span<const double> origin,
                          Workers& workers) {
  const LinearRows rows(model.vectors, origin);
  const std::size_t count = model.vectors.height;
  std::vector<std::size_t> starts(model.support_sizes.size() + 1);
  std::partial_sum(model.support_sizes.begin(), model.support_sizes.end(), starts.begin() + 1);
  SparseRows result;
  const auto add_pair = [&](std::size_t first, std::size_t second) {
    std::vector<Index> vectors;
    std::vector<double> coefficients;
    for (const auto& [own, other] : {std::pair(first, second), std::pair(second, first)}) {
      for (std::size_t s = starts[own]; s < starts[own + 1]; ++s) {
        vectors.push_back(static_cast<Index>(s));
        coefficients.push_back(model.coefficients[coefficient_row(own, other) * count + s]);
      }
      if (first == second) break;
    }
    const std::vector<double> weights = rows.combine(vectors, coefficients, workers);
    for (std::size_t k = 0; k < weights.size(); ++k) {
      if (weights[k] == 0) continue;
      result.values.push_back(weights[k]);
      result.columns.push_back(static_cast<Index>(k));
    }
    result.offsets.push_back(std::ssize(result.values));
  };
  if (model.classes < 2) add_pair(0, 0);
  for (std::size_t first = 0; first < model.classes; ++first) {
    for (std::size_t second = first + 1; second < model.classes; ++second) add_pair(first, second);
  }
  return result;
}

}  // namespace widemargin
