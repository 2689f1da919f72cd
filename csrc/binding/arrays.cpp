#include "binding/arrays.hpp"

#include <algorithm>
#include <limits>

namespace widemargin::binding {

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
    view_.columns = columns_.data();
    view_.offsets = offsets_.data();
    const std::span<const std::int64_t> offsets = span_of(offsets_);
    require(!offsets.empty() && offsets.size() - 1 == view_.height && offsets.front() == 0 &&
                std::ranges::is_sorted(offsets) &&
                offsets.back() <= std::min(values_.size(), columns_.size()),
            "the sparse matrix's index pointers do not match its shape and data");
    bool ordered = true;
    for (std::size_t i = 0; i < view_.height; ++i) {
      Index previous = -1;
      for (std::int64_t k = offsets[i]; k < offsets[i + 1]; ++k) {
        ordered &= view_.columns[k] > previous;
        previous = view_.columns[k];
      }
      ordered &= std::cmp_less(previous, view_.width);
    }
    require(ordered, "the sparse matrix's column indices must increase within its width");
  }
  constexpr std::size_t kLimit = std::numeric_limits<Index>::max();
  require(view_.height <= kLimit / 2 && view_.width <= kLimit && view_.width > 0,
          "the matrix has no columns, or is too large");
}

}  // namespace widemargin::binding
