#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/buffer.hpp"
#include "base/workers.hpp"
#include "kernel/lru.hpp"

namespace widemargin {

// Memory for some rows of a square matrix, over some of its columns. It decides which, and computes
// nothing.
//
// Each of those columns has the same *place* in every row, and a row holds the first so many
// places. Rows start with room for all columns. Once the rows in use no longer fit, they give up
// columns that are out of use, to make room for more rows.
template <class T>
class RowCache {
 public:
  // For up to `most_columns` different ones of the matrix's `size` columns, and as many rows.
  RowCache(std::size_t size, std::size_t most_columns, Buffer<std::byte>& storage,
           std::size_t bytes);

  std::size_t capacity() const { return lru_.capacity(); }
  std::size_t size() const { return lru_.size(); }
  std::size_t stride() const { return stride_; }
  // Whether every column has a place, and there is room for as many rows.
  bool can_hold_all() const {
    return columns_.size() == most_columns_ && capacity() == most_columns_;
  }
  // By place.
  Indices columns() const { return columns_; }
  // −1 for a column that has none.
  Index place(Index column) const { return place_of_column_[column]; }

  // Rows and columns with these numbers are in use from now on, the `wanted` rows first of all.
  // Gives places to as many as it can. It moves nothing, and returns false, unless those rows are
  // among the numbers.
  bool focus(Indices in_use, Indices wanted, Workers& workers);

  // The values that the row holds, if any. This counts as using it.
  std::span<T> find(Index row);

  // The same, evicting another row if need be. The caller fills it on to `length` values.
  std::span<T> extend(Index row, std::size_t length);

  // If it can hold all: gives each row's own column the place that the row has in memory. Rows that
  // are then added in the order of their columns complete a symmetric matrix.
  void order_columns_as_rows(Workers& workers);

 private:
  std::span<T> values(std::size_t slot) const { return {storage_ + slot * stride_, filled_[slot]}; }
  bool is_in_use(Index number) const { return last_focus_[number] == focuses_; }
  std::size_t stride_for(std::size_t columns_in_use, Indices wanted);
  // The places of the columns that pass the test, then those of the others.
  template <class Test>
  std::vector<Index> places_led_by(Test&& test) const;
  // Keeps the columns at these places, in this order.
  void rearrange(std::vector<Index> old_places, std::size_t stride, Workers& workers);

  std::size_t most_columns_;
  std::size_t stride_;
  std::size_t room_;  // in values
  T* storage_;
  Lru lru_;
  std::vector<std::size_t> filled_;  // for each slot
  std::vector<Index> columns_;
  std::vector<Index> place_of_column_;
  std::vector<std::uint32_t> last_focus_;  // in which each number was in use
  std::uint32_t focuses_ = 0;
};

}  // namespace widemargin
