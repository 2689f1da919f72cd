#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/buffer.hpp"
#include "kernel/encoding.hpp"
#include "kernel/far_rows.hpp"
#include "kernel/sparse_layout.hpp"
#include "simd/loops.hpp"

namespace widemargin {

// Up to `capacity` rows, transposed so that each fills one lane of the vector loops.
template <class T>
class Panel {
 public:
  static std::size_t capacity(const Encoding& encoding);
  // A bound on the error that add_sums adds, per unit of weight and of value.
  static double sum_error(const Encoding& encoding);
  // About how much memory a panel of so many rows takes, or a full one.
  static std::size_t bytes(const Encoding& encoding, std::size_t rows);
  static std::size_t bytes(const Encoding& encoding) { return bytes(encoding, capacity(encoding)); }
  // Whether it is so many times the size of its sparse rows that fetching it is the main cost.
  static bool is_bulky(const Encoding& encoding);
  // How many rows to run against a panel at a time: few enough to stay in cache for the next
  // panel, and enough to repay fetching this one.
  static std::size_t rows_per_pass(const Encoding& encoding);

  void pack(const simd::Rows<T>& rows, const Encoding& encoding);

  // Sets the lanes' weights: output o gives lane i the weight weights[o · count() + i].
  void weigh(std::span<const double> weights);

  // Names the packed panel that rows will meet after this one, to be fetched meanwhile.
  void precede(const Panel& next) { next_ = next.values_.data(); }

  std::size_t count() const { return count_; }
  std::size_t lanes() const { return lanes_; }

  // out[r · stride + lane] = K(row r, lane), for all lanes(), of which count() are meaningful.
  void values(const simd::Formula<T>& formula, const simd::Rows<T>& rows, T* out,
              std::size_t stride) const;

  // sums[r · stride + places[o]] += Σ weight(o, lane) · K(row r, lane)
  void add_sums(const simd::Formula<T>& formula, const simd::Rows<T>& rows, const Index* places,
                double* sums, std::size_t stride) const;

 private:
  template <class Use>
  void with_view(const simd::Rows<T>& rows, Use&& use) const;

  std::size_t count_ = 0;
  std::size_t lanes_ = 0;
  std::size_t outputs_ = 0;
  Buffer<T> values_;
  Buffer<std::uint8_t> marks_;  // in place of the values, if the rows are binary
  std::optional<T> unit_;       // the value that a mark stands for
  Buffer<T> norms_;
  Buffer<T> weights_;
  SparseLayout<T> layout_;
  const T* next_ = nullptr;
  FarRows far_;
};

}  // namespace widemargin
