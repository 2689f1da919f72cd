#include "kernel/duplicates.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

namespace widemargin {
namespace {

// Long rows nearly always differ within a few spread values, so only the others are read whole.
constexpr double kLongRow = 512;
constexpr std::size_t kGlancedValues = 32;

template <class S>
std::uint64_t hash_of(RowView<S> row, std::size_t step) {
  std::uint64_t hash = 0;
  for (std::size_t k = 0; k < row.size; k += step) {
    std::uint64_t x =
        std::bit_cast<std::uint64_t>(double{row.values[k]}) + row.column(k) * 0x9E3779B97F4A7C15;
    x = (x ^ (x >> 31)) * 0xD6E8FEB86659FD93;
    hash += x ^ (x >> 32);
  }
  return hash;
}

bool are_equal(const Matrix& data, Index i, Index j) {
  return data.visit_row(i, [&]<class S>(RowView<S> x) {
    const RowView<S> y = data.row<S>(j);
    return x.size == y.size && std::equal(x.values, x.values + x.size, y.values) &&
           (!x.columns || std::equal(x.columns, x.columns + x.size, y.columns));
  });
}

// As find_twins, for rows that have the same hash and that `match`.
template <class Match>
std::vector<Index> pair_up(std::span<const std::uint64_t> hashes, Workers& workers, Match match) {
  const std::size_t n = hashes.size();
  std::vector<Index> twins(n, kUnique);
  std::vector<Index> table(std::bit_ceil(3 * n), kUnique);  // open addressing
  const std::size_t mask = table.size() - 1;
  for (const Index i : index_range(0, n)) {
    if (i % 65536 == 65535) workers.checkpoint();
    std::size_t at = hashes[i] & mask;
    while (table[at] != kUnique && hashes[table[at]] != hashes[i]) at = (at + 1) & mask;
    if (table[at] == kUnique) {
      table[at] = i;
    } else if (match(table[at], i)) {
      twins[i] = twins[table[at]] = table[at];
    }
  }
  return twins;
}

}  // namespace

std::vector<Index> find_twins(const Matrix& data, Workers& workers) {
  std::vector<std::uint64_t> hashes(data.height);
  std::vector<Index> suspects = index_range(0, data.height);
  const auto hash_suspects = [&](auto hash) {
    workers.for_ranges(suspects.size(), 1, 2 + data.stored_per_row(),
                       [&](std::size_t begin, std::size_t end) {
                         for (std::size_t s = begin; s < end; ++s)
                           hashes[suspects[s]] = data.visit_row(suspects[s], hash);
                       });
  };
  if (data.stored_per_row() > kLongRow) {
    hash_suspects([](auto row) { return hash_of(row, 1 + row.size / kGlancedValues); });
    const std::vector<Index> alike = pair_up(hashes, workers, [](Index, Index) { return true; });
    std::erase_if(suspects, [&](Index i) { return alike[i] == kUnique; });
  }
  hash_suspects([](auto row) { return hash_of(row, 1); });
  return pair_up(hashes, workers, [&](Index i, Index j) { return are_equal(data, i, j); });
}

}  // namespace widemargin
