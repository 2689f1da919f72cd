#pragma once

#include <cstddef>
#include <vector>

#include "base/matrix.hpp"
#include "base/workers.hpp"
#include "kernel/kernel.hpp"
#include "simd/loops.hpp"

namespace widemargin {

// How a data set's rows are presented to the vector loops, and how accurate that makes the kernel
// values. It follows the values, not the container: arrays that are mostly zero, or for a distance
// mostly one value in each column, are encoded as sparse rows, and well-filled CSR matrices as
// dense ones.
class Encoding {
 public:
  enum class Role : std::uint8_t {
    rows,
    zero_sum_rows,    // their coefficients sum to zero, so a linear kernel may be shifted
    support_vectors,  // which may meet one row at a time
    weights,          // of a linear model: denser than the rows that they will meet
  };
  Encoding(const Matrix& data, const Kernel& kernel, Role role, Workers& workers);

  const Kernel& kernel() const { return kernel_; }
  std::size_t width() const { return width_; }
  bool is_sparse() const { return sparse_; }
  // The share of a row's stored columns that another row has too.
  double common_share() const { return common_share_; }
  // Below this share, it pays to visit only the columns that match.
  static constexpr double kSlightShare = 0.04;
  // Whether full panels should do so.
  bool is_scattered() const { return scattered_; }
  // Whether the rows are sparse, not scattered, and hold nothing but zeros and ones.
  bool is_binary() const { return binary_; }
  bool uses_l1_norm() const { return kernel_.type == KernelType::laplacian; }

  // A row is encoded as (x − centre) · multiplier. An empty centre is the origin.
  template <class T>
  std::span<const double> centre() const;
  template <class T>
  double multiplier() const;
  template <class T>
  simd::Formula<T> formula() const;

  // The float64 norm beyond which a row is one of the FarRows.
  double far_norm() const;

  // A number s(x) with |K(x, y)| ≤ s(x) s(y), from the norm of x encoded in T.
  template <class T>
  double size(double norm) const;

  // A bound e(x) with |computed K(x, y) − K(x, y)| ≤ e(x) s(y) for every y. docs/algorithm.md
  // derives it. `entries` is the number of values that x stores.
  template <class T>
  double error(double norm, std::size_t entries) const;

  // For a distance kernel in float32, a bound on the error of any weighted mean of x's values,
  // given the same mean as computed. It is the sharper one when most values are small. Each value
  // also takes a relative error of `sum_error`.
  double error_of_mean(double norm, std::size_t entries, double mean, double sum_error) const;

  // The usual error of a kernel value relative to s(x) s(y), in roundings.
  template <class T>
  double typical_roundings() const;

  // Whether float32 gives useful values for rows whose encoded norms go up to this.
  bool suits_float32(double largest_norm) const;

  // Rough times on one core: they size parallel ranges and choose algorithms, never results.
  template <class T>
  double nanoseconds_per_value() const;
  double entries_per_row() const { return entries_per_row_; }

 private:
  template <class T>
  double scaled_norm(double norm) const;
  double relative_error(double norm, std::size_t entries, double exponent) const;
  double product_roundings(std::size_t entries) const;

  Kernel kernel_;
  std::size_t width_;
  bool sparse_ = false;
  bool scattered_ = false;
  bool binary_ = false;
  double common_share_ = 1;
  bool by_norms_ = false;  // distances come from norms and a product, not from differences
  double entries_per_row_ = 0;
  double float32_gamma_ = 0;  // what float32 rows have not absorbed
  bool centres_float64_ = false;
  double typical_norm_ = 0;  // γ times the mean norm of the encoded rows
  double float64_norm_ = 0;  // the same as float64 encodes them
  std::vector<double> centre_;
};

}  // namespace widemargin
