#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>

namespace widemargin {

enum class Stop : std::uint8_t {
  converged,
  step_limit,
  time_limit,
  precision,  // rounding in float64 is as large as the tolerance
  stalled,
  no_margin,  // set by the formulations whose margin can vanish
};

// What a solution is for. Either way it has converged only if its gap is proven within the
// tolerance.
enum class Wanted : std::uint8_t {
  model,   // with its gap, intercept and objective in float64
  scores,  // of the rows that a fold holds out
};

struct SolverOptions {
  double tol = 1e-3;
  bool shrinking = true;
  std::int64_t max_steps = std::numeric_limits<std::int64_t>::max();
  std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();
  // How far past the deadline, in one core's time, finding the exact gap and intercept may go.
  double grace_seconds = 0.25;
  std::size_t cache_bytes = 0;
  std::atomic<double>* current_gap = nullptr;  // for a progress display, in the problem's unit

  // Whether work of this estimate should end in time even on one slow core: others may be busy.
  bool has_time_for(double nanoseconds) const {
    constexpr double kSlowestPace = 4;
    return std::chrono::duration<double, std::nano>(kSlowestPace * nanoseconds) <
           deadline - std::chrono::steady_clock::now();
  }
  // Then no whole kernel matrix should be computed.
  bool allows_no_step() const { return limit_reached(0).has_value(); }

  std::optional<Stop> limit_reached(std::int64_t steps) const {
    if (steps >= max_steps) return Stop::step_limit;
    if (std::chrono::steady_clock::now() > deadline) return Stop::time_limit;
    return std::nullopt;
  }
};

}  // namespace widemargin
