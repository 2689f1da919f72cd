#include "solver/cholesky.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/index.hpp"
#include "simd/dispatch.hpp"

namespace widemargin {

using simd::kEliminationStep;
using simd::kLineDoubles;
using simd::kTileRows;

// The padding makes whole tiles, and each row an odd number of cache lines.
Cholesky::Cholesky(std::size_t size, std::size_t sides)
    : size_(size),
      sides_(sides),
      stride_(round_up(size + std::max(sides, kTileRows), kEliminationStep) | kLineDoubles),
      is_removed_(size) {
  const std::size_t values = round_up(size, kTileRows) * stride_;
  std::fill_n(storage_.reserve(values), values, 0.0);
}

void Cholesky::decompose(double ridge, Workers& workers) {
  std::vector<double> smallest(size_);
  for (std::size_t i = 0; i < size_; ++i) {
    smallest[i] = ridge * std::abs(row(i)[i]) / 16;
    row(i)[i] *= 1 + ridge;
  }
  // Row i loses R[k][i] times each finished row k above it. Whenever a run of 2ᵐ tiles is finished,
  // it is taken from the next 2ᵐ at once, so most of the work is in large matrix products.
  for (std::size_t tiles = 1, first = 0; first < size_; ++tiles, first += kTileRows) {
    const std::size_t next = first + kTileRows;
    for (std::size_t i = first; i < std::min(next, size_); ++i) finish_row(i, first, smallest[i]);
    const std::size_t run = kTileRows << std::countr_zero(tiles);
    if (next < size_) eliminate(next - run, next, std::min(next + run, size_), workers);
  }
}

void Cholesky::finish_row(std::size_t i, std::size_t first, double smallest_pivot) const {
  constexpr double kHuge = 1e200;
  std::array<const double*, kTileRows> above{};
  std::array<double, kTileRows> weights{};
  for (std::size_t k = first; k < i; ++k) {
    above[k - first] = row(k);
    weights[k - first] = -row(k)[i];
  }
  double* const values = row(i);
  const std::size_t width = size_ + sides_;
  simd::typed_loops<double>().combine_rows(
      {above.data(), weights.data(), i - first, nullptr, i, width}, values);
  // Whole tiles reach below the diagonal, where what they leave must not build up.
  std::fill(values + round_down(i, kEliminationStep), values + i, 0.0);
  if (!(values[i] > smallest_pivot)) values[i] = kHuge;
  const double scale = 1 / std::sqrt(values[i]);
  for (std::size_t c = i; c < width; ++c) values[c] *= scale;
}

void Cholesky::eliminate(std::size_t first, std::size_t middle, std::size_t last,
                         Workers& workers) {
  const std::size_t left = round_down(middle, kEliminationStep);
  const double each = static_cast<double>((middle - first) * (last - middle)) / 40;
  workers.for_ranges(
      round_up(size_ + sides_, kEliminationStep) - left, kEliminationStep, each,
      [&](std::size_t begin, std::size_t end) {
        simd::loops().eliminate({row(0), row(first), row(first), stride_, middle - first, middle,
                                 last, left + begin, left + end});
      });
}

// Back substitution, a tile of rows at a time. What is not yet known of x is zero, so their
// products can cover whole vectors.
std::vector<double> Cholesky::solve(std::size_t which) const {
  std::vector<double> x(round_up(size_, kLineDoubles));
  for (std::size_t last = size_; last > 0;) {
    const std::size_t first = round_down(last - 1, kTileRows);
    const std::size_t left = round_down(last, kLineDoubles);
    std::array<double, kTileRows> known;
    simd::loops().tile_dots(row(first) + left, stride_, x.data() + left, x.size() - left,
                            known.data());
    for (std::size_t i = last; i-- > first;) {
      if (is_removed_[i]) continue;
      x[i] = (side(i, which) - known[i - first]) * (1 / row(i)[i]);
      for (std::size_t k = first; k < i; ++k) known[k - first] += row(k)[i] * x[i];
    }
    last = first;
  }
  x.resize(size_);
  return x;
}

// The variable's row is left over, and Givens rotations fold it into the rows below.
void Cholesky::remove(std::size_t gone) {
  is_removed_[gone] = true;
  const auto rotate = simd::loops().rotate;
  for (std::size_t i = gone + 1; i < size_; ++i) {
    if (is_removed_[i]) continue;
    const double pivot = row(i)[i];
    const double spare = row(gone)[i];
    const double scale = 1 / std::sqrt(pivot * pivot + spare * spare);
    const std::size_t left = round_down(i, kLineDoubles);
    rotate(row(i) + left, row(gone) + left, round_up(size_ + sides_, kLineDoubles) - left,
           pivot * scale, spare * scale);
  }
  std::fill_n(&side(gone, 0), sides_, 0.0);
}

}  // namespace widemargin
