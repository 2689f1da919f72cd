#include "svm/sample.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <memory_resource>
#include <unordered_map>
#include <utility>

#include "kernel/duplicates.hpp"

namespace widemargin {

MergedSample::MergedSample(Sample original, Indices twins, Workers& workers)
    : original_(std::move(original)) {
  if (twins.empty() ||
      std::ranges::all_of(original_.rows, [&](Index row) { return twins[row] == kUnique; }))
    return;
  holders_.resize(original_.rows.size());
  Sample& merged = merged_.emplace();
  using Key = std::pair<Index, double>;
  const auto hash = [](const Key& key) {
    return key.first + 31 * std::bit_cast<std::uint64_t>(key.second + 0.0);
  };
  std::pmr::monotonic_buffer_resource nodes;
  std::pmr::unordered_map<Key, Index, decltype(hash)> holder_of(&nodes);
  merged.rows.reserve(holders_.size());
  merged.y.reserve(holders_.size());
  for (std::size_t i = 0; i < holders_.size(); ++i) {
    if (i % 65536 == 0) workers.checkpoint();
    const Index row = original_.rows[i];
    const auto next = static_cast<Index>(merged.rows.size());
    holders_[i] = twins[row] == kUnique
                      ? next
                      : holder_of.try_emplace({twins[row], original_.y[i]}, next).first->second;
    if (holders_[i] != next) continue;
    merged.rows.push_back(row);
    merged.y.push_back(original_.y[i]);
  }
  merged.weights = totals([&](std::size_t i) { return original_.weights[i]; });
}

Sample MergedSample::merged_without(Indices originals) const {
  std::vector<double> weights = original_.weights;
  for (const Index i : originals) weights[i] = 0;
  return {merged().rows, merged().y, totals([&](std::size_t i) { return weights[i]; })};
}

std::vector<double> MergedSample::share_out(std::vector<double> coefficients,
                                            double bound_per_weight) const {
  if (coefficients.size() == original_.rows.size()) return coefficients;
  constexpr double kRounding = 1e-13;
  std::vector<double> shares(holders_.size());
  for (std::size_t i = 0; i < shares.size(); ++i) {
    double& left = coefficients[holders_[i]];
    if (left == 0) continue;
    const double bound = bound_per_weight * original_.weights[i];
    const double slack = kRounding * bound_per_weight * merged().weights[holders_[i]];
    const bool fills =
        std::isfinite(bound) && std::abs(left) >= bound - std::min(slack, 1e-6 * bound);
    shares[i] = fills ? std::copysign(bound, left) : left;
    left = fills && std::abs(left) - bound > slack ? left - shares[i] : 0;
  }
  return shares;
}

}  // namespace widemargin
