#include "kernel/duplicates.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>

namespace widemargin {
namespace {

template <class S>
std::uint64_t hash_of(RowView<S> row) {
  std::uint64_t hash = 0;
  for (std::size_t k = 0; k < row.size; ++k) {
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

}  // namespace

std::vector<Index> find_twins(const Matrix& data, Workers& workers) {
  const std::size_t n = data.height;
  std::vector<std::uint64_t> hashes(n);
  workers.for_ranges(n, 1, 2 + data.stored_per_row(), [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      hashes[i] = data.visit_row(i, [](auto row) { return hash_of(row); });
    }
  });
  std::vector<Index> twins(n, kUnique);
  std::vector<Index> table(std::bit_ceil(3 * n), kUnique);  // open addressing
  const std::size_t mask = table.size() - 1;
  for (const Index i : index_range(0, n)) {
    if (i % 65536 == 65535) workers.checkpoint();
    std::size_t at = hashes[i] & mask;
    while (table[at] != kUnique && hashes[table[at]] != hashes[i]) at = (at + 1) & mask;
    if (table[at] == kUnique) {
      table[at] = i;
    } else if (are_equal(data, table[at], i)) {
      twins[i] = twins[table[at]] = table[at];
    }
  }
  return twins;
}

}  // namespace widemargin
