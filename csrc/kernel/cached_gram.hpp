#pragma once

#include <cstddef>
#include <vector>

#include "base/buffer.hpp"
#include "kernel/gram.hpp"
#include "kernel/row_cache.hpp"

namespace widemargin {

// Keeps rows of another Gram, for one solver at a time. Results have the same bits whatever the
// cache holds.
//
// Sums whose sources are among their targets are taken for the solver's moves, which will recur.
// Other sums and blocks use the values that are at hand, but displace none.
template <class T>
class CachedGram : public Gram<T> {
 public:
  // It is asked about at most `most_rows` different rows, and keeps `bytes` of them in `storage`.
  CachedGram(Gram<T>& source, std::size_t most_rows, Buffer<std::byte>& storage, std::size_t bytes)
      : source_(source), cache_(source.traits().rows, most_rows, storage, bytes) {}

  void block(Indices rows, Indices columns, T* const* out, Workers& workers) override;
  void square(Indices rows, T* out, std::size_t stride, Workers& workers) override;
  void add_sums(Indices sources, std::span<const double> weights, Indices targets, double* sums,
                Workers& workers) override;
  Gram<T>& uncached() override { return source_; }
  void expect_new_sources(double count, Workers& workers) override;
  const typename Gram<T>::Traits& traits() const override { return source_.traits(); }

 private:
  struct Lookup {
    std::vector<Index> places;         // of the columns
    std::vector<const T*> held;        // null for each row that lacks any of them
    std::vector<std::size_t> missing;  // the positions of those
    std::vector<Index> missing_rows;
  };

  Lookup look_up(Indices rows, Indices columns);
  // The rows of sources that fit the cache together, computed at least as far as `length`.
  std::vector<const T*> fetch(Indices sources, std::size_t length, Workers& workers);

  Gram<T>& source_;
  RowCache<T> cache_;
  Buffer<T> tile_;
};

}  // namespace widemargin
