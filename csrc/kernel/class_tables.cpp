#include "kernel/class_tables.hpp"

#include <algorithm>

#include "base/turns.hpp"
#include "kernel/stored_rows.hpp"

namespace widemargin {

ClassTables::ClassTables(Gram<double>& source, std::span<const std::vector<Index>> members,
                         std::size_t most_rows, std::size_t bytes, std::size_t lanes,
                         const std::function<bool()>& is_too_late, Workers& workers)
    : source_(source),
      traits_(source.traits()),
      tables_(members.size()),
      strides_(members.size()),
      class_of_row_(traits_.rows),
      place_of_row_(traits_.rows) {
  traits_.caching = Caching::never;
  traits_.nanoseconds_per_value = kReadNanoseconds;
  std::vector<std::size_t> offsets(members.size() + 1);
  for (std::size_t c = 0; c < members.size(); ++c) {
    const std::size_t size = members[c].size();
    strides_[c] = size <= most_rows ? padded_stride(size) : 0;
    const std::size_t end = offsets[c] + size * strides_[c];
    offsets[c + 1] = end * sizeof(double) <= bytes ? end : offsets[c];
    for (std::size_t place = 0; place < size; ++place) {
      class_of_row_[members[c][place]] = static_cast<Index>(c);
      place_of_row_[members[c][place]] = static_cast<Index>(place);
    }
  }
  bytes_ = offsets.back() * sizeof(double);
  values_.reserve(offsets.back());
  const double nanoseconds =
      static_cast<double>(offsets.back()) * source.traits().nanoseconds_per_value / 2;
  Turns turns(members.size(), lanes);
  workers.for_tasks(lanes, nanoseconds, [&](std::size_t) {
    while (const auto turn = turns.next()) {
      const std::size_t c = *turn;
      if (offsets[c + 1] == offsets[c] || is_too_late()) continue;
      tables_[c] = values_.data() + offsets[c];
      source.square(members[c], tables_[c], strides_[c], workers);
    }
  });
}

void ClassTables::square(Indices rows, double* out, std::size_t stride, Workers& workers) const {
  if (!tables_[class_of_row_[rows.front()]] || !tables_[class_of_row_[rows.back()]])
    return source_.square(rows, out, stride, workers);
  const auto is_first = [&](Index row) { return class_of_row_[row] == class_of_row_[rows[0]]; };
  const std::size_t split = std::ranges::partition_point(rows, is_first) - rows.begin();
  const Indices first = rows.first(split);
  const Indices second = rows.subspan(split);
  double* const lower = out + split * stride;
  source_.block(second, first, row_starts(lower, second.size(), stride).data(), workers);
  simd::typed_loops<double>().transpose(lower, stride, second.size(), split,
                                        row_starts(out, split, stride).data(), split);
  copy_square(first, out, stride, workers);
  copy_square(second, lower + split, stride, workers);
}

void ClassTables::copy_square(Indices rows, double* out, std::size_t stride,
                              Workers& workers) const {
  const Index own = class_of_row_[rows[0]];
  std::vector<Index> places(rows.size());
  std::ranges::transform(rows, places.begin(), [&](Index row) { return place_of_row_[row]; });
  gather_block<double>(stored_row_starts<double>(tables_[own], strides_[own], places), places,
                       row_starts(out, rows.size(), stride).data(), workers);
}

}  // namespace widemargin
