#pragma once

#include <cstddef>
#include <vector>

#include "base/buffer.hpp"
#include "kernel/gram.hpp"
#include "kernel/lru.hpp"

namespace widemargin {

// Keeps the most recently used rows of another Gram, for one solver at a time.
//
// Columns are laid out in the order in which they were first asked for, and a row is computed only
// as far as it has been needed. When the cache is full and the solver has shrunk to far fewer
// columns, it starts again with shorter rows. Results have the same bits whatever the cache holds.
template <class T>
class CachedGram : public Gram<T> {
 public:
  // Rows of up to `most_columns` live in `storage`, within `bytes`, except that there is always
  // room for kFewestRows.
  CachedGram(Gram<T>& source, std::size_t most_columns, Buffer<std::byte>& storage,
             std::size_t bytes);

  void block(Indices rows, Indices columns, T* const* out, Workers& workers) override;
  void square(Indices rows, T* out, std::size_t stride, Workers& workers) override;
  void add_sums(Indices sources, std::span<const double> weights, Indices targets, double* sums,
                Workers& workers) override;
  const typename Gram<T>::Traits& traits() const override { return source_.traits(); }

  static constexpr std::size_t kFewestRows = 16;

 private:
  struct Lookup {
    std::vector<Index> places;         // of the columns
    std::vector<const T*> held;        // null for each row that lacks any of them
    std::vector<std::size_t> missing;  // the positions of those
    std::vector<Index> missing_rows;
  };

  Lookup look_up(Indices rows, Indices columns);
  void restart(std::size_t room);
  // Where each column lies in a cached row, giving new ones a place; empty if there is no room.
  std::vector<Index> place(Indices columns);
  T* slot(std::size_t number) const;
  // The rows of at most capacity sources, computed at least as far as `length`.
  std::vector<const T*> fetch(Indices sources, std::size_t length, Workers& workers);

  Gram<T>& source_;
  std::size_t most_columns_;
  Buffer<std::byte>& storage_;
  std::size_t bytes_;
  std::vector<Index> columns_;
  std::vector<Index> place_of_row_;
  std::size_t stride_ = 0;
  Lru lru_;
  std::vector<std::size_t> filled_;  // for each slot
};

}  // namespace widemargin
