#include "solver/selection.hpp"

#include <algorithm>

#include "base/tune.hpp"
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

std::vector<Index> Selector::choose(const Extremes& extremes, std::size_t fresh, std::size_t kept) {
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
    const std::size_t sampled = each * tune("SAMPLED", 0.75);
    for (std::size_t group = 0; group < problem_.groups(); ++group) {
      double level = 0, count = 0;
      for (std::ptrdiff_t i = 0; i < old; ++i) if (problem_.group_of(chosen[i]) == group) { level += active_.score(active_.position(chosen[i])) + problem_.rise_offset(chosen[i], iterate_.a[chosen[i]]); ++count; }
      level = count > 0 && tune("FREELEVEL", 1) ? level / count : extremes[group].level();
      const double upper = level + tune("TAU", 0) * (extremes[group].rise - level), lower = level + tune("TAU", 0) * (extremes[group].fall - level);
      const simd::Scores s = active_.scores(group);
      std::size_t up = 0, down = 0;
      std::size_t& at = cursor_[group];
      for (std::size_t walked = 0; walked < std::min<std::size_t>(s.count, tune("WALK", 32) * sampled) && (up < sampled || down < sampled); ++walked) {
        if (++at >= s.count) at = 0;
        const bool rises = up < sampled && s.score[at] + s.rise_offset[at] > upper;
        const bool falls = down < sampled && s.score[at] + s.fall_offset[at] < lower;
        if (!(rises || falls)) continue;
        const Index v = active_.variable(group * active_.split() + at);
        if (is_chosen_[v]) continue;
        take(v, chosen);
        ++(rises ? up : down);
      }
      take_best(risers_[group], each - up, chosen);
      take_best(fallers_[group], each - down, chosen);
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
