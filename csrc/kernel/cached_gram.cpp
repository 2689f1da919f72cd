#include "kernel/cached_gram.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "kernel/stored_rows.hpp"

namespace widemargin {

template <class T>
std::vector<const T*> CachedGram<T>::fetch(Indices sources, std::size_t length, Workers& workers) {
  struct Shortfall {
    std::vector<Index> sources;
    std::vector<T*> ends;
  };
  std::map<std::size_t, Shortfall> by_filled;
  for (const Index source : sources) cache_.find(source);  // so that no hit is evicted below
  std::vector<const T*> rows;
  for (const Index source : sources) {
    const std::span<T> held = cache_.extend(source, length);
    rows.push_back(held.data());
    if (held.size() >= length) continue;
    Shortfall& shortfall = by_filled[held.size()];
    shortfall.sources.push_back(source);
    shortfall.ends.push_back(held.data() + held.size());
  }
  // Each stretch of columns is computed once, for all the rows that lack it.
  Shortfall lacking;
  for (auto next = by_filled.begin(); next != by_filled.end();) {
    const auto& [begin, shortfall] = *next++;
    const std::size_t end = next == by_filled.end() ? length : next->first;
    lacking.sources.insert(lacking.sources.end(), shortfall.sources.begin(),
                           shortfall.sources.end());
    lacking.ends.insert(lacking.ends.end(), shortfall.ends.begin(), shortfall.ends.end());
    source_.block(lacking.sources, cache_.columns().subspan(begin, end - begin),
                  lacking.ends.data(), workers);
    for (T*& row_end : lacking.ends) row_end += end - begin;
  }
  return rows;
}

template <class T>
void CachedGram<T>::add_sums(Indices sources, std::span<const double> weights, Indices targets,
                             double* sums, Workers& workers) {
  if (sources.empty() || targets.empty()) return;
  const bool is_move = cache_.focus(targets, sources, workers);
  const bool fetches =
      is_move ? sources.size() <= cache_.capacity()
              : std::ranges::none_of(sources, [&](Index row) { return cache_.find(row).empty(); });
  for (const bool is_placed : {true, false}) {
    const std::vector<Index> part = indices_where(targets.size(), [&](std::size_t t) {
      return (cache_.place(targets[t]) >= 0) == is_placed;
    });
    if (part.empty()) continue;
    std::vector<Index> columns(part.size());
    std::ranges::transform(part, columns.begin(), [&](Index t) { return targets[t]; });
    std::vector<double> totals(part.size());
    if (is_placed && fetches) {
      for (Index& column : columns) column = cache_.place(column);
      const std::size_t length = std::ranges::max(columns) + 1;
      add_stored_rows<T>(fetch(sources, length, workers), length, weights, columns, totals.data(),
                         workers);
    } else {
      add_sums_by_tiles(*this, sources, weights, columns, totals.data(), tile_, workers);
    }
    for (std::size_t i = 0; i < part.size(); ++i) sums[part[i]] += totals[i];
  }
}

// Row by row, each value between two new rows is computed twice. All at once, those are computed
// once, and the rest are already in the old rows.
template <class T>
void CachedGram<T>::expect_new_sources(double count, Workers& workers) {
  const std::size_t size = cache_.columns().size();
  const std::size_t old = cache_.size();
  const auto rest = static_cast<double>(size - old);
  if (!traits().is_symmetric || !cache_.can_hold_all() || rest == 0 ||
      2 * count * static_cast<double>(size) < rest * rest)
    return;
  cache_.order_columns_as_rows(workers);
  const Indices columns = cache_.columns();
  fetch(columns.first(old), size, workers);
  std::vector<T*> rows;
  for (const Index row : columns) rows.push_back(cache_.extend(row, size).data());
  source_.square(columns.subspan(old), rows[old] + old, cache_.stride(), workers);
  workers.for_ranges(size - old, simd::kBlockStep, static_cast<double>(old),
                     [&](std::size_t begin, std::size_t end) {
                       simd::typed_loops<T>().transpose(rows[0] + old + begin, cache_.stride(), old,
                                                        end - begin, &rows[old + begin], 0);
                     });
}

template <class T>
typename CachedGram<T>::Lookup CachedGram<T>::look_up(Indices rows, Indices columns) {
  Lookup result{std::vector<Index>(columns.size()), std::vector<const T*>(rows.size()), {}, {}};
  std::ranges::transform(columns, result.places.begin(),
                         [&](Index row) { return cache_.place(row); });
  const auto [first, last] = std::ranges::minmax(result.places);
  for (std::size_t r = 0; r < rows.size(); ++r) {
    if (const std::span<const T> row = cache_.find(rows[r]);
        first >= 0 && std::cmp_less(last, row.size())) {
      result.held[r] = row.data();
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
