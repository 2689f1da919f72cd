#include "solver/active_set.hpp"

#include <algorithm>

#include "base/tune.hpp"

namespace widemargin {

ActiveSet::ActiveSet(const Problem& problem, Iterate& iterate)
    : problem_(problem),
      iterate_(iterate),
      // The scan reads whole vectors.
      score_(problem.size() + simd::kBlockStep),
      rise_offset_(score_.size()),
      fall_offset_(score_.size()) {
  activate_all();
}

void ActiveSet::activate_all() {
  variables_ = positions_ = index_range(0, problem_.size());
  rows_ = problem_.rows;
  split_ = problem_.split;
  for (std::size_t v = 0; v < problem_.size(); ++v) {
    score_[v] = iterate_.score[v];
    rise_offset_[v] = problem_.rise_offset(v, iterate_.a[v]);
    fall_offset_[v] = problem_.fall_offset(v, iterate_.a[v]);
  }
}

simd::Scores ActiveSet::scores(std::size_t group) const {
  const std::size_t begin = group == 0 ? 0 : split_;
  return {&score_[begin], &rise_offset_[begin], &fall_offset_[begin],
          (group == 0 ? split_ : size()) - begin};
}

template <class T>
void ActiveSet::move(Indices positions, std::span<const double> values, Gram<T>& gram,
                     Workers& workers) {
  Changes changes(problem_);
  for (std::size_t i = 0; i < positions.size(); ++i) {
    const Index v = variables_[positions[i]];
    changes.record(v, iterate_.a[v], values[i]);
    iterate_.a[v] = values[i];
    rise_offset_[positions[i]] = problem_.rise_offset(v, values[i]);
    fall_offset_[positions[i]] = problem_.fall_offset(v, values[i]);
  }
  changes.add_to(score_.data(), rows_, gram, workers);
}

bool ActiveSet::is_idle(std::size_t position, const Extremes& extremes) const {
  const Extreme& extreme = extremes[position < split_ ? 0 : 1];
  const double margin = tune("SHRINK_MARGIN", 0) * extreme.gap();
  return (score_[position] + rise_offset_[position] < std::min(extreme.fall, extreme.rise) - margin) &
         (score_[position] + fall_offset_[position] > std::max(extreme.rise, extreme.fall) + margin);
}

void ActiveSet::shrink(const Extremes& extremes) {
  constexpr std::size_t kSample = 128;
  const double kWorthwhileShare = tune("SHRINK_SHARE", 0.25);
  if (size() < kSample) return;
  double idle = 0;
  for (std::size_t i = 0; i < kSample; ++i) idle += is_idle(i * size() / kSample, extremes) ? 1 : 0;
  if (idle < kWorthwhileShare * kSample) return;

  Batch& batch = dropped_.emplace_back();
  std::size_t kept = 0;
  std::size_t kept_in_first_group = 0;
  for (std::size_t position = 0; position < size(); ++position) {
    const Index v = variables_[position];
    if (is_idle(position, extremes)) {
      batch.variables.push_back(v);
      iterate_.score[v] = score_[position];
      positions_[v] = -1;
      continue;
    }
    positions_[v] = static_cast<Index>(kept);
    variables_[kept] = v;
    rows_[kept] = rows_[position];
    score_[kept] = score_[position];
    rise_offset_[kept] = rise_offset_[position];
    fall_offset_[kept] = fall_offset_[position];
    batch.remaining_a.push_back(iterate_.a[v]);
    ++kept;
    if (position < split_) kept_in_first_group = kept;
  }
  variables_.resize(kept);
  rows_.resize(kept);
  split_ = kept_in_first_group;
  batch.remaining = variables_;
}

template <class T>
void ActiveSet::restore(Gram<T>& gram, Workers& workers) {
  for (std::size_t position = 0; position < size(); ++position) {
    iterate_.score[variables_[position]] = score_[position];
  }
  if (dropped_.empty()) return;
  for (const Batch& batch : dropped_) {
    Changes changes(problem_);
    for (std::size_t i = 0; i < batch.remaining.size(); ++i) {
      changes.record(batch.remaining[i], batch.remaining_a[i], iterate_.a[batch.remaining[i]]);
    }
    rows_.clear();
    for (const Index v : batch.variables) {
      score_[rows_.size()] = iterate_.score[v];
      rows_.push_back(problem_.rows[v]);
    }
    changes.add_to(score_.data(), rows_, gram, workers);
    for (std::size_t i = 0; i < rows_.size(); ++i) iterate_.score[batch.variables[i]] = score_[i];
  }
  dropped_.clear();
  activate_all();
}

template void ActiveSet::move(Indices, std::span<const double>, Gram<float>&, Workers&);
template void ActiveSet::move(Indices, std::span<const double>, Gram<double>&, Workers&);
template void ActiveSet::restore(Gram<float>&, Workers&);
template void ActiveSet::restore(Gram<double>&, Workers&);

}  // namespace widemargin
