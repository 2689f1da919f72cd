#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/buffer.hpp"
#include "kernel/linear_rows.hpp"
#include "solver/problem.hpp"

namespace widemargin {

// The upper triangle of Σ (high − low) x xᵀ over a changing set of variables, the band. Each x is a
// variable's row followed by its group's indicator.
class BandMatrix {
 public:
  BandMatrix(const Problem& problem, const LinearRows& rows);

  std::size_t size() const { return band_size_; }
  bool contains(std::size_t v) const { return in_band_[v] != 0; }
  // Moves a variable into or out of the band. The matrix follows at the next refresh.
  void toggle(std::size_t v);
  void refresh(Workers& workers);

  const double* row(std::size_t i) const { return &matrix_[i * stride_]; }

 private:
  double weight_change(Index v) const;
  void add_one(Index v);
  void add_in_tiles(Indices variables, Workers& workers);

  const Problem& problem_;
  const LinearRows& rows_;
  std::size_t side_;
  std::size_t stride_;
  std::vector<double> matrix_;
  std::vector<std::uint8_t> in_band_;
  std::vector<std::uint8_t> in_matrix_;
  std::size_t band_size_ = 0;
  std::vector<Index> toggled_;
  Buffer<double> factors_;
};

}  // namespace widemargin
