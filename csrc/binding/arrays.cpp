#include "binding/arrays.hpp"

#include <algorithm>
#include <limits>

namespace widemargin::binding {
namespace {

// Columns may step back only where a row begins. Counting both kinds of step needs no loop for each
// row, and no branch.
bool are_ordered(const Matrix& rows) {
  constexpr std::size_t kStretch = 1 << 20;  // 32-bit counts fill twice the lanes
  const std::size_t stored = rows.stored();
  if (stored == 0) return true;
  const Index* const columns = rows.columns;
  const auto last = static_cast<Index>(rows.width - 1);
  std::size_t steps_back = 0;
  Index outside = columns[0] < 0 || columns[0] > last ? -1 : 0;
  for (std::size_t begin = 1; begin < stored; begin += kStretch) {
    Index count = 0;
    for (std::size_t k = begin; k < std::min(stored, begin + kStretch); ++k) {
      count += static_cast<Index>(columns[k] <= columns[k - 1]);
      outside |= columns[k] | -static_cast<Index>(columns[k] > last);
    }
    steps_back += count;
  }
  for (std::size_t i = 1; i < rows.height; ++i) {
    const std::size_t begin = rows.offsets[i];
    if (begin == 0 || begin == stored) continue;
    steps_back -= static_cast<std::size_t>(columns[begin] <= columns[begin - 1]) &
                  static_cast<std::size_t>(rows.offsets[i] != rows.offsets[i + 1]);
  }
  return outside >= 0 && steps_back == 0;
}

}  // namespace

int affordable_threads(const Matrix& rows, int threads) {
  constexpr std::size_t kSpareBytes = 24 << 20;
  constexpr std::size_t kFewest = 4;
  if (!rows.is_sparse()) return threads;
  const std::size_t bytes = kSpareBytes + rows.stored() * sizeof(Index);
  return static_cast<int>(std::min<std::size_t>(
      std::max(threads, 1), std::max(kFewest, bytes / (rows.width * sizeof(Index)))));
}

void HeldMatrix::hold_values(const py::object& values) {
  view_.is_float32 = py::isinstance<py::array_t<float>>(values);
  values_ = view_.is_float32 ? py::array(Array<float>(values)) : py::array(Array<double>(values));
  view_.values = values_.data();
}

HeldMatrix::HeldMatrix(const py::object& source) {
  if (py::isinstance<py::array>(source)) {
    hold_values(source);
    require(values_.ndim() == 2, "the matrix must have two dimensions");
    view_.height = values_.shape(0);
    view_.width = values_.shape(1);
  } else {
    hold_values(source.attr("data"));
    columns_ = Array<Index>(source.attr("indices"));
    offsets_ = Array<std::int64_t>(source.attr("indptr"));
    std::tie(view_.height, view_.width) =
        source.attr("shape").cast<std::pair<std::size_t, std::size_t>>();
    require(values_.ndim() == 1 && columns_.ndim() == 1 && offsets_.ndim() == 1,
            "the sparse matrix's data, indices and index pointers must have one dimension");
    view_.columns = columns_.data();
    view_.offsets = offsets_.data();
    const std::span<const std::int64_t> offsets = span_of(offsets_);
    require(!offsets.empty() && offsets.size() - 1 == view_.height && offsets.front() == 0 &&
                std::ranges::is_sorted(offsets) &&
                offsets.back() <= std::min(values_.size(), columns_.size()),
            "the sparse matrix's index pointers do not match its shape and data");
  }
  constexpr std::size_t kLimit = std::numeric_limits<Index>::max();
  require(view_.height <= kLimit / 2 && view_.width <= kLimit && view_.width > 0,
          "the matrix has no columns, or is too large");
  require(!view_.is_sparse() || are_ordered(view_),
          "the sparse matrix's column indices must increase within its width");
}

}  // namespace widemargin::binding
