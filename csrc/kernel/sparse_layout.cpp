#include "kernel/sparse_layout.hpp"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "kernel/points.hpp"
#include "simd/dispatch.hpp"

namespace widemargin {
namespace {

// One for both precisions.
Index* thread_map(std::size_t width) {
  thread_local std::vector<Index> places;
  if (places.size() < width) places.resize(width);
  return places.data();
}

// Calls use(lane, column, value) for each stored value, row by row.
template <class T, class Use>
void for_each_entry(const simd::Rows<T> rows, Use use) {
  for (std::size_t lane = 0; lane < rows.count; ++lane) {
    const std::int64_t* const bounds = rows.offsets + row_number(rows, lane);
    for (std::int64_t k = bounds[0], end = bounds[1]; k < end; ++k)
      use(lane, rows.columns[k], rows.values[k]);
  }
}

}  // namespace

template <class T>
SparseLayout<T>::Map::Map(const SparseLayout& layout, std::size_t width)
    : layout_(layout), places_(thread_map(width)) {
  for (const Column column : layout.columns_) places_[column.number] = column.place;
}

template <class T>
SparseLayout<T>::Map::~Map() {
  for (const Column column : layout_.columns_) places_[column.number] = 0;
}

template <class T>
void SparseLayout<T>::pack_slots(const simd::Rows<T>& rows, std::size_t lanes, Buffer<T>& values) {
  fill_slots(rows, lanes, values, [](T value) { return value; });
}

template <class T>
void SparseLayout<T>::pack_marks(const simd::Rows<T>& rows, std::size_t lanes,
                                 Buffer<std::uint8_t>& marks) {
  fill_slots(rows, lanes, marks, [](T) { return std::uint8_t{1}; });
}

template <class T>
template <class Slot, class Convert>
void SparseLayout<T>::fill_slots(const simd::Rows<T>& rows, std::size_t lanes, Buffer<Slot>& values,
                                 Convert convert) {
  std::size_t entries = 0;
  for (std::size_t lane = 0; lane < rows.count; ++lane) {
    const std::int64_t* const bounds = rows.offsets + row_number(rows, lane);
    entries += bounds[1] - bounds[0];
    __builtin_prefetch(rows.columns + bounds[0]);
    __builtin_prefetch(rows.values + bounds[0]);
  }
  Slot* const slots = values.reserve((std::min(entries, rows.width) + 1) * lanes);
  std::fill_n(slots, lanes, Slot{0});
  columns_.clear();
  groups_.clear();
  const Map map(*this, rows.width);
  for_each_entry(rows, [=, this, places = map.places()](std::size_t lane, Index column, T value) {
    Index& slot = places[column];
    if (slot == 0) {
      slot = columns_.emplace_back(Column{column, static_cast<Index>(columns_.size() + 1)}).place;
      std::fill_n(slots + slot * lanes, lanes, Slot{0});
    }
    slots[slot * lanes + lane] = convert(value);
  });
}

template <class T>
void SparseLayout<T>::pack_listed(const simd::Rows<T>& rows, std::size_t lanes, Buffer<T>& values) {
  // The map holds each column's count, and then where its next value goes.
  columns_.clear();
  const Map map(*this, rows.width);
  Index* const next = map.places();
  for_each_entry(rows, [&](std::size_t, Index column, T) {
    if (next[column] == 0) columns_.push_back({column, 0});
    ++next[column];
  });
  const std::size_t size = (plan_lists(next, lanes) + 1) * lanes;
  T* const slots = values.reserve(size);
  std::fill_n(slots, size, T{0});
  for_each_entry(rows, [&](std::size_t lane, Index column, T value) {
    if (next[column] < 0) {
      slots[-next[column] * lanes + lane] = value;
      return;
    }
    simd::ValueGroup<T>& group = groups_[next[column]];
    group.values[group.size] = value;
    group.lanes[group.size] = static_cast<std::uint16_t>(lane);
    next[column] += ++group.size == simd::kGroupValues ? 1 : 0;
  });
}

template <class T>
std::size_t SparseLayout<T>::plan_lists(Index* map, std::size_t lanes) {
  // A listed value takes about as long as a whole vector of a slot.
  const std::size_t most_listed =
      std::max(simd::kGroupValues, lanes / simd::typed_loops<T>().vector_lanes);
  Index slots = 0;
  std::size_t groups = 1;
  for (auto& [number, place] : columns_) {
    const std::size_t count = map[number];
    place = count > most_listed ? -++slots : static_cast<Index>(groups);
    groups += place > 0 ? divide_up(count, simd::kGroupValues) : 0;
  }
  groups_.assign(groups, {});
  std::size_t spare_lane = 0;
  for (const auto [number, place] : columns_) {
    const std::size_t count = std::exchange(map[number], place);
    if (place < 0) continue;
    simd::ValueGroup<T>& last = groups_[place + (count - 1) / simd::kGroupValues];
    last.is_last = true;
    // Spare places point to different lanes, so that their additions need not wait for each other.
    for (std::uint16_t& lane : last.lanes) {
      lane = static_cast<std::uint16_t>(spare_lane);
      spare_lane = spare_lane + 1 < lanes ? spare_lane + 1 : 0;
    }
  }
  return slots;
}

template class SparseLayout<float>;
template class SparseLayout<double>;

}  // namespace widemargin
