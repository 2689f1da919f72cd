#pragma once

#include <cstdint>
#include <vector>

#include "base/buffer.hpp"
#include "base/matrix.hpp"
#include "base/workers.hpp"
#include "kernel/encoding.hpp"

namespace widemargin {

// Some rows of a matrix, encoded, with their norms.
template <class T>
class Points {
 public:
  // Encodes the given rows on this thread, reusing the storage.
  void assign(const Matrix& data, Indices rows, const Encoding& encoding);
  // Whether dense rows are already as they should be.
  static bool can_borrow(const Matrix& data, const Encoding& encoding);
  // Refers to the matrix's own values and columns, as far as those need no change.
  void assign_all(const Matrix& data, const Encoding& encoding, Workers& workers);

  std::size_t count() const { return count_; }
  double norm(std::size_t i) const { return norms_[i]; }
  std::size_t entries(std::size_t i) const {
    return offsets_.empty() ? width_ : offsets_[i + 1] - offsets_[i];
  }

  simd::Rows<T> all() const { return view(nullptr, count_); }
  simd::Rows<T> picked(Indices picks) const { return view(picks.data(), picks.size()); }
  Matrix matrix() const;

 private:
  simd::Rows<T> view(const Index* picks, std::size_t count) const;
  // In both, `over(body)` must call body(begin, end) on ranges that cover the rows.
  template <class Over>
  void count_entries(const Matrix& data, Indices rows, const Encoding& encoding, Over&& over);
  template <class Over>
  void encode(const Matrix& data, Indices rows, const Encoding& encoding, Over&& over);

  std::size_t count_ = 0;
  std::size_t width_ = 0;
  const T* borrowed_ = nullptr;
  const Index* borrowed_columns_ = nullptr;
  Buffer<T> values_;
  Buffer<T> norms_;
  Buffer<Index> columns_;
  std::vector<std::int64_t> offsets_;  // empty when dense
};

// Where a view's row r lies in its arrays.
template <class T>
std::size_t row_number(const simd::Rows<T>& rows, std::size_t r) {
  return rows.picks ? rows.picks[r] : r;
}

// Rows [begin, end) of a view.
template <class T>
simd::Rows<T> slice(simd::Rows<T> rows, std::size_t begin, std::size_t end) {
  rows.count = end - begin;
  if (rows.picks) {
    rows.picks += begin;
    return rows;
  }
  rows.norms += begin;
  if (rows.offsets) {
    rows.offsets += begin;
  } else {
    rows.values += begin * rows.width;
  }
  return rows;
}

}  // namespace widemargin
