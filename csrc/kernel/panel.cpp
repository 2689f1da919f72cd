#include "kernel/panel.hpp"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "kernel/points.hpp"
#include "simd/dispatch.hpp"

namespace widemargin {
namespace {

constexpr std::size_t kPanelBytes = 20 << 10;  // leaves room in a 32 KB L1 cache
constexpr std::size_t kPassBytes = 256 << 10;  // leaves room in a 512 KB L2 cache

// This thread's map from columns to slots, all zero between uses. Panels list their columns and
// borrow the map, so their own size follows their non-zeros and not the matrix's width.
class SlotMap {
 public:
  SlotMap(std::size_t width, const std::vector<Index>& columns) : columns_(columns) {
    thread_local std::vector<Index> slots;
    if (slots.size() < width) slots.resize(width);
    slots_ = slots.data();
    for (std::size_t s = 0; s < columns.size(); ++s) slots_[columns[s]] = static_cast<Index>(s + 1);
  }
  ~SlotMap() {
    for (const Index column : columns_) slots_[column] = 0;
  }
  SlotMap(const SlotMap&) = delete;
  SlotMap& operator=(const SlotMap&) = delete;

  Index* slots() const { return slots_; }

 private:
  const std::vector<Index>& columns_;
  Index* slots_;
};

// float32 has its error bounds instead.
template <class T>
constexpr bool kMendsFarRows = std::is_same_v<T, double>;

}  // namespace

template <class T>
std::size_t Panel<T>::capacity(const Encoding& encoding) {
  const auto& loops = simd::typed_loops<T>();
  const std::size_t tile = encoding.is_sparse() ? loops.sparse_tile_lanes : loops.dense_tile_lanes;
  const std::size_t tiles = kPanelBytes / (tile * encoding.width() * sizeof(T));
  return std::clamp(tiles * tile, tile, simd::kPanelVectors * loops.vector_lanes);
}

template <class T>
std::size_t Panel<T>::bytes(const Encoding& encoding) {
  const std::size_t lanes = capacity(encoding);
  const auto entries = static_cast<std::size_t>(encoding.entries_per_row() + 1) * lanes;
  return (std::min(encoding.width(), entries) + 2) * lanes * sizeof(T);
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
  if (rows.offsets) return pack_sparse(rows);
  // Spare lanes repeat the last row; their weights are zero.
  std::vector<const T*> starts(lanes_);
  for (std::size_t lane = 0; lane < lanes_; ++lane) {
    starts[lane] = rows.values + row_number(rows, std::min(lane, count_ - 1)) * rows.width;
  }
  simd::typed_loops<T>().pack(starts.data(), lanes_, rows.width,
                              values_.reserve(rows.width * lanes_));
}

template <class T>
void Panel<T>::pack_sparse(const simd::Rows<T>& rows) {
  std::size_t entries = 0;
  for (std::size_t lane = 0; lane < count_; ++lane) {
    const std::int64_t* const bounds = rows.offsets + row_number(rows, lane);
    entries += bounds[1] - bounds[0];
    __builtin_prefetch(rows.columns + bounds[0]);
    __builtin_prefetch(rows.values + bounds[0]);
  }
  const std::size_t lanes = lanes_;
  T* const values = values_.reserve((std::min(entries, rows.width) + 1) * lanes);
  std::fill_n(values, lanes, T{0});
  columns_.clear();
  const SlotMap map(rows.width, columns_);
  Index* const slots = map.slots();
  for (std::size_t lane = 0; lane < count_; ++lane) {
    const std::int64_t* const bounds = rows.offsets + row_number(rows, lane);
    for (std::int64_t k = bounds[0]; k < bounds[1]; ++k) {
      Index& slot = slots[rows.columns[k]];
      if (slot == 0) {
        columns_.push_back(rows.columns[k]);
        slot = static_cast<Index>(columns_.size());
        std::fill_n(values + slot * lanes, lanes, T{0});
      }
      values[slot * lanes + lane] = rows.values[k];
    }
  }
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
  const SlotMap map(rows.width, columns_);
  use(simd::Panel<T>{values_.data(), norms_.data(), map.slots(), lanes_});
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
