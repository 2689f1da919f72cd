#include "solver/band_matrix.hpp"

#include <algorithm>
#include <utility>

#include "simd/dispatch.hpp"

namespace widemargin {
namespace {

constexpr std::size_t kBatchRows = 128;
constexpr std::size_t kShortRow = 16;  // would be mostly padding in a tile

}  // namespace

BandMatrix::BandMatrix(const Problem& problem, const LinearRows& rows)
    : problem_(problem),
      rows_(rows),
      side_(rows.width() + problem.groups()),
      // Whole tiles, as in a Cholesky factor.
      stride_(round_up(side_, simd::kEliminationStep) | simd::kLineDoubles),
      matrix_(round_up(side_, simd::kTileRows) * stride_),
      in_band_(problem.size()),
      in_matrix_(problem.size()) {}

void BandMatrix::toggle(std::size_t v) {
  in_band_[v] ^= 1;
  band_size_ = contains(v) ? band_size_ + 1 : band_size_ - 1;
  toggled_.push_back(static_cast<Index>(v));
}

void BandMatrix::refresh(Workers& workers) {
  std::erase_if(toggled_,
                [&](Index v) { return std::exchange(in_matrix_[v], in_band_[v]) == in_band_[v]; });
  if (toggled_.size() > band_size_) {  // starting afresh is less work
    std::ranges::fill(matrix_, 0.0);
    toggled_ = indices_where(in_band_.size(), [&](std::size_t v) { return contains(v); });
  }
  const bool tiles = !rows_.is_sparse() && rows_.width() > kShortRow;
  for (std::size_t first = 0; first < toggled_.size(); first += kBatchRows) {
    workers.checkpoint();
    const Indices batch =
        Indices(toggled_).subspan(first, std::min(kBatchRows, toggled_.size() - first));
    if (tiles) {
      add_in_tiles(batch, workers);
    } else {
      for (const Index v : batch) add_one(v);
    }
  }
  toggled_.clear();
}

double BandMatrix::weight_change(Index v) const {
  return (contains(v) ? 1 : -1) * (problem_.high[v] - problem_.low[v]);
}

void BandMatrix::add_one(Index v) {
  const double weight = weight_change(v);
  const std::size_t level = rows_.width() + problem_.group_of(v);
  matrix_[level * stride_ + level] += weight;
  rows_.visit(problem_.rows[v], [&](std::size_t count, auto column, auto value) {
    for (std::size_t k = 0; k < count; ++k) {
      double* const row = &matrix_[column(k) * stride_];
      const double scaled = weight * value(k);
      for (std::size_t j = k; j < count; ++j) row[column(j)] += scaled * value(j);
      row[level] += scaled;
    }
  });
}

void BandMatrix::add_in_tiles(Indices variables, Workers& workers) {
  const std::size_t count = variables.size();
  double* const plain = factors_.reserve(2 * kBatchRows * stride_);
  double* const weighted = plain + count * stride_;
  for (std::size_t k = 0; k < count; ++k) {
    double* const x = plain + k * stride_;
    std::fill_n(x, stride_, 0.0);
    rows_.add_to(problem_.rows[variables[k]], 1, x);
    x[rows_.width() + problem_.group_of(variables[k])] = 1;
    // Negated, since an elimination subtracts.
    std::transform(
        x, x + stride_, weighted + k * stride_,
        [weight = weight_change(variables[k])](double value) { return -weight * value; });
  }
  workers.for_ranges(round_up(side_, simd::kEliminationStep), simd::kEliminationStep,
                     static_cast<double>(count * side_) / 40,
                     [&](std::size_t begin, std::size_t end) {
                       simd::loops().eliminate(
                           {matrix_.data(), weighted, plain, stride_, count, 0, side_, begin, end});
                     });
}

}  // namespace widemargin
