#pragma once

#include <cmath>
#include <utility>
#include <vector>

#include "kernel/gram.hpp"
#include "kernel/stored_rows.hpp"

namespace widemargin {

// A kernel matrix held whole, row by row, as values of type S.
template <class T, class S>
class TableGram : public Gram<T> {
 public:
  // Picking a working set's block out of a large table misses the processor's cache, so `blocks`
  // may compute those instead. They only steer the steps, and need not agree to the last bit.
  TableGram(const S* values, std::size_t stride, typename Gram<T>::Traits traits,
            Gram<T>* blocks = nullptr)
      : values_(values), stride_(stride), traits_(std::move(traits)), blocks_(blocks) {
    traits_.sum_error = kRoundoff<double>;
    traits_.most_cheap_targets = traits_.rows / kValuesPerPick;
    traits_.caching = Caching::never;
  }

  void block(Indices rows, Indices columns, T* const* out, Workers& workers) override {
    gather_block<S>(starts(rows), columns, out, workers);
  }

  void square(Indices rows, T* out, std::size_t stride, Workers& workers) override {
    if (blocks_) return blocks_->square(rows, out, stride, workers);
    if (!traits_.is_symmetric) return Gram<T>::square(rows, out, stride, workers);
    gather_square<S>(starts(rows), rows, out, stride, workers);
  }

  void add_sums(Indices sources, std::span<const double> weights, Indices targets, double* sums,
                Workers& workers) override {
    add_stored_rows<S>(starts(sources), traits_.rows, weights, targets, sums, workers);
  }

  const typename Gram<T>::Traits& traits() const override { return traits_; }

 private:
  std::vector<const S*> starts(Indices rows) const {
    return stored_row_starts(values_, stride_, rows);
  }

  const S* values_;
  std::size_t stride_;
  typename Gram<T>::Traits traits_;
  Gram<T>* blocks_;
};

// The traits of a kernel whose values are given, and so exact; diagonal(i) is K(i, i).
template <class Diagonal>
Gram<double>::Traits given_kernel_traits(std::size_t rows, Diagonal&& diagonal) {
  Gram<double>::Traits traits{.rows = rows, .sum_error = kRoundoff<double>};
  traits.error.assign(rows, 0);
  for (std::size_t i = 0; i < rows; ++i) traits.size.push_back(std::sqrt(std::abs(diagonal(i))));
  return traits;
}

}  // namespace widemargin
