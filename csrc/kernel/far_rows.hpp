#pragma once

#include <cstddef>
#include <vector>

#include "base/index.hpp"
#include "base/matrix.hpp"
#include "simd/loops.hpp"

namespace widemargin {

// A panel's rows that lie far from the centre, as those with a code like 999999999 for "missing"
// do. Between two such rows ‖x‖² + ‖y‖² − 2x·y cancels, so their kernel values are taken from
// differences.
class FarRows {
 public:
  // Keeps the rows whose norms exceed `far_norm`.
  void assign(const simd::Rows<double>& rows, double far_norm);

  bool is_empty() const { return rows_.empty(); }
  // Whether some values of row r need mending.
  bool concern(const simd::Rows<double>& rows, std::size_t r) const;
  // Replaces them among its values for all the panel's lanes.
  void mend(const simd::Formula<double>& formula, const simd::Rows<double>& rows, std::size_t r,
            double* values) const;

 private:
  struct Row {
    std::size_t lane;
    double norm;
    std::vector<double> values;
    std::vector<Index> columns;  // empty when dense
  };

  double far_norm_ = kInfinity;
  std::vector<Row> rows_;
};

}  // namespace widemargin
