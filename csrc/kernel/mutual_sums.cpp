#include "kernel/mutual_sums.hpp"

#include <algorithm>

#include "base/buffer.hpp"
#include "kernel/stored_rows.hpp"
#include "simd/dispatch.hpp"

namespace widemargin {

void add_mutual_sums(Gram<double>& gram, Indices rows, std::span<const double> weights,
                     double* sums, Workers& workers) {
  // A band of rows is packed again for each of its tiles, so those are wide.
  constexpr std::size_t kHeight = 512;
  constexpr std::size_t kWidth = 1024;
  if (rows.empty()) return;
  const std::size_t stride = padded_stride(std::min(kWidth, rows.size()));
  const std::size_t most_rows = std::min(kHeight, rows.size());
  Buffer<double> storage;
  const std::vector<double*> tile =
      row_starts(storage.reserve(most_rows * stride), most_rows, stride);
  for (std::size_t top = 0; top < rows.size(); top += kHeight) {
    const Indices band = rows.subspan(top, std::min(kHeight, rows.size() - top));
    const auto add_columns = [&](std::size_t left, std::size_t width) {
      workers.for_ranges(
          width, simd::kBlockStep, kReadNanoseconds * static_cast<double>(band.size()),
          [&](std::size_t begin, std::size_t end) {
            simd::typed_loops<double>().combine_rows(
                {tile.data(), &weights[top], band.size(), nullptr, begin, end}, sums + left);
          });
    };
    for (std::size_t left = 0; left < top; left += kWidth) {
      const std::size_t width = std::min(kWidth, top - left);
      gram.block(band, rows.subspan(left, width), tile.data(), workers);
      add_columns(left, width);
      workers.for_ranges(band.size(), 1, kReadNanoseconds * static_cast<double>(width),
                         [&](std::size_t begin, std::size_t end) {
                           for (std::size_t r = begin; r < end; ++r) {
                             sums[top + r] += simd::dot(tile[r], &weights[left], width);
                           }
                         });
    }
    gram.square(band, storage.data(), stride, workers);
    add_columns(top, band.size());
  }
}

}  // namespace widemargin
