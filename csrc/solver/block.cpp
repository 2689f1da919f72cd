#include "solver/block.hpp"

#include <algorithm>
#include <array>
#include <type_traits>

#include "simd/dispatch.hpp"
#include "solver/newton.hpp"

namespace widemargin {
namespace {

constexpr std::size_t kSmallBlockBytes = std::size_t{2} << 20;
// Enough for most; unlike 32 MB, glibc hands this out again without returning its pages.
constexpr std::size_t kLargeBlockBytes = std::size_t{26} << 20;
// A block that needs more Newton steps has curvature too slight for float32 to resolve.
constexpr int kMostFloat32NewtonSteps = 6;
constexpr std::size_t kBurstStepsPerVariable = 2;
constexpr std::int64_t kMostBursts = 50;  // by then the other variables should have their say

template <class T>
double count_free(const simd::SmoBlock<T>& block) {
  double count = 0;
  for (std::size_t t = 0; t < block.size; ++t) {
    count += block.rise_offset[t] == block.fall_offset[t] ? 1 : 0;
  }
  return count;
}

template <class T>
double gap_of(const simd::SmoBlock<T>& block) {
  Extremes extremes;
  for (std::size_t t = 0; t < block.size; ++t) {
    extremes[t < block.split ? 0 : 1].include(
        {block.score[t] + block.rise_offset[t], block.score[t] + block.fall_offset[t]});
  }
  return extremes.gap() * block.unit;
}

// Rough times in nanoseconds. About a seventh of the free variables meet a bound in a Newton step,
// and the passes over the factor that they cause are most of its time.
template <class T>
double smo_step_work(std::size_t size) {
  return 40 + 0.04 * static_cast<double>(size * sizeof(T));
}
double newton_work(double free) { return 1500 + free * free * (1.5 + free / 64); }

}  // namespace

template <class T>
const T* BlockSolver<T>::kernel_matrix(std::vector<Index> rows, Workers& workers) {
  if (const T* const held = gram_.held_square(rows)) return held;
  const std::size_t stride = padded_stride(rows.size());
  // Untouched pages are free, and growing in few leaps keeps the touched ones.
  const std::size_t bytes = rows.size() * stride * sizeof(T);
  T* const matrix = reinterpret_cast<T*>(storage_.reserve(
      bytes <= kSmallBlockBytes ? kSmallBlockBytes : std::max(bytes, kLargeBlockBytes)));
  if (rows != rows_) {
    rows_ = std::move(rows);
    gram_.square(rows_, matrix, stride, workers);
  }
  return matrix;
}

template <class T>
simd::SmoBlock<T> BlockSolver<T>::load(Indices positions, const Extremes& extremes,
                                       Workers& workers) {
  const auto second = std::ranges::find_if(
      positions, [&](std::size_t position) { return position >= active_.split(); });
  positions_.assign(positions.begin(), second);
  positions_.resize(round_up(positions_.size(), simd::kBlockStep), -1);
  const std::size_t split = positions_.size();
  positions_.insert(positions_.end(), second, positions.end());
  positions_.resize(round_up(positions_.size(), simd::kBlockStep), -1);

  const std::size_t size = positions_.size();
  const std::size_t stride = padded_stride(size);
  std::vector<Index> rows(size);
  for (std::size_t t = 0; t < size; ++t) {
    rows[t] = active_.row(positions_[t] < 0 ? positions[0] : positions_[t]);
  }
  const T* const matrix = kernel_matrix(std::move(rows), workers);

  T* const diagonal = vectors_.reserve(4 * size);
  double* const low = bounded_.reserve(3 * size);
  double* const high = low + size;
  const double unit = extremes.gap();
  const simd::SmoBlock<T> block{.gram = matrix,
                                .stride = stride,
                                .split = split == 0 ? size : split,
                                .size = size,
                                .diagonal = diagonal,
                                .score = diagonal + size,
                                .rise_offset = diagonal + 2 * size,
                                .fall_offset = diagonal + 3 * size,
                                .a = high + size,
                                .low = low,
                                .high = high,
                                .epsilon = problem_.epsilon / unit,
                                .unit = unit};
  // Short loops keep more of their cache misses in flight.
  for (std::size_t t = 0; t < size; ++t) diagonal[t] = matrix[t * stride + t];
  const std::array levels{extremes[0].level(), extremes[1].level()};
  for (std::size_t t = 0; t < size; ++t) {
    block.score[t] = 0;
    block.a[t] = low[t] = high[t] = 0;
    if (positions_[t] >= 0) {
      const Index v = active_.variable(positions_[t]);
      const double level = levels[problem_.group_of(v)];
      block.score[t] = static_cast<T>((active_.score(positions_[t]) - level) / unit);
      block.a[t] = iterate_.a[v];
      low[t] = problem_.low[v];
      high[t] = problem_.high[v];
    }
  }
  for (std::size_t t = 0; t < size; ++t) simd::refresh_offsets(block, t);
  return block;
}

// SMO in bursts, and a Newton step on the free variables whenever that looks quicker than going on.
// When SMO crawls, its gap falls about as the inverse of the time spent.
template <class T>
typename BlockSolver<T>::Result BlockSolver<T>::minimise(const simd::SmoBlock<T>& block,
                                                         const Aim& aim, Workers& workers) {
  const auto burst = static_cast<std::int64_t>(kBurstStepsPerVariable * block.size);
  const std::int64_t max_steps = std::min(aim.max_steps, kMostBursts * burst);
  Result result;
  double smo_work = 0;  // since the last Newton step
  for (int newton_steps = 0;;) {
    const simd::SmoResult smo = simd::typed_loops<T>().smo(
        block, aim.gap / block.unit, std::min(burst, max_steps - result.steps));
    result.steps += smo.steps;
    if (smo.reached || result.steps == max_steps) return result;
    workers.checkpoint();
    smo_work += static_cast<double>(smo.steps) * smo_step_work<T>(block.size);
    const double gap = gap_of(block);
    if (smo_work * gap < newton_work(count_free(block)) * aim.gap) continue;
    result.needs_float64 = std::is_same_v<T, float> &&
                           (gap < aim.blurred_gap || ++newton_steps > kMostFloat32NewtonSteps);
    if (result.needs_float64) return result;
    result.steps += minimise_over_free(block, max_steps - result.steps, workers);
    smo_work = 0;
  }
}

template <class T>
typename BlockSolver<T>::Result BlockSolver<T>::solve(Indices positions, const Extremes& extremes,
                                                      const Aim& aim, Workers& workers) {
  const simd::SmoBlock<T> block = load(positions, extremes, workers);
  const std::vector<double> before(block.a, block.a + block.size);
  Result result = minimise(block, aim, workers);
  const std::vector<Index> moved =
      indices_where(block.size, [&](std::size_t t) { return block.a[t] != before[t]; });
  result.positions.reserve(moved.size());
  result.values.reserve(moved.size());
  for (const Index t : moved) {
    result.positions.push_back(positions_[t]);
    result.values.push_back(block.a[t]);
  }
  return result;
}

template class BlockSolver<float>;
template class BlockSolver<double>;

}  // namespace widemargin
