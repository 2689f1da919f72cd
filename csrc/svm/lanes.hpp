#pragma once

#include <cstddef>

namespace widemargin {

// How many problems are solved side by side, and the memory that each may take. Any threads that
// are left over help with their kernel values.
struct Lanes {
  std::size_t count = 1;
  std::size_t cache_bytes = 0;
  double working_bytes = 0;
  double extra_bytes = 0;

  // Whether one lane can hold several solves that need no cache.
  bool have_room_for(std::size_t solves, std::size_t rows) const;
};

struct Demand {
  std::size_t lanes;
  std::size_t largest_rows;  // of any problem
  std::size_t usual_rows;    // of those that would come next
  double extra_bytes = 0;    // for a linear start, a matrix that is held whole, or wide sparse rows
};

// As many as fit the memory, if each is to cache the rows of a typical share of support vectors.
Lanes plan_lanes(const Demand& demand, bool uses_cache, std::size_t cache_bytes);

}  // namespace widemargin
