#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "base/buffer.hpp"
#include "kernel/gram.hpp"
#include "kernel/stored_rows.hpp"

namespace widemargin {

// The whole kernel matrix of a few of another Gram's rows, for all the solves on them to share. It
// may be asked about those rows only.
template <class T>
class HeldGram : public Gram<T> {
 public:
  // `rows` are in increasing order, and their values go in `storage`.
  HeldGram(Gram<T>& source, Indices rows, Buffer<std::byte>& storage, Workers& workers)
      : traits_(source.traits()),
        rows_(rows.begin(), rows.end()),
        stride_(padded_stride(rows.size())),
        values_(reinterpret_cast<T*>(storage.reserve(rows.size() * stride_ * sizeof(T)))) {
    source.square(rows, values_, stride_, workers);
  }

  // The solver asks for all the rows in order, and then for some padding.
  void block(Indices rows, Indices columns, T* const* out, Workers&) override {
    const std::vector<Index> at = places(columns);
    const std::vector<const T*> from = starts(rows);
    const std::size_t in_order = count_in_order(columns);
    for (std::size_t r = 0; r < rows.size(); ++r) {
      std::copy_n(from[r], in_order, out[r]);
      for (std::size_t c = in_order; c < at.size(); ++c) out[r][c] = from[r][at[c]];
    }
  }

  void add_sums(Indices sources, std::span<const double> weights, Indices targets, double* sums,
                Workers& workers) override {
    const std::vector<Index> at = places(targets);
    StoredRowSum sum(at, rows_.size());
    sum.include<T>(starts(sources), weights.data(), workers);
    sum.add_to(sums);
  }

  const typename Gram<T>::Traits& traits() const override { return traits_; }

 private:
  std::size_t count_in_order(Indices rows) const {
    return std::ranges::mismatch(rows, rows_).in1 - rows.begin();
  }

  std::vector<Index> places(Indices rows) const {
    std::vector<Index> result = index_range(0, rows.size());
    for (std::size_t r = count_in_order(rows); r < rows.size(); ++r) {
      result[r] = static_cast<Index>(std::ranges::lower_bound(rows_, rows[r]) - rows_.begin());
    }
    return result;
  }

  std::vector<const T*> starts(Indices rows) const {
    std::vector<const T*> result;
    result.reserve(rows.size());
    for (const Index place : places(rows)) result.push_back(values_ + place * stride_);
    return result;
  }

  const typename Gram<T>::Traits& traits_;
  std::vector<Index> rows_;
  std::size_t stride_;
  T* values_;
};

}  // namespace widemargin
