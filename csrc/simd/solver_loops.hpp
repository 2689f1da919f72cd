// The solver's two searches: SMO within a working set, and the scan that chooses one.
#pragma once

#include "simd/loops.hpp"
#include "simd/offsets.hpp"
#include "simd/vector.hpp"

namespace widemargin::simd::WIDEMARGIN_VARIANT {

// Finds the position of a nearly largest value with one reduction: each value's lowest bits are
// replaced by its position. Any nearly best pair is a good SMO step.
template <class T>
class ArgMax {
 public:
  explicit XSIMD_INLINE ArgMax(std::size_t begin)
      : positions_(lane_numbers<T>() + static_cast<Bits<T>>(begin)) {}

  XSIMD_INLINE void see(Vector<T> values) {
    const auto bits = (xsimd::bitwise_cast<Bits<T>>(values) & Bits<T>(~kMask)) | positions_;
    // Two chains, swapped each time, hide the latency of max.
    const Vector<T> best = xsimd::max(other_, xsimd::bitwise_cast<T>(bits));
    other_ = best_;
    best_ = best;
    positions_ += static_cast<Bits<T>>(kLanes<T>);
  }

  XSIMD_INLINE std::size_t position() const {
    return __builtin_bit_cast(Bits<T>, largest<T>(xsimd::max(best_, other_))) & kMask;
  }

 private:
  static constexpr Bits<T> kMask = kLargestBlock - 1;
  Vector<Bits<T>> positions_;
  Vector<T> best_{-2 * kBlocked<T>};
  Vector<T> other_ = best_;
};

// SMO with second-order selection (Fan, Chen and Lin, JMLR 6, 2005): i has the largest rise, and j
// gives with it the largest decrease, violation² / curvature.
template <class T>
class Smo {
 public:
  explicit Smo(const SmoBlock<T>& block) : block_(block), ends_{0, block.split, block.size} {}

  SmoResult run(double target, std::int64_t max_steps) {
    const std::size_t groups = block_.split < block_.size ? 2 : 1;
    Pair pair{};
    T step = 0;
    for (std::int64_t steps = 0;; ++steps) {
      std::size_t risers[2];
      for (std::size_t g = 0; g < groups; ++g) risers[g] = update_scores(g, pair, step);
      bool violated = false;
      pair.gain = 0;
      for (std::size_t g = 0; g < groups; ++g) {
        const Pair candidate = best_pair(g, risers[g], static_cast<T>(target), violated);
        if (candidate.gain > pair.gain) pair = candidate;
      }
      if (!violated || !(pair.gain > 0)) return {steps, true};
      if (steps == max_steps) return {steps, false};
      step = move(pair);
      if (step == 0) return {steps, true};
    }
  }

 private:
  using V = Vector<T>;
  struct Pair {
    std::size_t i, j;
    T violation, curvature, gain;
  };

  XSIMD_INLINE const T* row(std::size_t i) const { return block_.gram + i * block_.stride; }

  // Applies the last step to a group's scores, and returns its variable with the largest rise.
  XSIMD_INLINE std::size_t update_scores(std::size_t group, const Pair& pair, T step) {
    const T* raised = row(pair.i);
    const T* lowered = row(pair.j);
    ArgMax<T> rise(ends_[group]);
    for (std::size_t t = ends_[group]; t < ends_[group + 1]; t += kLanes<T>) {
      const V score =
          xsimd::fma(load(lowered + t) - load(raised + t), V(step), load(block_.score + t));
      score.store_unaligned(block_.score + t);
      rise.see(score + load(block_.rise_offset + t));
    }
    return rise.position();
  }

  XSIMD_INLINE Pair best_pair(std::size_t group, std::size_t i, T target, bool& violated) const {
    const T rise = block_.score[i] + block_.rise_offset[i];
    const T* gram = row(i);
    const T own = block_.diagonal[i];
    // Curvature below rounding error counts as flat, and so does an indefinite kernel's.
    const T flat = (own < 0 ? -own : own) * (kIsFloat<T> ? T(1e-7) : T(2e-16)) +
                   (kIsFloat<T> ? T(1e-25) : T(1e-200));
    ArgMax<T> gain(ends_[group]);
    V worst(0);
    for (std::size_t t = ends_[group]; t < ends_[group + 1]; t += kLanes<T>) {
      const V fall = load(block_.score + t) + load(block_.fall_offset + t);
      const V violation = xsimd::max(V(rise) - fall, V(0));
      const V curvature = xsimd::fma(V(-2), load(gram + t), load(block_.diagonal + t) + own);
      gain.see(violation * violation / xsimd::max(curvature, V(flat)));
      worst = xsimd::max(worst, violation);
    }
    violated |= xsimd::any(worst > V(target));
    const std::size_t j = gain.position();
    const T violation = rise - (block_.score[j] + block_.fall_offset[j]);
    T curvature = (block_.diagonal[j] + own) - 2 * gram[j];
    if (curvature < flat) curvature = flat;
    return {i, j, violation, curvature, violation > 0 ? violation * violation / curvature : 0};
  }

  // Raises a[i] and lowers a[j] by the same amount, which it returns in score units.
  XSIMD_INLINE T move(const Pair& pair) {
    double& up = block_.a[pair.i];
    double& down = block_.a[pair.j];
    const double ceiling = upper_stop(up, block_.high[pair.i], block_.epsilon);
    const double floor = lower_stop(down, block_.low[pair.j], block_.epsilon);
    const double room = lesser(ceiling - up, down - floor);
    const double ideal = static_cast<double>(pair.violation) / pair.curvature * block_.unit;
    const double rounding =
        kLanding * (lesser(ideal, room) + __builtin_fabs(up) + __builtin_fabs(down));
    const double step = room <= ideal + rounding ? room : ideal;
    const double new_up = ceiling - up <= step + rounding ? ceiling : up + step;
    const double new_down = down - floor <= step + rounding ? floor : down - step;
    if (new_up == up && new_down == down) return 0;
    up = new_up;
    down = new_down;
    refresh_offsets(block_, pair.i);
    refresh_offsets(block_, pair.j);
    const T scaled = static_cast<T>(step * per_unit_);
    return scaled > 0 ? scaled : 1 / kBlocked<T>;
  }

  SmoBlock<T> block_;
  std::size_t ends_[3];
  double per_unit_ = 1 / block_.unit;
};

template <class T>
SmoResult smo(const SmoBlock<T>& block, double target, std::int64_t max_steps) {
  return Smo<T>(block).run(target, max_steps);
}

inline void scan_buckets(const Scores& scores, const Buckets& buckets, std::size_t begin,
                         std::size_t end) {
  using V = Vector<double>;
  constexpr std::size_t N = kLanes<double>;
  double lanes[N];
  for (std::size_t i = 0; i < N; ++i) lanes[i] = static_cast<double>(i);
  for (std::size_t b = begin; b < end; ++b) {
    buckets.rise[b] = -kBlocked<double>;
    buckets.fall[b] = kBlocked<double>;
    buckets.rise_position[b] = buckets.fall_position[b] = 0;
  }
  for (std::size_t lap = 0; lap + begin < scores.count; lap += buckets.count) {
    const std::size_t stop = lesser(end, scores.count - lap);
    for (std::size_t b = begin; b < stop; b += N) {
      // The arrays are padded, so the last vector may run past `count`.
      const std::size_t at = lap + b;
      const V position = load(lanes) + static_cast<double>(at);
      const auto inside = position < V(static_cast<double>(scores.count));
      const V rise = load(scores.score + at) + load(scores.rise_offset + at);
      const V fall = load(scores.score + at) + load(scores.fall_offset + at);
      const auto keep = [&](auto better, V value, double* values, double* positions) {
        xsimd::select(better, value, load(values + b)).store_unaligned(values + b);
        xsimd::select(better, position, load(positions + b)).store_unaligned(positions + b);
      };
      keep(inside & (rise > load(buckets.rise + b)), rise, buckets.rise, buckets.rise_position);
      keep(inside & (fall < load(buckets.fall + b)), fall, buckets.fall, buckets.fall_position);
    }
  }
}

inline std::size_t list_violators(const Scores& scores, double above, double below,
                                  std::size_t begin, std::size_t end, std::int32_t* positions) {
  std::size_t count = 0;
  for (std::size_t at = begin; at < end; at += kLanes<double>) {
    const Vector<double> score = load(scores.score + at);
    const auto violates = (score + load(scores.rise_offset + at) > Vector<double>(above)) |
                          (score + load(scores.fall_offset + at) < Vector<double>(below));
    const std::uint64_t lanes = violates.mask();
    if (lanes == 0) continue;
    for (std::size_t lane = 0; lane < lesser(kLanes<double>, end - at); ++lane) {
      positions[count] = static_cast<std::int32_t>(at + lane);
      count += (lanes >> lane) & 1;
    }
  }
  return count;
}

}  // namespace widemargin::simd::WIDEMARGIN_VARIANT
