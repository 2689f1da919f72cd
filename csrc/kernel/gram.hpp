#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "base/index.hpp"
#include "base/workers.hpp"
#include "simd/loops.hpp"

namespace widemargin {

template <class T>
std::vector<T*> row_starts(T* matrix, std::size_t rows, std::size_t stride) {
  std::vector<T*> starts(rows);
  for (std::size_t r = 0; r < rows; ++r) starts[r] = matrix + r * stride;
  return starts;
}

// A stride for rows of this length: whole vectors, and no power of two, so rows share no cache
// sets.
constexpr std::size_t padded_stride(std::size_t length) {
  return round_up(length, simd::kBlockStep) | simd::kBlockStep;
}

// A problem of up to this many rows may hold its whole matrix.
inline constexpr std::size_t kMostHeldRows = 512;

// For which problems reading a row again is quicker than computing it.
enum class Caching : std::uint8_t { never, middle_sizes, always };

// The kernel matrix K of the training rows, in precision T. It is asked for blocks, never for
// single values, and a value's bits do not depend on the block that it comes in. Several threads
// may ask at once, except of a cache or a callback.
template <class T>
class Gram {
 public:
  Gram() = default;
  virtual ~Gram() = default;
  Gram(const Gram&) = delete;
  Gram& operator=(const Gram&) = delete;

  // out[r][c] = K(rows[r], columns[c])
  virtual void block(Indices rows, Indices columns, T* const* out, Workers& workers) = 0;

  // out[r · stride + c] = K(rows[r], rows[c]), writing on to a multiple of simd::kBlockStep
  // columns if it likes.
  virtual void square(Indices rows, T* out, std::size_t stride, Workers& workers) {
    block(rows, rows, row_starts(out, rows.size(), stride).data(), workers);
  }

  // Where that square already lies, with the padded stride, if it does.
  virtual const T* held_square(Indices /*rows*/) const { return nullptr; }

  // sums[t] += Σ weights[s] · K(sources[s], targets[t])
  virtual void add_sums(Indices sources, std::span<const double> weights, Indices targets,
                        double* sums, Workers& workers) = 0;

  virtual Gram& uncached() { return *this; }

  // A forecast that so many more rows will be sources. It affects only the time.
  virtual void expect_new_sources(double /*count*/, Workers& /*workers*/) {}

  struct Traits {
    std::size_t rows = 0;
    // |K(i, j)| ≤ size[i] · size[j], and a computed value is off by at most error[i] · size[j].
    std::vector<double> size;
    std::vector<double> error;
    // add_sums is off by at most this much more, per unit of weight and of both sizes.
    double sum_error = 0;
    // The usual error of a value, per unit of both sizes, each taken as at most largest_magnitude.
    double typical_error = kRoundoff<T>;
    double largest_magnitude = kInfinity;
    double nanoseconds_per_value = 1;
    Caching caching = Caching::never;
    // To the last bit. Given kernels may be off by their rounding, and steps that were chosen on a
    // mirrored half would not agree with the scores.
    bool is_symmetric = false;
    // Sums for more targets than this take about as long as sums for every row.
    std::size_t most_cheap_targets = std::numeric_limits<std::size_t>::max();

    // For a symmetric matrix of so many rows.
    double nanoseconds_for_all(std::size_t count) const {
      return nanoseconds_per_value * static_cast<double>(count * count) / 2;
    }
    // In the middle range the rows are too many to hold whole, and few enough to be read quickly.
    bool worth_caching(std::size_t problem_rows) const {
      return caching == Caching::always || (caching == Caching::middle_sizes &&
                                            problem_rows > kMostHeldRows && problem_rows <= 6000);
    }
  };
  virtual const Traits& traits() const = 0;
};

}  // namespace widemargin
