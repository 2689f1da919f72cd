#include "solver/newton.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "base/index.hpp"
#include "simd/dispatch.hpp"
#include "simd/offsets.hpp"
#include "solver/cholesky.hpp"

namespace widemargin {
namespace {

struct FreeVariable {
  std::size_t index;  // in the block
  std::size_t group;
  double a, floor, ceiling;
  bool is_blocked = false;

  double room() const { return std::min(a - floor, ceiling - a); }
};

template <class T>
class FreeSetDescent {
 public:
  explicit FreeSetDescent(const simd::SmoBlock<T>& block)
      : block_(block), free_(free_variables(block)), factor_(free_.size(), kRates + 1) {}

  std::int64_t run(std::int64_t max_steps, Workers& workers) {
    if (free_.size() < 2) return 0;
    factorise(workers);
    std::int64_t steps = 0;
    for (bool blocked = true; blocked && steps < max_steps; ++steps) {
      if (steps % 16 == 15) workers.checkpoint();
      blocked = step();
    }
    commit_if_better();
    return steps;
  }

 private:
  static constexpr std::size_t kRates = 2;  // side 0 and 1 mark the groups

  // Those nearest a bound come last, where leaving the factor costs least.
  static std::vector<FreeVariable> free_variables(const simd::SmoBlock<T>& block) {
    std::vector<FreeVariable> free;
    for (std::size_t t = 0; t < block.size; ++t) {
      if (block.rise_offset[t] != block.fall_offset[t] || !(block.a[t] < block.high[t])) continue;
      if (block.epsilon > 0 && block.a[t] == 0) continue;
      free.push_back({t, t < block.split ? 0U : 1U, block.a[t],
                      simd::lower_stop(block.a[t], block.low[t], block.epsilon),
                      simd::upper_stop(block.a[t], block.high[t], block.epsilon)});
    }
    std::ranges::stable_sort(free, std::greater(), &FreeVariable::room);
    return free;
  }

  const T* gram_row(std::size_t t) const { return block_.gram + t * block_.stride; }
  double rate(std::size_t t) const { return double{block_.score[t]} + block_.rise_offset[t]; }

  // H is K, plus a constant within each group, which steps of zero sum do not feel but which makes
  // H regular when K is so only on such steps, plus a ridge at the level of K's rounding.
  void factorise(Workers& workers) {
    const std::size_t count = free_.size();
    double constant = 0;
    for (const FreeVariable& v : free_) constant += std::abs(block_.diagonal[v.index]);
    constant = constant > 0 ? constant / static_cast<double>(count) : 1;
    const double ridge = 8 * kRoundoff<T> * std::sqrt(static_cast<double>(count));
    for (std::size_t i = 0; i < count; ++i) {
      const FreeVariable& v = free_[i];
      const T* gram = gram_row(v.index);
      double* const row = factor_.row(i);
      for (std::size_t j = i; j < count; ++j) {
        row[j] = gram[free_[j].index] + (free_[j].group == v.group ? constant : 0);
      }
      factor_.side(i, v.group) = 1;
      factor_.side(i, 1 - v.group) = 0;
      factor_.side(i, kRates) = rate(v.index) * block_.unit;
    }
    factor_.decompose(ridge, workers);
  }

  // Takes the groups' levels out of the rates, leaving R times the Newton step. With V the group
  // columns and u the rates' column, the levels solve (VᵀV) λ = Vᵀu.
  void remove_levels() {
    double v00 = 0, v01 = 0, v11 = 0, u0 = 0, u1 = 0;  // NOLINT(readability-isolate-declaration)
    std::array<bool, 2> present{};
    for (std::size_t i = 0; i < free_.size(); ++i) {
      const double* sides = &factor_.side(i, 0);
      v00 += sides[0] * sides[0];
      v01 += sides[0] * sides[1];
      v11 += sides[1] * sides[1];
      u0 += sides[0] * sides[kRates];
      u1 += sides[1] * sides[kRates];
      present[free_[i].group] |= !free_[i].is_blocked;
    }
    const double determinant = v00 * v11 - v01 * v01;
    const bool both = present[0] && present[1];
    const double level0 = both ? (v11 * u0 - v01 * u1) / determinant : present[0] ? u0 / v00 : 0;
    const double level1 = both ? (v00 * u1 - v01 * u0) / determinant : present[1] ? u1 / v11 : 0;
    for (std::size_t i = 0; i < free_.size(); ++i) {
      factor_.side(i, kRates) -= level0 * factor_.side(i, 0) + level1 * factor_.side(i, 1);
    }
  }

  std::vector<double> newton_direction() {
    remove_levels();
    std::vector<double> direction = factor_.solve(kRates);
    // Rounding must not leak into the sums: each group's longest component absorbs it.
    for (std::size_t group = 0; group < 2; ++group) {
      double sum = 0;
      double* longest = nullptr;
      for (std::size_t i = 0; i < free_.size(); ++i) {
        if (free_[i].group != group) continue;
        sum += direction[i];
        if (!longest || std::abs(direction[i]) > std::abs(*longest)) longest = &direction[i];
      }
      if (longest) *longest -= sum;
    }
    return direction;
  }

  // Goes to the minimum, or as far as the first bound; true in the second case.
  bool step() {
    const std::vector<double> direction = newton_direction();
    const auto stop = [&](std::size_t i) {
      return direction[i] > 0 ? free_[i].ceiling : free_[i].floor;
    };
    double length = 1;
    std::size_t blocker = free_.size();
    for (std::size_t i = 0; i < free_.size(); ++i) {
      if (!std::isfinite(direction[i])) return false;
      const double room = std::abs(stop(i) - free_[i].a);
      if (room < length * std::abs(direction[i])) {
        length = room / std::abs(direction[i]);
        blocker = i;
      }
    }
    for (std::size_t i = 0; i < free_.size(); ++i) {
      FreeVariable& v = free_[i];
      if (v.is_blocked) continue;
      const double change = length * direction[i];
      const bool lands =
          std::abs(stop(i) - v.a) <= std::abs(change) + simd::kLanding * std::abs(v.a);
      v.a = lands || i == blocker ? stop(i) : v.a + change;
      factor_.side(i, kRates) *= 1 - length;
    }
    if (blocker == free_.size()) return false;
    free_[blocker].is_blocked = true;
    factor_.remove(blocker);
    return true;
  }

  void commit_if_better() {
    std::vector<const T*> rows;
    std::vector<double> changes;
    for (const FreeVariable& v : free_) {
      rows.push_back(gram_row(v.index));
      changes.push_back((v.a - block_.a[v.index]) / block_.unit);
    }
    std::vector<double> effect(block_.size);
    simd::typed_loops<T>().combine_rows(
        {rows.data(), changes.data(), rows.size(), nullptr, 0, block_.size}, effect.data());
    double gain = 0;
    for (std::size_t i = 0; i < free_.size(); ++i) {
      gain += changes[i] * (rate(free_[i].index) - effect[free_[i].index] / 2);
    }
    if (!(gain > 0)) return;
    for (std::size_t t = 0; t < block_.size; ++t) block_.score[t] -= static_cast<T>(effect[t]);
    for (const FreeVariable& v : free_) {
      block_.a[v.index] = v.a;
      simd::refresh_offsets(block_, v.index);
    }
  }

  const simd::SmoBlock<T>& block_;
  std::vector<FreeVariable> free_;  // in the factor's order
  Cholesky factor_;
};

}  // namespace

template <class T>
std::int64_t minimise_over_free(const simd::SmoBlock<T>& block, std::int64_t max_steps,
                                Workers& workers) {
  return FreeSetDescent<T>(block).run(max_steps, workers);
}

template std::int64_t minimise_over_free(const simd::SmoBlock<float>&, std::int64_t, Workers&);
template std::int64_t minimise_over_free(const simd::SmoBlock<double>&, std::int64_t, Workers&);

}  // namespace widemargin
