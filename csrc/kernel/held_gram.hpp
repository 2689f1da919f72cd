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
  // The rows are distinct. They are padded as a working set of them all would be, with zeros.
  // `source` has a Gram's square and traits.
  template <class Source>
  HeldGram(Source& source, Indices rows, Buffer<std::byte>& storage, Workers& workers)
      : traits_(source.traits()),
        rows_(rows.begin(), rows.end()),
        stride_(padded_stride(rows.size())) {
    rows_.resize(round_up(rows.size(), simd::kBlockStep), rows.front());
    const std::size_t bytes = rows_.size() * stride_ * sizeof(T);
    values_ = reinterpret_cast<T*>(storage.reserve(bytes + traits_.rows * sizeof(Index)));
    place_of_row_ = reinterpret_cast<Index*>(storage.data() + bytes);
    for (std::size_t r = 0; r < rows.size(); ++r) place_of_row_[rows[r]] = static_cast<Index>(r);
    source.square(rows, values_, stride_, workers);
    for (std::size_t r = 0; r < rows_.size(); ++r) {
      T* const row = values_ + r * stride_;
      std::fill(row + (r < rows.size() ? rows.size() : 0), row + rows_.size(), T{0});
    }
  }

  void block(Indices rows, Indices columns, T* const* out, Workers& workers) override {
    gather_block<T>(starts(rows), places(columns), out, workers);
  }

  const T* held_square(Indices rows) const override {
    return std::ranges::equal(rows, rows_) ? values_ : nullptr;
  }

  void add_sums(Indices sources, std::span<const double> weights, Indices targets, double* sums,
                Workers& workers) override {
    add_stored_rows<T>(starts(sources), rows_.size(), weights, places(targets), sums, workers);
  }

  const typename Gram<T>::Traits& traits() const override { return traits_; }

 private:
  std::vector<Index> places(Indices rows) const {
    std::vector<Index> result(rows.size());
    for (std::size_t r = 0; r < rows.size(); ++r) result[r] = place_of_row_[rows[r]];
    return result;
  }

  std::vector<const T*> starts(Indices rows) const {
    return stored_row_starts<T>(values_, stride_, places(rows));
  }

  const typename Gram<T>::Traits& traits_;
  std::vector<Index> rows_;
  std::size_t stride_;
  T* values_;
  Index* place_of_row_;  // set for the held rows only
};

}  // namespace widemargin
