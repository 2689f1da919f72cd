#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "base/buffer.hpp"
#include "kernel/gram.hpp"

namespace widemargin {

// Half of a pair's kernel matrix lies within its two classes, and is the same in all their other
// pairs. This keeps those values for the small classes, and makes whole squares from them.
class ClassTables {
 public:
  // It serves the classes of up to `most_rows`. They get tables while `bytes` and the time last,
  // which changes no value.
  // So many lanes fill them side by side, each with panels of its own.
  ClassTables(Gram<double>& source, std::span<const std::vector<Index>> members,
              std::size_t most_rows, std::size_t bytes, std::size_t lanes,
              const std::function<bool()>& is_too_late, Workers& workers);

  bool serves(std::size_t which) const { return strides_[which] > 0; }
  std::size_t bytes() const { return bytes_; }

  // As Gram::square, for some rows of one class followed by some of another, both served.
  void square(Indices rows, double* out, std::size_t stride, Workers& workers) const;

  // Those of a matrix that is read, not computed.
  const Gram<double>::Traits& traits() const { return traits_; }

 private:
  void copy_square(Indices rows, double* out, std::size_t stride, Workers& workers) const;

  Gram<double>& source_;
  Gram<double>::Traits traits_;
  std::size_t bytes_ = 0;
  Buffer<double> values_;
  std::vector<double*> tables_;
  std::vector<std::size_t> strides_;
  std::vector<Index> class_of_row_;
  std::vector<Index> place_of_row_;  // in its class
};

}  // namespace widemargin
