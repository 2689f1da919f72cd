#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/buffer.hpp"
#include "base/workers.hpp"

namespace widemargin {

// An upper triangular R with RᵀR = H, followed in each row by columns that hold R⁻ᵀ times some
// right-hand sides. They are factored and rotated along with it, so they never need solving for.
class Cholesky {
 public:
  // Fill in H's upper triangle and the sides through row() and side(), then decompose.
  Cholesky(std::size_t size, std::size_t sides);

  double* row(std::size_t i) const { return storage_.data() + i * stride_; }
  double& side(std::size_t i, std::size_t which) const { return row(i)[size_ + which]; }

  // First multiplies the diagonal by 1 + ridge. A pivot that is still not positive, as with an
  // indefinite kernel, gets a huge value instead, which holds its variable still.
  void decompose(double ridge, Workers& workers);

  // H⁻¹ times one of the sides.
  std::vector<double> solve(std::size_t which) const;

  // Makes this the factor of H without one variable, in O(size²). The others keep their numbers,
  // and it has zeros in the sides and in solutions.
  void remove(std::size_t gone);

 private:
  // Takes rows [first, i) from row i, which has lost all those before, and divides by its pivot.
  void finish_row(std::size_t i, std::size_t first, double smallest_pivot) const;
  // Takes rows [first, middle) from rows [middle, last).
  void eliminate(std::size_t first, std::size_t middle, std::size_t last, Workers& workers);

  std::size_t size_;
  std::size_t sides_;
  std::size_t stride_;
  std::vector<std::uint8_t> is_removed_;
  Buffer<double> storage_;
};

}  // namespace widemargin
