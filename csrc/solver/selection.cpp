#include "solver/selection.hpp"

#include <algorithm>
#include <utility>

#include "simd/dispatch.hpp"

namespace widemargin {
namespace {

// The sizes and the share were chosen by timing the benchmark suite; the bytes bound the memory.
constexpr std::size_t kFresh = 256;
constexpr std::size_t kFewestKept = 128;
constexpr std::size_t kMostKept = 1536;
constexpr std::size_t kSampleWalk = 32;  // variables looked at for each violator wanted
constexpr double kCandidateShare = 0.4;  // of the gap: less does not make a candidate
constexpr std::size_t kLargestBlockBytes = 24'000'000;

static_assert(kLargestBlockBytes / sizeof(float) <
              (simd::kLargestBlock - 32) * (simd::kLargestBlock - 32));

// The more scores there are to update, the more a round should have to show for the pass.
std::size_t fresh_if_cheap(std::size_t active) {
  return std::clamp(round_up(active / 4, 64), kFresh, 2 * kFresh);
}

// Each variable that is tried costs a whole row, but each batch of rows costs a pass over the data.
std::size_t fresh_if_costly(std::size_t variables) {
  return std::clamp(round_up(variables / 24, 64), kFresh / 2, 2 * kFresh);
}

// Sampled violators often end at zero, which wastes more the more their rows cost.
std::size_t sampled(std::size_t violators, Selector::Source source) {
  if (source == Selector::Source::table) return 0;
  return source == Selector::Source::cache ? violators / 2 : violators * 3 / 4;
}

}  // namespace

Selector::Selector(const Problem& problem, const ActiveSet& active, std::size_t value_bytes,
                   Source source)
    : problem_(problem),
      active_(active),
      value_bytes_(value_bytes),
      fresh_(source == Source::cache ? fresh_if_costly(problem.size()) : kFresh / 2),
      source_(source),
      most_kept_(kFewestKept),
      is_chosen_(problem.size()) {}

Extremes Selector::scan(Workers& workers) {
  if (source_ == Source::computed) fresh_ = fresh_if_cheap(active_.size());
  Extremes extremes;
  for (std::size_t group = 0; group < problem_.groups(); ++group) {
    const simd::Scores scores = active_.scores(group);
    const std::size_t count = round_up(std::min(fresh_, scores.count), simd::kBlockStep);
    bucket_storage_[group].resize(4 * count);
    double* const storage = bucket_storage_[group].data();
    const simd::Buckets& buckets = buckets_[group] = {count, storage, storage + count,
                                                      storage + 2 * count, storage + 3 * count};
    const double each = 0.3 * static_cast<double>(scores.count) / static_cast<double>(fresh_);
    workers.for_ranges(count, 4 * simd::kBlockStep, each, [&](std::size_t begin, std::size_t end) {
      simd::loops().scan_buckets(scores, buckets, begin, end);
    });
    extremes[group] =
        extreme_of(count, [&](std::size_t b) { return Extreme{buckets.rise[b], buckets.fall[b]}; });
  }
  return extremes;
}

// One block of everything ends the zigzag between working sets. It is bought once the small blocks
// have cost as much as it would.
bool Selector::is_worth_a_block(std::size_t variables) const {
  const std::size_t values = variables * variables;
  return variables <= chosen_.size() + fresh_ + fresh_ / 2 ||
         (values * value_bytes_ <= kLargestBlockBytes &&
          block_values_ > static_cast<double>(values));
}

// The positions of all that can now gain, if those are worth a block, in their own order so that
// the last block's kernel matrix can serve again.
std::vector<Index> Selector::all_busy(const Extremes& extremes) const {
  const std::size_t estimate = active_.estimate_busy(extremes);
  if (!is_worth_a_block(estimate)) return {};
  if (estimate == active_.size()) return index_range(0, estimate);
  std::vector<Index> busy = active_.busy(extremes);
  if (!is_worth_a_block(busy.size())) busy.clear();
  return busy;
}

bool Selector::take(Index variable) {
  if (is_chosen_[variable] != 0) return false;
  is_chosen_[variable] = 1;
  chosen_.push_back(variable);
  return true;
}

// Takes up to `count` of the buckets' extremes whose value, times `sign`, is above `least`. The
// very worst is always among them.
void Selector::take_worst(std::size_t group, const double* values, const double* positions,
                          double sign, double least, std::size_t count) {
  std::vector<std::pair<double, Index>> candidates(buckets_[group].count);
  std::size_t found = 0;
  for (std::size_t b = 0; b < candidates.size(); ++b) {
    const Index v =
        active_.variable(group * active_.split() + static_cast<std::size_t>(positions[b]));
    candidates[found] = {sign * values[b], v};
    found += static_cast<std::size_t>(sign * values[b] > least) &
             static_cast<std::size_t>(is_chosen_[v] == 0);
  }
  // Each of the first `count` places keeps the worst of those that are dealt to it.
  for (std::size_t next = count, i = 0; next < found && count > 0;
       ++next, i = i + 1 < count ? i + 1 : 0) {
    candidates[i] = candidates[candidates[next].first > candidates[i].first ? next : i];
  }
  for (std::size_t i = 0; i < std::min(found, count); ++i) take(candidates[i].second);
}

// Walks on through the group for up to `wanted` violators on each side of the level. Returns how
// many risers and fallers it took.
std::pair<std::size_t, std::size_t> Selector::take_sample(std::size_t group, double level,
                                                          std::size_t wanted) {
  constexpr std::size_t kStretch = 128;
  const simd::Scores scores = active_.scores(group);
  std::size_t risers = 0;
  std::size_t fallers = 0;
  std::size_t& cursor = cursors_[group];
  for (std::size_t left = std::min(scores.count, kSampleWalk * wanted);
       left > 0 && risers + fallers < 2 * wanted;) {
    if (cursor >= scores.count) cursor = 0;
    const std::size_t length = std::min({kStretch, left, scores.count - cursor});
    std::array<Index, kStretch> found;
    const std::size_t count = simd::loops().list_violators(
        scores, risers < wanted ? level : kInfinity, fallers < wanted ? level : -kInfinity, cursor,
        cursor + length, found.data());
    for (const Index at : Indices(found).first(count)) {
      const bool rises = scores.score[at] + scores.rise_offset[at] > level;
      if ((rises ? risers : fallers) == wanted) continue;
      const auto taken =
          static_cast<std::size_t>(take(active_.variable(group * active_.split() + at)));
      risers += rises ? taken : 0;
      fallers += rises ? 0 : taken;
    }
    cursor += length;
    left -= length;
  }
  return {risers, fallers};
}

void Selector::take_violators(std::size_t group, const Extreme& extreme, std::size_t kept) {
  // While the gap is wide, the free variables show the level better than its midpoint does.
  double sum = 0;
  double count = 0;
  for (const Index v : Indices(chosen_).first(kept)) {
    if (problem_.group_of(v) != group) continue;
    sum += active_.rise(active_.position(v));
    ++count;
  }
  const double level = count > 0 ? sum / count : extreme.level();

  const std::size_t each_side = fresh_ / (2 * problem_.groups());
  const std::size_t wanted = sampled(each_side, source_);
  const auto [risers, fallers] = take_sample(group, level, wanted);
  const simd::Buckets& buckets = buckets_[group];
  const double least = kCandidateShare * extreme.gap();
  take_worst(group, buckets.rise, buckets.rise_position, 1, extreme.fall + least,
             each_side - risers);
  take_worst(group, buckets.fall, buckets.fall_position, -1, least - extreme.rise,
             each_side - fallers);
}

std::vector<Index> Selector::choose(const Extremes& extremes) {
  std::size_t kept = 0;
  for (std::size_t i = 0; i < chosen_.size() && kept < most_kept_; ++i) {
    const Index v = chosen_[kept] = chosen_[i];
    is_chosen_[v] = active_.position(v) >= 0 && active_.is_free_at(active_.position(v)) ? 1 : 0;
    kept += is_chosen_[v];
  }
  chosen_.resize(kept);
  std::vector<Index> positions = all_busy(extremes);
  took_all_ = !positions.empty();
  if (took_all_) {
    for (const Index position : positions) take(active_.variable(position));
  } else {
    for (std::size_t group = 0; group < problem_.groups(); ++group) {
      take_violators(group, extremes[group], kept);
    }
  }
  // NOLINTNEXTLINE(modernize-use-ranges): Clang before 16 cannot compile libstdc++'s subrange
  std::rotate(chosen_.begin(), chosen_.begin() + static_cast<std::ptrdiff_t>(kept), chosen_.end());

  for (const Index v : chosen_) is_chosen_[v] = 0;
  if (took_all_) return positions;
  positions.reserve(chosen_.size());
  for (const Index v : chosen_) positions.push_back(active_.position(v));
  // NOLINTNEXTLINE(modernize-use-ranges): as above
  std::partition(positions.begin(), positions.end(),
                 [&](std::size_t at) { return at < active_.split(); });
  return positions;
}

void Selector::count_cost() {
  block_values_ += static_cast<double>(chosen_.size() * chosen_.size());
}

// Many steps for each variable mean that the free ones are strongly coupled, and should stay
// together.
void Selector::learn(std::int64_t steps) {
  if (std::cmp_greater(steps, chosen_.size())) most_kept_ = std::min(2 * most_kept_, kMostKept);
  if (std::cmp_less(4 * steps, chosen_.size())) most_kept_ = std::max(most_kept_ / 2, kFewestKept);
}

}  // namespace widemargin
