#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>

#include "base/buffer.hpp"
#include "base/matrix.hpp"
#include "kernel/encoding.hpp"
#include "kernel/gram.hpp"
#include "kernel/linear_gram.hpp"

namespace widemargin {

// Up to this many rows, float64 alone is quicker than float32 followed by its check.
inline constexpr std::size_t kSmallProblem = 128;
// The float64 matrix of this many rows, 32 MB, is within any fit's memory limit.
inline constexpr std::size_t kRowsOfSmallMatrix = 2048;

// A training set's kernel matrix, exact in float64 and, where that is worth having, fast in
// float32. It refers to the caller's data, which must outlive it.
class TrainingKernel {
 public:
  // Fills out[r][c] with K(rows[r], columns[c]).
  using Callback = std::function<void(Indices rows, Indices columns, double* const* out)>;

  // `zero_sum` promises that every problem's coefficients sum to zero.
  TrainingKernel(const Matrix& data, const Kernel& kernel, bool zero_sum, Workers& workers);
  explicit TrainingKernel(const Matrix& precomputed);
  // The callback is asked for at most `cache_bytes` of values at a time, or one row.
  TrainingKernel(Callback callback, std::span<const double> diagonal, std::size_t cache_bytes);

  // For very wide rows it is left open whether to compute the whole matrix in float64, or to use
  // float32 as usual. Until it is prepared either way, values are computed in float64 as they are
  // needed.
  bool is_prepared() const { return !unprepared_rows_; }
  void prepare(bool holds_whole, Workers& workers);

  // Computes the whole matrix for many solves to share, if it fits in `bytes` and is quicker to
  // read than to compute. It holds float64 values rounded to float32, which leaves little to
  // recheck. It must be prepared first. Returns the bytes used.
  std::size_t tabulate(std::size_t bytes, Workers& workers);

  // The largest class for which ClassTables pay; 0 if they never do.
  std::size_t most_rows_in_class_table() const;
  // What a solve takes for wide or long sparse rows: a map of the columns, and bulky panels.
  double width_bytes(std::size_t problem_rows) const;
  // What its copies of the rows leave of twice their size.
  std::size_t spare_bytes() const;

  std::size_t rows() const { return exact_->traits().rows; }
  Gram<double>& exact() const { return exact_table_ ? *exact_table_ : *exact_; }
  Gram<float>* fast() const { return tabulated_ ? tabulated_.get() : fast_.get(); }
  const LinearGram* linear() const { return dynamic_cast<const LinearGram*>(exact_.get()); }
  bool is_held_whole() const { return exact_table_ != nullptr; }
  // Whether its values come from the features, each time that they are asked for.
  bool computes_values() const { return encoding_ && !linear() && !tabulated_ && !exact_table_; }
  bool uses_cache(std::size_t problem_rows) const {
    return !tabulated_ && exact().traits().worth_caching(problem_rows);
  }
  // See find_twins; empty if the whole matrix is given or held.
  Indices twins() const { return twins_; }
  // Whether blocks may be asked for only by the thread that made the call.
  bool is_serial() const { return serial_; }

 private:
  bool has_costly_blocks() const;

  std::unique_ptr<Encoding> encoding_;
  std::size_t value_bytes_ = 0;  // in the caller's rows
  std::optional<Matrix> unprepared_rows_;
  Buffer<float> table_;
  std::unique_ptr<Gram<double>> exact_;
  Buffer<double> exact_values_;
  std::unique_ptr<Gram<double>> exact_table_;
  std::unique_ptr<Gram<float>> fast_;
  std::unique_ptr<Gram<float>> tabulated_;
  std::vector<Index> twins_;
  bool serial_ = false;
};

}  // namespace widemargin
