#include "kernel/cached_gram.hpp"

#include <algorithm>

#include "kernel/stored_rows.hpp"

namespace widemargin {

template <class T>
std::vector<Index> CachedGram<T>::places_of(Indices wanted) const {
  if (columns_.empty()) return {};
  std::vector<Index> places(wanted.size());
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    places[i] = place_of_row_[wanted[i]];
    if (places[i] < 0) return {};
  }
  return places;
}

template <class T>
void CachedGram<T>::restart_with(Indices columns) {
  columns_.clear();
  place_of_row_.assign(traits().rows, -1);
  for (const Index column : columns) {
    if (place_of_row_[column] >= 0) continue;
    place_of_row_[column] = static_cast<Index>(columns_.size());
    columns_.push_back(column);
  }
  // An odd number of cache lines, so that the same column of different rows falls in different sets.
  constexpr std::size_t kLine = 64 / sizeof(T);
  stride_ = (divide_up(columns_.size(), kLine) | 1) * kLine;
  const std::size_t row_bytes = stride_ * sizeof(T);
  lru_ = Lru(std::max(kFewestRows, std::min(bytes_ / row_bytes, traits().rows)));
  storage_.reserve(lru_.capacity() * row_bytes);
}

template <class T>
T* CachedGram<T>::slot(std::size_t number) const {
  return reinterpret_cast<T*>(storage_.data()) + number * stride_;
}

template <class T>
std::vector<const T*> CachedGram<T>::fetch(Indices sources, Workers& workers) {
  for (const Index source : sources) lru_.find(source);  // so that no hit is evicted below
  std::vector<const T*> rows;
  std::vector<Index> missing;
  std::vector<T*> vacant;
  for (const Index source : sources) {
    if (const auto found = lru_.find(source)) {
      rows.push_back(slot(*found));
    } else {
      missing.push_back(source);
      vacant.push_back(slot(lru_.insert(source)));
      rows.push_back(vacant.back());
    }
  }
  if (!missing.empty()) source_.block(missing, columns_, vacant.data(), workers);
  return rows;
}

template <class T>
void CachedGram<T>::add_sums(Indices sources, std::span<const double> weights, Indices targets,
                             double* sums, Workers& workers) {
  if (sources.empty() || targets.empty()) return;
  std::vector<Index> places = places_of(targets);
  const auto missing = static_cast<std::size_t>(
      std::ranges::count_if(sources, [&](Index source) { return !lru_.find(source); }));
  const bool overflows = lru_.size() + missing > lru_.capacity();
  if (places.empty() || (overflows && 2 * targets.size() <= columns_.size())) {
    restart_with(targets);
    places = places_of(targets);
  }
  for (std::size_t first = 0; first < sources.size(); first += lru_.capacity()) {
    const Indices batch = sources.subspan(first, std::min(lru_.capacity(), sources.size() - first));
    add_stored_rows<T>(fetch(batch, workers), weights.data() + first, columns_.size(), places, sums,
                       workers);
  }
}

template <class T>
void CachedGram<T>::block(Indices rows, Indices columns, T* const* out, Workers& workers) {
  const std::vector<Index> places = places_of(columns);
  std::vector<const T*> held;
  std::vector<T*> held_out;
  std::vector<Index> missing;
  std::vector<T*> missing_out;
  for (std::size_t r = 0; r < rows.size(); ++r) {
    if (const auto found = places.empty() ? std::nullopt : lru_.find(rows[r])) {
      held.push_back(slot(*found));
      held_out.push_back(out[r]);
    } else {
      missing.push_back(rows[r]);
      missing_out.push_back(out[r]);
    }
  }
  gather_block<T>(held, places, held_out.data(), workers);
  if (!missing.empty()) source_.block(missing, columns, missing_out.data(), workers);
}

template <class T>
void CachedGram<T>::square(Indices rows, T* out, std::size_t stride, Workers& workers) {
  if (lru_.size() == 0) return source_.square(rows, out, stride, workers);
  Gram<T>::square(rows, out, stride, workers);
}

template class CachedGram<float>;
template class CachedGram<double>;

}  // namespace widemargin
