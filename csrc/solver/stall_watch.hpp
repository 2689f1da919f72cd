#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "base/index.hpp"

namespace widemargin {

// Tells when the rounds have stopped getting anywhere, so that no fit runs for ever.
class StallWatch {
 public:
  // The allowance for halving the gap is many times what the large-C benchmarks take in all.
  explicit StallWatch(std::size_t variables)
      : most_steps_(4'000'000 + 500 * static_cast<std::int64_t>(variables)),
        long_round_(10 * static_cast<std::int64_t>(variables + 1)) {}

  // True once the gap has set no record, and the objective has fallen by no more than rounding, for
  // many rounds, or once halving the gap has taken too many steps.
  bool stalled(double gap, double gain, std::int64_t steps) {
    total_gain_ += gain;
    recent_gain_ += gain;
    if (gap < kRecord * best_gap_ || recent_gain_ > kRealGain * std::abs(total_gain_)) {
      best_gap_ = std::min(best_gap_, gap);
      recent_gain_ = 0;
      idle_rounds_ = 0;
    }
    if (gap <= last_milestone_ / 2) {
      last_milestone_ = gap;
      steps_since_milestone_ = 0;
    }
    steps_since_milestone_ += steps;
    idle_rounds_ += 1 + steps / long_round_;
    return idle_rounds_ > kPatience || steps_since_milestone_ > most_steps_ ||
           ++all_rounds_ > most_steps_;
  }

  // More variables have come in, and with them a wider gap.
  void forget_gap() { best_gap_ = last_milestone_ = kInfinity; }

 private:
  static constexpr double kRecord = 0.95;
  static constexpr double kRealGain = 1e-11;
  static constexpr int kPatience = 200;
  std::int64_t most_steps_;
  std::int64_t long_round_;  // these steps count as one more round
  double best_gap_ = kInfinity;
  double last_milestone_ = kInfinity;
  std::int64_t steps_since_milestone_ = 0;
  std::int64_t all_rounds_ = 0;
  double total_gain_ = 0;
  double recent_gain_ = 0;
  std::int64_t idle_rounds_ = 0;
};

}  // namespace widemargin
