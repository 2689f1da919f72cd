#include "kernel/panel.hpp"

#include <algorithm>
#include <type_traits>
#include <utility>
#include <vector>

#include "kernel/points.hpp"
#include "simd/dispatch.hpp"

namespace widemargin {
namespace {

constexpr std::size_t kPanelBytes = 20 << 10;  // leaves room in a 32 KB L1 cache
constexpr std::size_t kPassBytes = 256 << 10;  // leaves room in a 512 KB L2 cache
// Each entry of a row costs a look-up in each listed panel, so those are large.
constexpr std::size_t kListedBytes = 2 << 20;
constexpr std::size_t kFewestListedRows = 16;

template <class T>
std::size_t most_slot_lanes() {
  return simd::kPanelVectors * simd::typed_loops<T>().vector_lanes;
}

// Slots are for few rows, or for as many as fit if their columns are often the same.
template <class T>
bool is_listed(const Encoding& encoding, std::size_t rows) {
  return rows > most_slot_lanes<T>() ||
         (rows >= kFewestListedRows && encoding.common_share() < Encoding::kSlightShare);
}

// float32 has its error bounds instead.
template <class T>
constexpr bool kMendsFarRows = std::is_same_v<T, double>;

}  // namespace

template <class T>
std::size_t Panel<T>::capacity(const Encoding& encoding) {
  const auto& loops = simd::typed_loops<T>();
  if (encoding.is_binary()) return most_slot_lanes<T>();
  if (encoding.is_scattered()) {
    constexpr std::size_t kStep = 64;
    std::size_t rows = simd::kListedLanes;
    while (rows > kStep && bytes(encoding, rows) > kListedBytes) rows -= kStep;
    return rows;
  }
  const std::size_t tile = encoding.is_sparse() ? loops.sparse_tile_lanes : loops.dense_tile_lanes;
  const std::size_t tiles = kPanelBytes / (tile * encoding.width() * sizeof(T));
  return std::clamp(tiles * tile, tile, most_slot_lanes<T>());
}

// One rounding for the weight, one for each vector, and those of the lanes' tree.
template <class T>
double Panel<T>::sum_error(const Encoding& encoding) {
  const std::size_t vectors = capacity(encoding) / simd::typed_loops<T>().vector_lanes;
  return static_cast<double>(1 + vectors + 4) * kRoundoff<T>;
}

template <class T>
std::size_t Panel<T>::bytes(const Encoding& encoding, std::size_t rows) {
  const std::size_t lanes = round_up(rows, simd::typed_loops<T>().vector_lanes);
  const auto entries = static_cast<std::size_t>(encoding.entries_per_row() + 1) * rows;
  const std::size_t columns = std::min(encoding.width(), entries);
  if (encoding.is_binary()) return (columns + 2) * most_slot_lanes<T>();
  if (!is_listed<T>(encoding, rows)) return (columns + 2) * lanes * sizeof(T);
  const std::size_t groups = std::min(entries, columns + entries / simd::kGroupValues);
  return groups * sizeof(simd::ValueGroup<T>) + columns * 2 * sizeof(Index);
}

template <class T>
bool Panel<T>::is_bulky(const Encoding& encoding) {
  return encoding.is_sparse() && bytes(encoding) > kPassBytes;
}

template <class T>
std::size_t Panel<T>::rows_per_pass(const Encoding& encoding) {
  constexpr std::size_t kStep = 48;  // whole tiles, and whole squares to transpose
  if (encoding.is_sparse()) return (is_bulky(encoding) ? 40 : 20) * kStep;
  return std::clamp<std::size_t>(kPassBytes / (kStep * encoding.width() * sizeof(T)), 1, 8) * kStep;
}

template <class T>
void Panel<T>::pack(const simd::Rows<T>& rows, const Encoding& encoding) {
  if constexpr (kMendsFarRows<T>) far_.assign(rows, encoding.far_norm());
  count_ = rows.count;
  lanes_ = round_up(count_, simd::typed_loops<T>().vector_lanes);
  std::fill_n(norms_.reserve(lanes_), lanes_, T{0});
  for (std::size_t lane = 0; lane < count_; ++lane)
    norms_[lane] = rows.norms[row_number(rows, lane)];
  unit_ =
      encoding.is_binary() ? std::optional(static_cast<T>(encoding.multiplier<T>())) : std::nullopt;
  if (unit_) return layout_.pack_marks(rows, most_slot_lanes<T>(), marks_);
  if (is_listed<T>(encoding, count_)) return layout_.pack_listed(rows, lanes_, values_);
  if (rows.offsets) return layout_.pack_slots(rows, lanes_, values_);
  // Spare lanes repeat the last row; their weights are zero.
  std::vector<const T*> starts(lanes_);
  for (std::size_t lane = 0; lane < lanes_; ++lane) {
    starts[lane] = rows.values + row_number(rows, std::min(lane, count_ - 1)) * rows.width;
  }
  simd::typed_loops<T>().pack(starts.data(), lanes_, rows.width,
                              values_.reserve(rows.width * lanes_));
}

template <class T>
void Panel<T>::weigh(std::span<const double> weights) {
  outputs_ = weights.size() / count_;
  std::fill_n(weights_.reserve(outputs_ * lanes_), outputs_ * lanes_, T{0});
  for (std::size_t o = 0; o < outputs_; ++o) {
    std::copy_n(&weights[o * count_], count_, weights_.data() + o * lanes_);
  }
}

template <class T>
template <class Use>
void Panel<T>::with_view(const simd::Rows<T>& rows, Use&& use) const {
  if (!rows.offsets)
    return use(simd::Panel<T>{values_.data(), norms_.data(), nullptr, lanes_, next_});
  const typename SparseLayout<T>::Map map(layout_, rows.width);
  use(simd::Panel<T>{values_.data(), norms_.data(), map.places(), lanes_, nullptr, layout_.groups(),
                     unit_ ? marks_.data() : nullptr, unit_.value_or(0)});
}

template <class T>
void Panel<T>::values(const simd::Formula<T>& formula, const simd::Rows<T>& rows, T* out,
                      std::size_t stride) const {
  with_view(rows, [&](const simd::Panel<T>& panel) {
    simd::typed_loops<T>().kernel_values(formula, rows, panel, out, stride);
  });
  if constexpr (kMendsFarRows<T>) {
    for (std::size_t r = 0; r < rows.count && !far_.is_empty(); ++r) {
      if (far_.concern(rows, r)) far_.mend(formula, rows, r, out + r * stride);
    }
  }
}

template <class T>
void Panel<T>::add_sums(const simd::Formula<T>& formula, const simd::Rows<T>& rows,
                        const Index* places, double* sums, std::size_t stride) const {
  const auto& loops = simd::typed_loops<T>();
  with_view(rows, [&](const simd::Panel<T>& panel) {
    const auto add_rows = [&](std::size_t begin, std::size_t end) {
      loops.kernel_sums(formula, slice(rows, begin, end), panel,
                        {weights_.data(), outputs_, places, sums + begin * stride, stride});
    };
    std::size_t done = 0;
    if constexpr (kMendsFarRows<T>) {
      for (std::size_t r = 0; r < rows.count && !far_.is_empty(); ++r) {
        if (!far_.concern(rows, r)) continue;
        add_rows(std::exchange(done, r + 1), r);
        std::vector<double> values(lanes_);
        loops.kernel_values(formula, slice(rows, r, r + 1), panel, values.data(), lanes_);
        far_.mend(formula, rows, r, values.data());
        for (std::size_t o = 0; o < outputs_; ++o) {
          sums[r * stride + places[o]] += simd::dot(values.data(), &weights_[o * lanes_], count_);
        }
      }
    }
    add_rows(done, rows.count);
  });
}

template class Panel<float>;
template class Panel<double>;

}  // namespace widemargin
