#pragma once

#include <cstddef>
#include <vector>

#include "base/buffer.hpp"
#include "kernel/gram.hpp"
#include "kernel/lru.hpp"

namespace widemargin {

// Keeps the most recently used rows of another Gram, for one solver at a time.
//
// All cached rows span the same columns: the first targets asked for, until those no longer cover a
// request, or until the cache is full and the solver has shrunk to far fewer. Results have the same
// bits whatever the cache holds.
template <class T>
class CachedGram : public Gram<T> {
 public:
  // Rows live in `storage`, within `bytes`, except that there is always room for kFewestRows.
  CachedGram(Gram<T>& source, Buffer<std::byte>& storage, std::size_t bytes)
      : source_(source), storage_(storage), bytes_(bytes) {}

  void block(Indices rows, Indices columns, T* const* out, Workers& workers) override;
  void square(Indices rows, T* out, std::size_t stride, Workers& workers) override;
  void add_sums(Indices sources, std::span<const double> weights, Indices targets, double* sums,
                Workers& workers) override;
  const typename Gram<T>::Traits& traits() const override { return source_.traits(); }

  static constexpr std::size_t kFewestRows = 16;

 private:
  // Where each wanted column lies in a cached row; empty if one of them does not.
  std::vector<Index> places_of(Indices wanted) const;
  void restart_with(Indices columns);
  T* slot(std::size_t number) const;
  // The rows of at most capacity sources, computing those that are missing.
  std::vector<const T*> fetch(Indices sources, Workers& workers);

  Gram<T>& source_;
  Buffer<std::byte>& storage_;
  std::size_t bytes_;
  std::vector<Index> columns_;
  std::vector<Index> place_of_row_;
  std::size_t stride_ = 0;
  Lru lru_;
};

}  // namespace widemargin
