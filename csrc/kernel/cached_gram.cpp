#include "kernel/cached_gram.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "kernel/stored_rows.hpp"

namespace widemargin {

template <class T>
CachedGram<T>::CachedGram(Gram<T>& source, std::size_t most_columns, Buffer<std::byte>& storage,
                          std::size_t bytes)
    : source_(source),
      most_columns_(most_columns),
      storage_(storage),
      bytes_(bytes),
      place_of_row_(source.traits().rows, -1) {
  restart(most_columns);
}

template <class T>
void CachedGram<T>::restart(std::size_t room) {
  for (const Index column : columns_) place_of_row_[column] = -1;
  columns_.clear();
  // An odd number of cache lines, so that the same column of different rows falls in different
  // sets.
  constexpr std::size_t kLine = 64 / sizeof(T);
  stride_ = (divide_up(room, kLine) | 1) * kLine;
  const std::size_t row_bytes = stride_ * sizeof(T);
  lru_ = Lru(std::max(kFewestRows, std::min(bytes_ / row_bytes, most_columns_)));
  filled_.assign(lru_.capacity(), 0);
  // Untouched pages are free, and one size for all restarts keeps the touched ones.
  const std::size_t everything = most_columns_ * (most_columns_ + 2 * kLine);
  storage_.reserve(
      std::max(kFewestRows * row_bytes, std::min(bytes_ / sizeof(T), everything) * sizeof(T)));
}

template <class T>
std::vector<Index> CachedGram<T>::place(Indices columns) {
  std::vector<Index> places(columns.size());
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (place_of_row_[columns[i]] < 0) {
      if (columns_.size() == stride_) return {};
      columns_.push_back(columns[i]);
      place_of_row_[columns[i]] = static_cast<Index>(columns_.size() - 1);
    }
    places[i] = place_of_row_[columns[i]];
  }
  return places;
}

template <class T>
T* CachedGram<T>::slot(std::size_t number) const {
  return reinterpret_cast<T*>(storage_.data()) + number * stride_;
}

template <class T>
std::vector<const T*> CachedGram<T>::fetch(Indices sources, std::size_t length, Workers& workers) {
  struct Shortfall {
    std::vector<Index> sources;
    std::vector<T*> ends;
  };
  std::map<std::size_t, Shortfall> by_filled;
  for (const Index source : sources) lru_.find(source);  // so that no hit is evicted below
  std::vector<const T*> rows;
  for (const Index source : sources) {
    const auto found = lru_.find(source);
    const std::size_t number = found ? *found : lru_.insert(source);
    if (!found) filled_[number] = 0;
    rows.push_back(slot(number));
    if (filled_[number] >= length) continue;
    Shortfall& shortfall = by_filled[filled_[number]];
    shortfall.sources.push_back(source);
    shortfall.ends.push_back(slot(number) + filled_[number]);
    filled_[number] = length;
  }
  // Each stretch of columns is computed once, for all the rows that lack it.
  Shortfall lacking;
  for (auto next = by_filled.begin(); next != by_filled.end();) {
    const auto& [begin, shortfall] = *next++;
    const std::size_t end = next == by_filled.end() ? length : next->first;
    lacking.sources.insert(lacking.sources.end(), shortfall.sources.begin(),
                           shortfall.sources.end());
    lacking.ends.insert(lacking.ends.end(), shortfall.ends.begin(), shortfall.ends.end());
    source_.block(lacking.sources, Indices(columns_).subspan(begin, end - begin),
                  lacking.ends.data(), workers);
    for (T*& row_end : lacking.ends) row_end += end - begin;
  }
  return rows;
}

template <class T>
void CachedGram<T>::add_sums(Indices sources, std::span<const double> weights, Indices targets,
                             double* sums, Workers& workers) {
  if (sources.empty() || targets.empty()) return;
  std::vector<Index> places = place(targets);
  const auto missing = static_cast<std::size_t>(
      std::ranges::count_if(sources, [&](Index source) { return !lru_.find(source); }));
  const std::size_t room = std::min(most_columns_, targets.size() * (places.empty() ? 4 : 2) / 2);
  if (places.empty() || (lru_.size() + missing > lru_.capacity() && 2 * room <= stride_)) {
    restart(room);
    places = place(targets);
  }
  const std::size_t length = std::ranges::max(places) + 1;
  StoredRowSum sum(places, length);
  for (std::size_t first = 0; first < sources.size(); first += lru_.capacity()) {
    const Indices batch = sources.subspan(first, std::min(lru_.capacity(), sources.size() - first));
    sum.include<T>(fetch(batch, length, workers), weights.data() + first, workers);
  }
  sum.add_to(sums);
}

template <class T>
typename CachedGram<T>::Lookup CachedGram<T>::look_up(Indices rows, Indices columns) {
  Lookup result{std::vector<Index>(columns.size()), std::vector<const T*>(rows.size()), {}, {}};
  std::ranges::transform(columns, result.places.begin(),
                         [&](Index row) { return place_of_row_[row]; });
  const auto [first, last] = std::ranges::minmax(result.places);
  for (std::size_t r = 0; r < rows.size(); ++r) {
    if (const auto found = lru_.find(rows[r]);
        found && first >= 0 && std::cmp_less(last, filled_[*found])) {
      result.held[r] = slot(*found);
    } else {
      result.missing.push_back(r);
      result.missing_rows.push_back(rows[r]);
    }
  }
  return result;
}

template <class T>
void CachedGram<T>::block(Indices rows, Indices columns, T* const* out, Workers& workers) {
  const auto [places, held, missing, missing_rows] = look_up(rows, columns);
  gather_block<T>(held, places, out, workers);
  std::vector<T*> missing_out(missing.size());
  std::ranges::transform(missing, missing_out.begin(), [&](std::size_t r) { return out[r]; });
  if (!missing.empty()) source_.block(missing_rows, columns, missing_out.data(), workers);
}

template <class T>
void CachedGram<T>::square(Indices rows, T* out, std::size_t stride, Workers& workers) {
  if (!traits().is_symmetric) return Gram<T>::square(rows, out, stride, workers);
  const auto [places, held, missing, missing_rows] = look_up(rows, rows);
  if (4 * missing.size() > 3 * rows.size()) return source_.square(rows, out, stride, workers);
  // Only values between two missing rows are computed. They are then spread out from the corner,
  // the last first, so that none is overwritten before it has moved.
  if (!missing.empty()) source_.square(missing_rows, out, stride, workers);
  for (std::size_t i = missing.size(); i-- > 0;) {
    for (std::size_t j = missing.size(); j-- > i;) {
      out[missing[i] * stride + missing[j]] = out[i * stride + j];
    }
  }
  gather_square<T>(held, places, out, stride, workers);
}

template class CachedGram<float>;
template class CachedGram<double>;

}  // namespace widemargin
