#include "solver/selection.hpp"

#include <algorithm>

#include "simd/dispatch.hpp"

namespace widemargin {

Selector::Selector(const Problem& problem, const Iterate& iterate, const ActiveSet& active)
    : problem_(problem), iterate_(iterate), active_(active), is_chosen_(problem.size()) {
  for (std::size_t v = 0; v < problem.size(); ++v) {
    if (problem.is_free(v, iterate.a[v])) recent_.push_back(static_cast<Index>(v));
  }
}

Extremes Selector::scan(Workers& workers) {
  Extremes extremes;
  for (std::size_t group = 0; group < problem_.groups(); ++group) {
    const simd::Scores scores = active_.scores(group);
    const std::size_t count = round_up(std::min(buckets_, scores.count), simd::kBlockStep);
    bucket_storage_.resize(4 * count);
    double* const storage = bucket_storage_.data();
    const simd::Buckets buckets{count, storage, storage + count, storage + 2 * count,
                                storage + 3 * count};
    const double each = 0.3 * static_cast<double>(scores.count) / static_cast<double>(buckets_);
    workers.for_ranges(count, 4 * simd::kBlockStep, each, [&](std::size_t begin, std::size_t end) {
      simd::loops().scan_buckets(scores, buckets, begin, end);
    });
    Extreme& extreme = extremes[group];
    for (std::size_t b = 0; b < count; ++b) extreme.include(buckets.rise[b], buckets.fall[b]);

    const auto variable_at = [&, first = group * active_.split()](double position) {
      return active_.variable(first + static_cast<std::size_t>(position));
    };
    risers_[group].clear();
    fallers_[group].clear();
    for (std::size_t b = 0; b < count; ++b) {
      if (buckets.rise[b] > extreme.fall) {
        risers_[group].push_back({buckets.rise[b], variable_at(buckets.rise_position[b])});
      }
      if (buckets.fall[b] < extreme.rise) {
        fallers_[group].push_back({-buckets.fall[b], variable_at(buckets.fall_position[b])});
      }
    }
  }
  return extremes;
}

void Selector::take(Index variable, std::vector<Index>& chosen) {
  if (is_chosen_[variable] || active_.position(variable) < 0) return;
  is_chosen_[variable] = true;
  chosen.push_back(variable);
}

void Selector::take_best(std::vector<Candidate>& candidates, std::size_t count,
                         std::vector<Index>& chosen) {
  std::erase_if(candidates, [&](const Candidate& c) { return is_chosen_[c.variable]; });
  if (candidates.size() > count) {
    std::ranges::nth_element(candidates, candidates.begin() + static_cast<std::ptrdiff_t>(count),
                             std::greater(), &Candidate::urgency);
    candidates.resize(count);
  }
  for (const Candidate& candidate : candidates) take(candidate.variable, chosen);
}

std::vector<Index> Selector::choose(const Extremes&, std::size_t fresh, std::size_t kept) {
  std::vector<Index> chosen;
  for (const Index v : recent_) {
    if (chosen.size() < kept && problem_.is_free(v, iterate_.a[v])) take(v, chosen);
  }
  const auto old = static_cast<std::ptrdiff_t>(chosen.size());
  if (active_.size() <= chosen.size() + fresh + fresh / 2) {
    for (std::size_t position = 0; position < active_.size(); ++position) {
      take(active_.variable(position), chosen);
    }
  } else {
    const std::size_t each = fresh / (2 * problem_.groups());
    for (std::size_t group = 0; group < problem_.groups(); ++group) {
      take_best(risers_[group], each, chosen);
      take_best(fallers_[group], each, chosen);
    }
  }
  std::rotate(chosen.begin(), chosen.begin() + old, chosen.end());
  recent_ = chosen;
  for (Index& v : chosen) {
    is_chosen_[v] = false;
    v = active_.position(v);
  }
  std::ranges::partition(chosen, [&](std::size_t position) { return position < active_.split(); });
  return chosen;
}

}  // namespace widemargin
