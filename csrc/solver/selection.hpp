#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/workers.hpp"
#include "solver/active_set.hpp"
#include "solver/problem.hpp"

namespace widemargin {

// Chooses working sets: the free variables that were worked on most recently, and new violators.
//
// The worst violators tend to be neighbours, so that moving one cures the rest, and most of a set
// of them would never move. The new ones are therefore mostly a fair sample of all violators. The
// others are the worst of some buckets into which the active set is dealt, which takes one vector
// pass.
class Selector {
 public:
  // Where the kernel values of a variable that moves come from.
  enum class Source : std::uint8_t { computed, cache, table };

  // `value_bytes` is the size of a kernel value.
  Selector(const Problem& problem, const ActiveSet& active, std::size_t value_bytes, Source source);

  Extremes scan(Workers& workers);

  // Positions in the active set, the first group's first. The last scan's worst pair is among them.
  std::vector<Index> choose(const Extremes& extremes);

  // Whether that left out only variables that cannot be part of a violating pair.
  bool took_all() const { return took_all_; }

  // Counts that working set towards the price of one that holds all the busy variables.
  void count_cost();

  // Adapts the size of the working set to how many steps the last one took.
  void learn(std::int64_t steps);

 private:
  bool is_worth_a_block(std::size_t variables) const;
  std::vector<Index> all_busy(const Extremes& extremes) const;
  bool take(Index variable);
  std::pair<std::size_t, std::size_t> take_sample(std::size_t group, double level,
                                                  std::size_t wanted);
  void take_violators(std::size_t group, const Extreme& extreme, std::size_t kept);
  void take_worst(std::size_t group, const double* values, const double* positions, double sign,
                  double least, std::size_t count);

  const Problem& problem_;
  const ActiveSet& active_;
  std::size_t value_bytes_;
  std::size_t fresh_;
  Source source_;
  std::size_t most_kept_;
  bool took_all_ = false;
  double block_values_ = 0;  // in the working sets that were counted
  std::array<std::vector<double>, 2> bucket_storage_;
  std::array<simd::Buckets, 2> buckets_{};
  std::array<std::size_t, 2> cursors_{};
  std::vector<Index> chosen_;  // between rounds, the newest first
  std::vector<std::uint8_t> is_chosen_;
};

}  // namespace widemargin
