#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/buffer.hpp"
#include "base/index.hpp"
#include "simd/loops.hpp"

namespace widemargin {

// Where the values of a sparse panel's columns lie; simd::Panel describes the forms.
template <class T>
class SparseLayout {
 public:
  // Each takes the rows' values, and puts those of its slots in `values`.
  void pack_slots(const simd::Rows<T>& rows, std::size_t lanes, Buffer<T>& values);
  void pack_listed(const simd::Rows<T>& rows, std::size_t lanes, Buffer<T>& values);
  // Slots for binary rows, with a 1 for each value.
  void pack_marks(const simd::Rows<T>& rows, std::size_t lanes, Buffer<std::uint8_t>& marks);

  // Null unless it is listed.
  const simd::ValueGroup<T>* groups() const { return groups_.empty() ? nullptr : groups_.data(); }

  // The map from columns to places. It borrows this thread's, which is all zero between uses, so a
  // layout's own size follows its non-zeros and not the matrix's width.
  class Map {
   public:
    Map(const SparseLayout& layout, std::size_t width);
    ~Map();
    Map(const Map&) = delete;
    Map& operator=(const Map&) = delete;

    Index* places() const { return places_; }

   private:
    const SparseLayout& layout_;
    Index* places_;
  };

 private:
  struct Column {
    Index number;
    Index place;
  };

  template <class Slot, class Convert>
  void fill_slots(const simd::Rows<T>& rows, std::size_t lanes, Buffer<Slot>& values,
                  Convert convert);
  // Gives places to the columns, whose counts are in the map, and returns how many got slots.
  std::size_t plan_lists(Index* map, std::size_t lanes);

  std::vector<Column> columns_;
  std::vector<simd::ValueGroup<T>> groups_;
};

}  // namespace widemargin
