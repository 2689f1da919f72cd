#include "solver/active_set.hpp"

#include <algorithm>
#include <cmath>

namespace widemargin {
namespace {

// The batch size and the share were chosen by timing the benchmark suite, which is not sensitive to
// them.
constexpr std::size_t kSmallestBatch = 1024;
constexpr std::size_t kMoversPerBatch = 128;  // fewer would not fill a working set
constexpr std::size_t kArrivalRun = 8;        // neighbours share cache lines
constexpr double kWorthwhileShare = 0.2;      // of the active set, for shrinking
constexpr std::size_t kShrinkSample = 128;

}  // namespace

ActiveSet::ActiveSet(const Problem& problem, Iterate& iterate, bool gradually)
    : problem_(problem),
      iterate_(iterate),
      // The scan reads whole vectors.
      score_(problem.size() + simd::kBlockStep),
      rise_offset_(score_.size()),
      fall_offset_(score_.size()),
      positions_(problem.size(), -1),
      has_moved_(problem.size()),
      noted_at_(problem.size()),
      summed_mass_(problem.size()) {
  const std::size_t n = problem.size();
  const bool in_batches = gradually && n > 2 * kSmallestBatch;
  arrivals_ = in_batches ? spread_order(n, kArrivalRun) : index_range(0, n);
  // Each group's first variable, where a cold start puts its first mass, arrives at once.
  if (in_batches && problem.groups() == 2)
    std::iter_swap(std::ranges::find(arrivals_, problem.split), &arrivals_[1]);
  is_growing_ = in_batches;
  admitted_ = in_batches ? kSmallestBatch : n;
  activate(Indices(arrivals_).first(admitted_));
}

void ActiveSet::activate(Indices variables) {
  std::vector<Index> arriving(variables.begin(), variables.end());
  const auto is_in_first_group = [&](Index v) { return problem_.group_of(v) == 0; };
  if (problem_.groups() == 2) {
    arriving.insert(arriving.begin(), variables_.begin(), variables_.end());
    deactivate_all();
    // NOLINTNEXTLINE(modernize-use-ranges): Clang before 16 cannot compile libstdc++'s subrange
    std::stable_partition(arriving.begin(), arriving.end(), is_in_first_group);
  }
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

template <class T>
void ActiveSet::move(Indices positions, std::span<const double> values, Gram<T>& gram,
                     Workers& workers) {
  Changes changes(problem_, gram.traits().size, positions.size());
  for (std::size_t i = 0; i < positions.size(); ++i) {
    const Index v = variables_[positions[i]];
    double& a = iterate_.a[v];
    if (a == values[i]) continue;
    if (!has_moved_[v]) support_.push_back(v);
    has_moved_[v] = true;
    if (!epochs_.empty() && std::exchange(noted_at_[v], drops_) != drops_) {
      epochs_.back().overwritten.emplace_back(v, a);
    }
    changes.record(v, a, values[i]);
    a = values[i];
    rise_offset_[positions[i]] = problem_.rise_offset(v, a);
    fall_offset_[positions[i]] = problem_.fall_offset(v, a);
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

bool ActiveSet::shrink(const Extremes& extremes, std::size_t most_left) {
  if (const std::size_t left = estimate_busy(extremes); left == size() || left > most_left)
    return false;

  const std::vector<Index> kept = busy(extremes);
  std::vector<std::uint8_t> stays(size());
  for (const Index position : kept) stays[position] = 1;
  std::vector<Index>& dropped = epochs_.emplace_back().dropped =
      indices_where(size(), [&](std::size_t position) { return stays[position] == 0; });
  ++drops_;
  for (Index& position : dropped) {
    deactivate(position);
    position = variables_[position];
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
void ActiveSet::catch_up(Indices variables, Changes& changes, Gram<T>& gram, Workers& workers) {
  std::vector<Index> rows(variables.size());
  std::vector<double> scores(variables.size());
  for (std::size_t i = 0; i < variables.size(); ++i) {
    rows[i] = problem_.rows[variables[i]];
    scores[i] = iterate_.score[variables[i]];
  }
  const double mass = changes.add_to(scores.data(), rows, gram, workers);
  for (std::size_t i = 0; i < variables.size(); ++i) {
    iterate_.score[variables[i]] = scores[i];
    summed_mass_[variables[i]] += mass;
  }
}

template <class T>
Indices ActiveSet::admit(std::size_t count, Gram<T>& gram, Workers& workers) {
  const Indices batch = Indices(arrivals_).subspan(admitted_, count);
  if (count == 0) return batch;
  admitted_ += count;
  Changes changes(problem_, gram.traits().size, support_.size());
  for (const Index v : support_) changes.record(v, 0, iterate_.a[v]);
  catch_up(batch, changes, gram, workers);
  activate(batch);
  return batch;
}

template <class T>
void ActiveSet::restore(Gram<T>& gram, Workers& workers) {
  is_growing_ = false;
  if (epochs_.empty()) return;
  // Going back through the epochs gathers what has changed since each batch was dropped.
  std::vector<Changes::Term> since;
  std::vector<Index> place(problem_.size(), -1);
  for (; !epochs_.empty(); epochs_.pop_back()) {
    Changes changes(problem_, gram.traits().size, since.size() + epochs_.back().overwritten.size());
    for (const auto& [v, a] : epochs_.back().overwritten) {
      if (place[v] < 0) {
        place[v] = static_cast<Index>(since.size());
        since.emplace_back();
      }
      since[place[v]] = changes.term(v, a, iterate_.a[v]);
    }
    for (const Changes::Term& term : since) changes.include(term);
    catch_up(epochs_.back().dropped, changes, gram, workers);
  }
  deactivate_all();
  activate(index_range(0, problem_.size()));
}

template <class T>
Indices ActiveSet::widen(Gram<T>& gram, Workers& workers) {
  const std::size_t waiting = problem_.size() - admitted_;
  if (waiting == 0) {
    restore(gram, workers);
    return {};
  }
  // Batches grow with the active set, which keeps the work on that set in proportion.
  const std::size_t batch =
      std::max({kSmallestBatch, size() / 2,
                admitted_ * kMoversPerBatch / (support_.size() + kMoversPerBatch)});
  return admit(waiting < batch + batch / 2 ? waiting : batch, gram, workers);
}

#define WIDEMARGIN_INSTANTIATE(T)                                                      \
  template void ActiveSet::move(Indices, std::span<const double>, Gram<T>&, Workers&); \
  template Indices ActiveSet::widen(Gram<T>&, Workers&);                               \
  template Indices ActiveSet::admit(std::size_t, Gram<T>&, Workers&);                  \
  template void ActiveSet::restore(Gram<T>&, Workers&);
WIDEMARGIN_INSTANTIATE(float)
WIDEMARGIN_INSTANTIATE(double)

}  // namespace widemargin
