#include "kernel/far_rows.hpp"

#include <algorithm>
#include <cmath>

#include "kernel/points.hpp"

namespace widemargin {
namespace {

// Below this exponent from the norms, cancellation cannot have made a visible value vanish.
constexpr double kLargestTrustedExponent = 1e12;
constexpr double kVanished = 0x1p-400;
constexpr double kDeepestExponent = 500;  // as in the vector loops

RowView<double> row_of(const simd::Rows<double>& rows, std::size_t r) {
  return Matrix{rows.values, false, rows.columns, rows.offsets, 0, rows.width}.row<double>(
      row_number(rows, r));
}

// Σ |x − y| or Σ (x − y)², in the order of the columns.
double distance(RowView<double> x, RowView<double> y, bool l1) {
  double sum = 0;
  for (std::size_t i = 0, j = 0; i < x.size || j < y.size;) {
    const bool in_x = j == y.size || (i < x.size && x.column(i) <= y.column(j));
    const bool in_y = i == x.size || (j < y.size && y.column(j) <= x.column(i));
    const double difference = (in_x ? x.values[i++] : 0) - (in_y ? y.values[j++] : 0);
    sum += l1 ? std::abs(difference) : difference * difference;
  }
  return sum;
}

}  // namespace

void FarRows::assign(const simd::Rows<double>& rows, double far_norm) {
  far_norm_ = far_norm;
  rows_.clear();
  for (std::size_t lane = 0; lane < rows.count; ++lane) {
    if (!concern(rows, lane)) continue;
    const RowView<double> row = row_of(rows, lane);
    rows_.push_back(
        {lane, rows.norms[row_number(rows, lane)], {row.values, row.values + row.size}});
    if (rows.offsets) rows_.back().columns.assign(row.columns, row.columns + row.size);
  }
}

bool FarRows::concern(const simd::Rows<double>& rows, std::size_t r) const {
  return rows.norms[row_number(rows, r)] > far_norm_;
}

void FarRows::mend(const simd::Formula<double>& formula, const simd::Rows<double>& rows,
                   std::size_t r, double* values) const {
  const RowView<double> x = row_of(rows, r);
  const double norm = rows.norms[row_number(rows, r)];
  for (const Row& row : rows_) {
    if (values[row.lane] < kVanished && formula.scale * (norm + row.norm) < kLargestTrustedExponent)
      continue;
    const RowView<double> y{row.values.data(), rows.offsets ? row.columns.data() : nullptr,
                            row.values.size()};
    const double exponent =
        formula.scale * distance(x, y, formula.measure == simd::Measure::overlap);
    values[row.lane] = std::exp2(-std::min(exponent, kDeepestExponent));
  }
}

}  // namespace widemargin
