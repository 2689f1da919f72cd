#include "kernel/feature_gram.hpp"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "simd/dispatch.hpp"

namespace widemargin {
namespace {

// Panels are packed this much at a time, which bounds the memory whatever the number of rows.
constexpr std::size_t kBatchBytes = std::size_t{4} << 20;
constexpr std::size_t kTileBytes = 384 << 10;  // of values that wait to be transposed
// Streamed rows are shared out in whole tiles and, where transposing their values is a noticeable
// part of the work, in whole squares.
constexpr std::size_t kTileGrain = 12;
constexpr std::size_t kSquareGrain = 48;
static_assert(kTileBytes >= kSquareGrain * simd::kListedLanes * sizeof(double));
constexpr double kDwarfsTransposing = 20;  // nanoseconds for a value

// The limits were found by timing. Costs are those of dense rows in 16 lanes; sparse rows, which
// wait for memory, and narrower vectors take longer, while reading a stored value does not.
Caching caching_for(const Encoding& encoding) {
  const double nanoseconds = encoding.nanoseconds_per_value<float>();
  if (nanoseconds > 0.8) return Caching::always;
  const bool is_slower = encoding.is_sparse() || simd::typed_loops<float>().vector_lanes < 16;
  return nanoseconds > 0.55 && is_slower ? Caching::middle_sizes : Caching::never;
}

}  // namespace

template <class T>
FeatureGram<T>::FeatureGram(const Matrix& data, const Encoding& encoding, Workers& workers)
    : data_(data),
      encoding_(encoding),
      formula_(encoding.formula<T>()),
      // Other rows are encoded as they are needed: a dense float64 copy would be too large, and a
      // linear kernel asks for few blocks.
      keeps_points_((std::is_same_v<T, float> && encoding.kernel().type != KernelType::linear) ||
                    encoding.is_sparse() || Points<T>::can_borrow(data, encoding)) {
  if (keeps_points_) points_.assign_all(data, encoding, workers);
  const std::size_t n = data.height;
  traits_.rows = n;
  traits_.size.resize(n);
  traits_.error.resize(n);
  traits_.sum_error = Panel<T>::sum_error(encoding);
  traits_.typical_error = encoding.typical_roundings<T>() * kRoundoff<T>;
  // tanh is at most 1, and flat wherever its argument is large.
  if (encoding.kernel().type == KernelType::sigmoid) traits_.largest_magnitude = 1;
  traits_.nanoseconds_per_value = encoding.nanoseconds_per_value<T>();
  traits_.caching = caching_for(encoding);
  traits_.is_symmetric = true;

  std::vector<double> norms(n);
  const std::size_t pass = Panel<T>::rows_per_pass(encoding);
  const double each = 10 + (keeps_points_ ? 0 : encoding.entries_per_row());
  workers.for_ranges(n, 1, each, [&](std::size_t begin, std::size_t end) {
    for (std::size_t first = begin; first < end; first += pass) {
      const std::vector<Index> picks = index_range(first, std::min(end, first + pass));
      const simd::Rows<T> rows = encoded(picks);
      for (const std::size_t i : picks) {
        norms[i] = rows.norms[keeps_points_ ? i : i - first];
        traits_.size[i] = encoding.size<T>(norms[i]);
        traits_.error[i] =
            encoding.error<T>(norms[i], keeps_points_ ? points_.entries(i) : data.width);
      }
    }
  });
  for (const double norm : norms) largest_norm_ = std::max(largest_norm_, norm);
}

template <class T>
simd::Rows<T> FeatureGram<T>::encoded(Indices rows) const {
  if (keeps_points_) return points_.picked(rows);
  thread_local Points<T> staged;
  staged.assign(data_, rows, encoding_);
  return staged.all();
}

template <class T>
template <class Use>
void FeatureGram<T>::sweep(Indices packed, const double* weights, Indices streamed,
                           Workers& workers, Use&& use) {
  if (streamed.empty()) return;
  panels_.lend([&](std::vector<Panel<T>>& panels) {
    sweep(panels, packed, weights, streamed, workers, use);
  });
}

template <class T>
template <class Use>
void FeatureGram<T>::sweep(std::vector<Panel<T>>& panels, Indices packed, const double* weights,
                           Indices streamed, Workers& workers, Use&& use) const {
  const std::size_t capacity = Panel<T>::capacity(encoding_);
  const std::size_t pass = Panel<T>::rows_per_pass(encoding_);
  const std::size_t panel_bytes = Panel<T>::bytes(encoding_);
  const std::size_t batch = std::max<std::size_t>(2, kBatchBytes / panel_bytes) * capacity;
  const std::size_t grain =
      weights || traits_.nanoseconds_per_value > kDwarfsTransposing ? kTileGrain : kSquareGrain;
  panels.resize(std::max(panels.size(), divide_up(std::min(batch, packed.size()), capacity)));
  for (std::size_t start = 0; start < packed.size(); start += batch) {
    const std::size_t size = std::min(batch, packed.size() - start);
    const std::size_t count = divide_up(size, capacity);
    const double pack_each =
        static_cast<double>(capacity) *
            (10 + encoding_.entries_per_row() * (encoding_.is_sparse() ? 4 : 1)) +
        static_cast<double>(panel_bytes) / 50;
    workers.for_ranges(count, 1, pack_each, [&](std::size_t begin, std::size_t end) {
      for (std::size_t p = begin; p < end; ++p) {
        const std::size_t first = start + p * capacity;
        panels[p].pack(encoded(packed.subspan(first, std::min(capacity, start + size - first))),
                       encoding_);
        if (weights) panels[p].weigh({weights + first, panels[p].count()});
      }
    });
    const double row_each = static_cast<double>(size + 32) * traits_.nanoseconds_per_value;
    workers.for_ranges(streamed.size(), grain, row_each, [&](std::size_t begin, std::size_t end) {
      for (std::size_t first = begin; first < end; first += pass) {
        const simd::Rows<T> rows = encoded(streamed.subspan(first, std::min(pass, end - first)));
        for (std::size_t p = 0; p < count; ++p) use(panels[p], start + p * capacity, rows, first);
      }
    });
  }
}

template <class T>
void FeatureGram<T>::block(Indices rows, Indices columns, T* const* out, Workers& workers) {
  sweep(rows, nullptr, columns, workers,
        [&](const Panel<T>& panel, std::size_t row, const simd::Rows<T>& pass, std::size_t column) {
          thread_local Buffer<T> tile;
          const std::size_t height =
              round_down(kTileBytes / sizeof(T) / panel.lanes(), kSquareGrain);
          for (std::size_t top = 0; top < pass.count; top += height) {
            const simd::Rows<T> part = slice(pass, top, std::min(pass.count, top + height));
            panel.values(formula_, part, tile.reserve(part.count * panel.lanes()), panel.lanes());
            simd::typed_loops<T>().transpose(tile.data(), panel.lanes(), part.count, panel.count(),
                                             out + row, column + top);
          }
        });
}

template <class T>
void FeatureGram<T>::square(Indices rows, T* out, std::size_t stride, Workers& workers) {
  const std::vector<T*> starts = row_starts(out, rows.size(), stride);
  sweep(rows, nullptr, rows, workers,
        [&](const Panel<T>& panel, std::size_t column, const simd::Rows<T>& pass, std::size_t row) {
          // Only tiles on or above the diagonal are computed, so the longest rows come first. Those
          // above it are then mirrored.
          if (row >= column + panel.count()) return;
          const std::size_t height = std::min(pass.count, column + panel.count() - row);
          panel.values(formula_, slice(pass, 0, height), starts[row] + column, stride);
          if (row >= column) return;
          simd::typed_loops<T>().transpose(starts[row] + column, stride,
                                           std::min(height, column - row), panel.count(),
                                           &starts[column], row);
        });
}

template <class T>
void FeatureGram<T>::add_sums(Indices sources, std::span<const double> weights, Indices targets,
                              double* sums, Workers& workers) {
  static constexpr Index kOnlyPlace = 0;
  sweep(sources, weights.data(), targets, workers,
        [&](const Panel<T>& panel, std::size_t, const simd::Rows<T>& pass, std::size_t target) {
          panel.add_sums(formula_, pass, &kOnlyPlace, sums + target, 1);
        });
}

template class FeatureGram<float>;
template class FeatureGram<double>;

}  // namespace widemargin
