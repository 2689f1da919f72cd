#include "kernel/mutual_sums.hpp"

#include <algorithm>

#include "base/buffer.hpp"
#include "simd/dispatch.hpp"

namespace widemargin {

void add_mutual_sums(Gram<double>& gram, Indices rows, std::span<const double> weights,
                     double* sums, Workers& workers) {
  constexpr std::size_t kSide = 512;
  if (rows.empty()) return;
  const std::size_t side = std::min(kSide, rows.size());
  const std::size_t stride = padded_stride(side);
  Buffer<double> storage;
  const std::vector<double*> tile = row_starts(storage.reserve(side * stride), side, stride);
  const auto band = [&](std::size_t first) {
    return rows.subspan(first, std::min(kSide, rows.size() - first));
  };
  for (std::size_t top = 0; top < rows.size(); top += kSide) {
    const std::size_t height = band(top).size();
    for (std::size_t left = 0; left < top; left += kSide) {
      gram.block(band(top), band(left), tile.data(), workers);
      simd::typed_loops<double>().combine_rows(
          {tile.data(), &weights[top], height, nullptr, 0, kSide}, sums + left);
      for (std::size_t r = 0; r < height; ++r) {
        sums[top + r] += simd::dot(tile[r], &weights[left], kSide);
      }
    }
    gram.square(band(top), storage.data(), stride, workers);
    simd::typed_loops<double>().combine_rows(
        {tile.data(), &weights[top], height, nullptr, 0, height}, sums + top);
  }
}

}  // namespace widemargin
