#include "solver/active_set.hpp"

#include <algorithm>
#include <cmath>

namespace widemargin {
namespace {

// The batch size and the share were chosen by timing the benchmark suite, which is not sensitive to
// them.
constexpr std::size_t kSmallestBatch = 1024;
constexpr std::size_t kMoversPerBatch = 192;  // fewer would not fill a working set
constexpr std::size_t kArrivalRun = 8;        // neighbours share cache lines
constexpr double kWorthwhileShare = 0.2;      // of the active set, for shrinking
constexpr std::size_t kShrinkSample = 128;

}  // namespace

ActiveSet::ActiveSet(const Problem& problem, Iterate& iterate, std::span<const double> row_sizes,
                     bool gradually)
    : problem_(problem),
      iterate_(iterate),
      // The scan reads whole vectors.
      score_(problem.size() + simd::kBlockStep),
      rise_offset_(score_.size()),
      fall_offset_(score_.size()),
      positions_(problem.size(), -1),
      retired_(problem, row_sizes),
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
  Changes changes(problem_, gram.traits().size);
  changes.resize(positions.size());
  for (std::size_t i = 0; i < positions.size(); ++i) {
    const Index v = variables_[positions[i]];
    double& a = iterate_.a[v];
    if (!epochs_.empty() && std::exchange(noted_at_[v], drops_) != drops_) {
      epochs_.back().overwritten.emplace_back(v, a);
    }
    changes.set(i, v, a, values[i]);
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

void ActiveSet::list_support(Indices variables, Changes& changes) const {
  const std::vector<Index> support =
      indices_where(variables.size(), [&](std::size_t i) { return iterate_.a[variables[i]] != 0; });
  std::size_t term = changes.size();
  changes.resize(term + support.size());
  for (const Index i : support) changes.set(term++, variables[i], 0, iterate_.a[variables[i]]);
}

// Batches grow with the active set, which keeps the work on that set in proportion.
std::size_t ActiveSet::next_batch_size() const {
  const std::size_t batch =
      std::max({kSmallestBatch, carried_ / 2,
                admitted_ * kMoversPerBatch / (support_size_ + kMoversPerBatch)});
  return waiting() < batch + batch / 2 ? waiting() : batch;
}

ActiveSet::Batch ActiveSet::plan_batch(std::size_t count) {
  for (; retired_epochs_ < epochs_.size(); ++retired_epochs_) {
    list_support(epochs_[retired_epochs_].dropped, retired_);
  }
  return {Indices(arrivals_).subspan(admitted_, count)};
}

template <class T>
void ActiveSet::prepare(Batch& batch, Gram<T>& gram, Workers& workers) const {
  batch.sums.assign(batch.variables.size(), 0);
  batch.mass = retired_.add_to(batch.sums.data(), problem_.rows_of(batch.variables), gram, workers);
}

template <class T>
void ActiveSet::admit(const Batch& batch, Gram<T>& gram, Workers& workers) {
  Changes recent(problem_, gram.traits().size);
  for (const Epoch& epoch : std::span(epochs_).subspan(retired_epochs_)) {
    list_support(epoch.dropped, recent);
  }
  list_support(variables_, recent);
  for (std::size_t i = 0; i < batch.variables.size(); ++i) {
    iterate_.score[batch.variables[i]] += batch.sums[i];
    summed_mass_[batch.variables[i]] += batch.mass;
  }
  catch_up(batch.variables, recent, gram, workers);
  support_size_ = retired_.size() + recent.size();
  carried_ = size();
  admitted_ += batch.variables.size();
  activate(batch.variables);
}

template <class T>
void ActiveSet::restore(Gram<T>& gram, Workers& workers) {
  is_growing_ = false;
  if (epochs_.empty()) return;
  // Going back through the epochs gathers what has changed since each batch was dropped.
  NetChanges since(problem_, gram.traits().size);
  for (; !epochs_.empty(); epochs_.pop_back()) {
    for (const auto& [v, a] : epochs_.back().overwritten) since.revise(v, a, iterate_.a[v]);
    catch_up(epochs_.back().dropped, since.changes(), gram, workers);
  }
  deactivate_all();
  activate(index_range(0, problem_.size()));
}

#define WIDEMARGIN_INSTANTIATE(T)                                                      \
  template void ActiveSet::move(Indices, std::span<const double>, Gram<T>&, Workers&); \
  template void ActiveSet::prepare(Batch&, Gram<T>&, Workers&) const;                  \
  template void ActiveSet::admit(const Batch&, Gram<T>&, Workers&);                    \
  template void ActiveSet::restore(Gram<T>&, Workers&);
WIDEMARGIN_INSTANTIATE(float)
WIDEMARGIN_INSTANTIATE(double)

}  // namespace widemargin
