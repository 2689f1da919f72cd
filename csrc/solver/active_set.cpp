#include "solver/active_set.hpp"

#include <algorithm>
#include <cmath>

namespace widemargin {
namespace {

// The share was chosen by timing the benchmark suite, which is not sensitive to it.
constexpr double kWorthwhileShare = 0.2;  // of the active set, for shrinking
constexpr std::size_t kShrinkSample = 128;

}  // namespace

ActiveSet::ActiveSet(const Problem& problem, Iterate& iterate, Indices first)
    : problem_(problem),
      iterate_(iterate),
      // The scan reads whole vectors.
      score_(problem.size() + simd::kBlockStep),
      rise_offset_(score_.size()),
      fall_offset_(score_.size()),
      positions_(problem.size(), -1),
      noted_at_(problem.size()),
      summed_mass_(problem.size()) {
  for (auto* indices : {&variables_, &rows_}) indices->reserve(problem.size());
  activate(first);
}

void ActiveSet::activate(Indices variables) {
  const auto is_in_first_group = [&](Index v) { return problem_.group_of(v) == 0; };
  std::vector<Index> regrouped;
  if (problem_.groups() == 2) {
    regrouped = variables_;
    regrouped.insert(regrouped.end(), variables.begin(), variables.end());
    deactivate_all();
    // NOLINTNEXTLINE(modernize-use-ranges): Clang before 16 cannot compile libstdc++'s subrange
    std::stable_partition(regrouped.begin(), regrouped.end(), is_in_first_group);
  }
  const Indices arriving = problem_.groups() == 2 ? regrouped : variables;
  ++revision_;
  std::size_t position = size();
  variables_.insert(variables_.end(), arriving.begin(), arriving.end());
  rows_.resize(size());
  split_ = std::ranges::partition_point(variables_, is_in_first_group) - variables_.begin();
  for (const Index v : arriving) {
    positions_[v] = static_cast<Index>(position);
    rows_[position] = problem_.rows[v];
    score_[position] = iterate_.score[v];
    rise_offset_[position] = problem_.rise_offset(v, iterate_.a[v]);
    fall_offset_[position] = problem_.fall_offset(v, iterate_.a[v]);
    summed_mass_[v] -= moved_mass_;
    ++position;
  }
}

void ActiveSet::deactivate_all() {
  for (std::size_t position = 0; position < size(); ++position) deactivate(position);
  variables_.clear();
}

void ActiveSet::deactivate(std::size_t position) {
  const Index v = variables_[position];
  iterate_.score[v] = score_[position];
  positions_[v] = -1;
  summed_mass_[v] += moved_mass_;
}

simd::Scores ActiveSet::scores(std::size_t group) const {
  const std::size_t begin = group == 0 ? 0 : split_;
  return {&score_[begin], &rise_offset_[begin], &fall_offset_[begin],
          (group == 0 ? split_ : size()) - begin};
}

void ActiveSet::assign(std::size_t position, double value) {
  const Index v = variables_[position];
  if (!epochs_.empty() && std::exchange(noted_at_[v], drops_) != drops_) {
    epochs_.back().overwritten.emplace_back(v, iterate_.a[v]);
  }
  iterate_.a[v] = value;
  rise_offset_[position] = problem_.rise_offset(v, value);
  fall_offset_[position] = problem_.fall_offset(v, value);
}

void ActiveSet::leap(std::span<const double> values, std::span<const double> scores) {
  for (std::size_t position = 0; position < size(); ++position) {
    assign(position, values[position]);
    score_[position] = scores[position];
    iterate_.doubt[variables_[position]] = kInfinity;
  }
}

template <class T>
void ActiveSet::move(Indices positions, std::span<const double> values, Gram<T>& gram,
                     Workers& workers) {
  Changes changes(problem_, gram.traits().size);
  changes.resize(positions.size());
  for (std::size_t i = 0; i < positions.size(); ++i) {
    const Index v = variables_[positions[i]];
    changes.set(i, v, iterate_.a[v], values[i]);
    assign(positions[i], values[i]);
  }
  moved_mass_ += changes.add_to(score_.data(), rows_, gram, workers);
}

bool ActiveSet::is_idle(std::size_t position, const Extremes& extremes) const {
  const Extreme& extreme = extremes[position < split_ ? 0 : 1];
  // One comparison, which needs no branch.
  return std::max(score_[position] + rise_offset_[position] - std::min(extreme.fall, extreme.rise),
                  std::max(extreme.rise, extreme.fall) -
                      (score_[position] + fall_offset_[position])) < 0;
}

std::size_t ActiveSet::estimate_busy(const Extremes& extremes) const {
  if (size() < kShrinkSample || problem_.size() <= kFewestToShrink) return size();
  std::size_t idle = 0;
  for (std::size_t i = 0; i < kShrinkSample; ++i)
    idle += is_idle(i * size() / kShrinkSample, extremes) ? 1 : 0;
  if (static_cast<double>(idle) < kWorthwhileShare * kShrinkSample) return size();
  return size() - size() * idle / kShrinkSample;
}

std::vector<Index> ActiveSet::busy(const Extremes& extremes) const {
  return indices_where(size(), [&](std::size_t position) { return !is_idle(position, extremes); });
}

double ActiveSet::count_violators_at_zero(const Extremes& extremes) const {
  return sum_of(size(), [&](std::size_t at) {
    const double excess = score_[at] - extremes[at < split_ ? 0 : 1].level();
    const bool violates = excess + rise_offset_[at] > 0 || excess + fall_offset_[at] < 0;
    return violates && iterate_.a[variables_[at]] == 0 ? 1.0 : 0.0;
  });
}

bool ActiveSet::shrink(const Extremes& extremes, std::size_t most_left) {
  if (const std::size_t left = estimate_busy(extremes); left == size() || left > most_left)
    return false;

  const std::vector<Index> kept = busy(extremes);
  std::vector<std::uint8_t> stays(size());
  for (const Index position : kept) stays[position] = 1;
  epochs_.push_back({dropped_.size()});
  ++drops_;
  ++revision_;
  for (const Index position :
       indices_where(size(), [&](std::size_t at) { return stays[at] == 0; })) {
    deactivate(position);
    dropped_.push_back(variables_[position]);
  }
  for (std::size_t to = 0; to < kept.size(); ++to) {
    const Index from = kept[to];
    positions_[variables_[from]] = static_cast<Index>(to);
    variables_[to] = variables_[from];
    rows_[to] = rows_[from];
    score_[to] = score_[from];
    rise_offset_[to] = rise_offset_[from];
    fall_offset_[to] = fall_offset_[from];
  }
  variables_.resize(kept.size());
  rows_.resize(kept.size());
  split_ = std::ranges::lower_bound(kept, static_cast<Index>(split_)) - kept.begin();
  return true;
}

template <class T>
void ActiveSet::catch_up(Indices variables, const Changes& changes, Gram<T>& gram,
                         Workers& workers) {
  std::vector<double> scores(variables.size());
  for (std::size_t i = 0; i < variables.size(); ++i) scores[i] = iterate_.score[variables[i]];
  const double mass = changes.add_to(scores.data(), problem_.rows_of(variables), gram, workers);
  for (std::size_t i = 0; i < variables.size(); ++i) {
    iterate_.score[variables[i]] = scores[i];
    summed_mass_[variables[i]] += mass;
  }
}

void ActiveSet::admit(Indices variables, std::span<const double> sums, double mass) {
  for (std::size_t i = 0; i < variables.size(); ++i) {
    iterate_.score[variables[i]] += sums[i];
    summed_mass_[variables[i]] += mass;
  }
  activate(variables);
}

template <class T>
void ActiveSet::restore(Gram<T>& gram, Workers& workers) {
  if (epochs_.empty()) return;
  // Going back through the epochs gathers what has changed since each batch was dropped.
  NetChanges since(problem_, gram.traits().size);
  for (; !epochs_.empty(); epochs_.pop_back()) {
    for (const auto& [v, a] : epochs_.back().overwritten) since.revise(v, a, iterate_.a[v]);
    const std::size_t first = epochs_.back().first_dropped;
    catch_up(dropped().subspan(first), since.changes(), gram, workers);
    dropped_.resize(first);
  }
  deactivate_all();
  activate(index_range(0, problem_.size()));
}

template void ActiveSet::move(Indices, std::span<const double>, Gram<float>&, Workers&);
template void ActiveSet::move(Indices, std::span<const double>, Gram<double>&, Workers&);
template void ActiveSet::restore(Gram<float>&, Workers&);
template void ActiveSet::restore(Gram<double>&, Workers&);

}  // namespace widemargin
