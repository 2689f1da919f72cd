#include "kernel/points.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <type_traits>
#include <utility>

#include "base/sum.hpp"
#include "simd/dispatch.hpp"

namespace widemargin {
namespace {

template <class T, class S>
void encode_dense(RowView<S> row, std::span<const double> centre, double multiplier,
                  std::span<T> out) {
  if (row.columns) {
    for (std::size_t k = 0; k < out.size(); ++k) {
      out[k] = centre.empty() ? 0 : static_cast<T>(-centre[k] * multiplier);
    }
    for (std::size_t k = 0; k < row.size; ++k) {
      const std::size_t column = row.columns[k];
      out[column] =
          static_cast<T>((row.values[k] - (centre.empty() ? 0 : centre[column])) * multiplier);
    }
  } else if (centre.empty()) {
    for (std::size_t k = 0; k < row.size; ++k) out[k] = static_cast<T>(row.values[k] * multiplier);
  } else {
    for (std::size_t k = 0; k < row.size; ++k) {
      out[k] = static_cast<T>((row.values[k] - centre[k]) * multiplier);
    }
  }
}

// Calls `visitor` with row i less the centre.
template <class Visitor>
auto visit_centred(const Matrix& data, Index i, std::span<const double> centre, Visitor&& visitor) {
  if (centre.empty()) return data.visit_row(i, visitor);
  thread_local Buffer<double> storage;
  const std::span<double> centred(storage.reserve(centre.size()), centre.size());
  data.visit_row(i, [&](auto row) { encode_dense(row, centre, 1, centred); });
  return visitor(RowView<double>{centred.data(), nullptr, centred.size()});
}

// Keeps the row's non-zeros, of which there are out.size().
template <class T, class S>
void encode_sparse(RowView<S> row, double multiplier, std::span<T> out, Index* columns) {
  for (std::size_t k = 0, kept = 0; kept < out.size() && k < row.size; ++k) {
    columns[kept] = static_cast<Index>(k);
    kept += row.values[k] != 0;
  }
  for (std::size_t kept = 0; kept < out.size(); ++kept) {
    out[kept] = static_cast<T>(row.values[columns[kept]] * multiplier);
    columns[kept] = static_cast<Index>(row.column(columns[kept]));
  }
}

template <class T>
T norm_of(std::span<const T> x, bool l1) {
  if (l1) return static_cast<T>(sum_of(x.size(), [&](std::size_t k) { return std::abs(x[k]); }));
  return static_cast<T>(simd::typed_loops<T>().squared_norm(x.data(), x.size()));
}

}  // namespace

template <class T>
template <class Over>
void Points<T>::count_entries(const Matrix& data, Indices rows, const Encoding& encoding,
                              Over&& over) {
  count_ = rows.size();
  width_ = encoding.width();
  const std::span<const double> centre = encoding.centre<T>();
  offsets_.assign(encoding.is_sparse() ? count_ + 1 : 0, 0);
  if (encoding.is_sparse()) {
    over([&](std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i) {
        offsets_[i + 1] = visit_centred(data, rows[i], centre, [](auto row) {
          return static_cast<std::int64_t>(
              sum_of(row.size, [&](std::size_t k) { return row.values[k] != 0 ? 1.0 : 0.0; }));
        });
      }
    });
    std::partial_sum(offsets_.begin(), offsets_.end(), offsets_.begin());
  }
}

template <class T>
template <class Over>
void Points<T>::encode(const Matrix& data, Indices rows, const Encoding& encoding, Over&& over) {
  const std::span<const double> centre = encoding.centre<T>();
  if (encoding.is_sparse() && !borrowed_columns_) columns_.reserve(offsets_.back());
  if (!borrowed_) values_.reserve(encoding.is_sparse() ? offsets_.back() : count_ * width_);
  norms_.reserve(count_);
  const double multiplier = encoding.multiplier<T>();
  over([&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      const std::size_t start = offsets_.empty() ? i * width_ : offsets_[i];
      if (borrowed_) {
        norms_[i] = norm_of<T>({borrowed_ + start, entries(i)}, encoding.uses_l1_norm());
        continue;
      }
      const std::span<T> out(values_.data() + start, entries(i));
      if (offsets_.empty() || borrowed_columns_) {
        data.visit_row(rows[i], [&](auto row) {
          if (borrowed_columns_) row.columns = nullptr;  // only its stored values are wanted
          encode_dense(row, centre, multiplier, out);
        });
      } else {
        visit_centred(data, rows[i], centre, [&](auto row) {
          encode_sparse(row, multiplier, out, columns_.data() + start);
        });
      }
      norms_[i] = norm_of<T>(out, encoding.uses_l1_norm());
    }
  });
}

template <class T>
void Points<T>::assign(const Matrix& data, Indices rows, const Encoding& encoding) {
  const auto over = [&](auto&& body) { body(0, rows.size()); };
  count_entries(data, rows, encoding, over);
  encode(data, rows, encoding, over);
}

template <class T>
bool Points<T>::can_borrow(const Matrix& data, const Encoding& encoding) {
  return std::is_same_v<T, double> && !data.is_float32 && !data.is_sparse() &&
         !encoding.is_sparse() && encoding.centre<T>().empty();
}

template <class T>
void Points<T>::assign_all(const Matrix& data, const Encoding& encoding, Workers& workers) {
  const std::vector<Index> rows = index_range(0, data.height);
  const auto over = [&](auto&& body) {
    workers.for_ranges(data.height, 1, 10 + data.stored_per_row(), body);
  };
  count_entries(data, rows, encoding, over);
  const bool keeps_every_entry = data.is_sparse() && encoding.is_sparse() &&
                                 encoding.centre<T>().empty() &&
                                 std::cmp_equal(offsets_.back(), data.stored());
  if (keeps_every_entry) borrowed_columns_ = data.columns;
  if (can_borrow(data, encoding) ||
      (keeps_every_entry && std::is_same_v<T, double> && !data.is_float32))
    borrowed_ = data.row<T>(0).values;
  encode(data, rows, encoding, over);
}

template <class T>
simd::Rows<T> Points<T>::view(const Index* picks, std::size_t count) const {
  return {.values = borrowed_ ? borrowed_ : values_.data(),
          .columns = borrowed_columns_ ? borrowed_columns_ : columns_.data(),
          .offsets = offsets_.empty() ? nullptr : offsets_.data(),
          .norms = norms_.data(),
          .width = width_,
          .picks = picks,
          .count = count};
}

template <class T>
Matrix Points<T>::matrix() const {
  const simd::Rows<T> rows = all();
  return {rows.values, std::is_same_v<T, float>, rows.columns, rows.offsets, count_, width_};
}

template class Points<float>;
template class Points<double>;

}  // namespace widemargin
