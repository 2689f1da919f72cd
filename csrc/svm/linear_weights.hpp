#pragma once

#include <cstdint>
#include <vector>

#include "base/workers.hpp"
#include "svm/machine.hpp"

namespace widemargin {

struct SparseRows {
  std::vector<double> values;
  std::vector<Index> columns;
  std::vector<std::int64_t> offsets{0};
};

// Each pair's Σ coefficient · (vector − origin). An empty origin is zero; sparse vectors have none.
SparseRows linear_weights(const ModelView& model, std::span<const double> origin, Workers& workers);

}  // namespace widemargin
