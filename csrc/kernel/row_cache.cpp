#include "kernel/row_cache.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "simd/loops.hpp"

namespace widemargin {
namespace {

// Shortening rows takes a pass over them all, so it goes in steps. Their size was chosen by timing
// fits that overflow the cache.
constexpr double kUsualCut = 0.65;
constexpr double kSlightestCut = 0.88;

// An odd number of cache lines, so that the same column of different rows falls in different sets.
// The vector loops may run on past the last column.
template <class T>
std::size_t padded(std::size_t columns) {
  constexpr std::size_t kLine = 64 / sizeof(T);
  return (divide_up(columns + simd::kBlockStep, kLine) | 1) * kLine;
}

std::size_t share_of(std::size_t count, double share) {
  return static_cast<std::size_t>(share * static_cast<double>(count));
}

}  // namespace

template <class T>
RowCache<T>::RowCache(std::size_t size, std::size_t most_columns, Buffer<std::byte>& storage,
                      std::size_t bytes)
    : most_columns_(most_columns),
      stride_(padded<T>(most_columns)),
      room_(std::min(bytes / sizeof(T), most_columns * stride_)),
      storage_(reinterpret_cast<T*>(storage.reserve(room_ * sizeof(T)))),
      lru_(room_ / stride_),
      filled_(most_columns),
      place_of_column_(size, -1),
      last_focus_(size) {}

template <class T>
bool RowCache<T>::focus(Indices in_use, Indices wanted, Workers& workers) {
  ++focuses_;
  std::size_t count = 0;
  std::vector<Index> newcomers;
  for (const Index number : in_use) {
    if (std::exchange(last_focus_[number], focuses_) == focuses_) continue;
    ++count;
    if (place(number) < 0) newcomers.push_back(number);
  }
  if (!std::ranges::all_of(wanted, [&](Index row) { return is_in_use(row); })) return false;
  const std::size_t stride = stride_for(count, wanted);
  if (stride < stride_ || (count <= stride && columns_.size() + newcomers.size() > stride)) {
    std::vector<Index> places = places_led_by([&](Index column) { return is_in_use(column); });
    places.resize(std::min(places.size(), stride - newcomers.size()));
    rearrange(std::move(places), stride, workers);
  }
  for (const Index column : newcomers) {
    if (columns_.size() == stride_) break;
    place_of_column_[column] = static_cast<Index>(columns_.size());
    columns_.push_back(column);
  }
  return true;
}

// Columns that are out of use are kept as long as may be: their scores have yet to catch up.
template <class T>
std::size_t RowCache<T>::stride_for(std::size_t columns_in_use, Indices wanted) {
  const auto missing = static_cast<std::size_t>(
      std::ranges::count_if(wanted, [&](Index row) { return !lru_.find(row); }));
  if (lru_.size() + missing <= capacity()) return stride_;
  const std::size_t rows = missing + lru_.favour([&](Index row) { return is_in_use(row); });
  if (rows <= capacity()) return stride_;
  const std::size_t stride =
      padded<T>(std::max(columns_in_use, std::min(share_of(stride_, kUsualCut), room_ / rows)));
  return stride <= share_of(stride_, kSlightestCut) ? stride : stride_;
}

template <class T>
template <class Test>
std::vector<Index> RowCache<T>::places_led_by(Test&& test) const {
  std::vector<Index> places = index_range(0, columns_.size());
  // NOLINTNEXTLINE(modernize-use-ranges): Clang before 16 cannot compile libstdc++'s subrange
  std::stable_partition(places.begin(), places.end(), [&](Index at) { return test(columns_[at]); });
  return places;
}

template <class T>
void RowCache<T>::order_columns_as_rows(Workers& workers) {
  std::vector<Index> places = places_led_by([&](Index row) { return lru_.find(row).has_value(); });
  lru_.for_each([&](Index row, std::size_t slot) { places[slot] = place(row); });
  rearrange(std::move(places), stride_, workers);
}

template <class T>
void RowCache<T>::rearrange(std::vector<Index> old_places, std::size_t stride, Workers& workers) {
  const std::size_t kept_columns = old_places.size();
  std::vector<Index> furthest(kept_columns);  // of the old places so far
  std::partial_sum(old_places.begin(), old_places.end(), furthest.begin(), std::ranges::max);

  const auto move_row = [&](std::size_t slot, std::vector<T>& staged) {
    const std::span<const T> row = values(slot);
    const std::size_t length =
        std::ranges::lower_bound(furthest, static_cast<Index>(row.size())) - furthest.begin();
    for (std::size_t at = 0; at < length; ++at) staged[at] = row[old_places[at]];
    std::copy_n(staged.data(), length, storage_ + slot * stride);
    filled_[slot] = length;
  };
  // Rows move down. Those of one wave land on no row that has yet to move, but their own.
  for (std::size_t first = 0, last = 0; first < lru_.size(); first = last) {
    last = stride == stride_ ? lru_.size()
                             : std::clamp(first * stride_ / stride, first + 1, lru_.size());
    workers.for_ranges(last - first, 1, static_cast<double>(stride),
                       [&](std::size_t begin, std::size_t end) {
                         std::vector<T> staged(kept_columns);
                         for (std::size_t i = begin; i < end; ++i) move_row(first + i, staged);
                       });
  }

  for (const Index column : columns_) place_of_column_[column] = -1;
  std::ranges::transform(old_places, old_places.begin(), [&](Index at) { return columns_[at]; });
  columns_ = std::move(old_places);
  for (std::size_t at = 0; at < kept_columns; ++at) {
    place_of_column_[columns_[at]] = static_cast<Index>(at);
  }
  stride_ = stride;
  lru_.enlarge(std::min(room_ / stride, most_columns_));
}

template <class T>
std::span<T> RowCache<T>::find(Index row) {
  const auto slot = lru_.find(row);
  return slot ? values(*slot) : std::span<T>();
}

template <class T>
std::span<T> RowCache<T>::extend(Index row, std::size_t length) {
  const auto found = lru_.find(row);
  const std::size_t slot = found ? *found : lru_.insert(row);
  const std::span<T> held = values(slot).first(found ? filled_[slot] : 0);
  filled_[slot] = std::max(held.size(), length);
  return held;
}

template class RowCache<float>;
template class RowCache<double>;

}  // namespace widemargin
