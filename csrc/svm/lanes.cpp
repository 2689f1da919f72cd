#include "svm/lanes.hpp"

#include <algorithm>
#include <cmath>

namespace widemargin {
namespace {

// What the lanes may take together, beyond the cache's size.
constexpr double kSpareBytes = 48e6;
constexpr double kSupportShare = 0.25;
// These were measured: the solver's arrays, and a typical working set's kernel matrix.
constexpr double kBytesPerRow = 200;
constexpr double kBlockBytes = 8e6;

double matrix_bytes(std::size_t rows) { return static_cast<double>(rows * rows) * sizeof(float); }

// Rows that are worth caching are long, and their panels take about as much as the block.
double solve_bytes(std::size_t rows, bool uses_cache) {
  return kBytesPerRow * static_cast<double>(rows + 1) +
         (uses_cache ? 2 : 1) * std::min(matrix_bytes(rows), kBlockBytes);
}

}  // namespace

bool Lanes::have_room_for(std::size_t solves, std::size_t rows) const {
  return static_cast<double>(solves) * (solve_bytes(rows, false) + extra_bytes) <= working_bytes;
}

Lanes plan_lanes(const Demand& demand, bool uses_cache, std::size_t cache_bytes) {
  const auto cache = static_cast<double>(cache_bytes);
  const double room = cache + kSpareBytes;
  const double working = solve_bytes(demand.largest_rows, uses_cache) + demand.extra_bytes;
  const double cached = uses_cache ? kSupportShare * matrix_bytes(demand.usual_rows) : 0;
  const double fitting = std::min(room / (working + cached), cached > 0 ? cache / cached : room);
  const double count = std::floor(std::clamp(fitting, 1.0, static_cast<double>(demand.lanes)));
  // A lone solve keeps its whole cache, however large its own arrays.
  const double shared_cache = count > 1 ? std::min(cache, room - count * working) : cache;
  return {static_cast<std::size_t>(count), static_cast<std::size_t>(shared_cache / count),
          room / count, demand.extra_bytes};
}

}  // namespace widemargin
