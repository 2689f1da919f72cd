#include "svm/calibration.hpp"

#include <cmath>

#include "base/sum.hpp"
#include "simd/dispatch.hpp"
#include "svm/pairs.hpp"

namespace widemargin {
namespace {

constexpr int kMostSteps = 100;
// Of the mean loss. One more full step follows, which squares the error.
constexpr double kDecrement = 1e-6;
constexpr double kRidge = 1e-12;
// Decision values have their margin at ±1; a smaller spread than this is rounding.
constexpr double kLeastSpread = 1e-12;
constexpr double kCertain = 100;  // b for a pair that lacks one of its classes
constexpr double kNanosecondsPerValue = 30;

struct PairValues {
  std::vector<double> values;
  std::vector<double> weights;
  std::vector<double> targets;
};

// The exponent is level + slope · u, for the standardised values u.
struct Line {
  double level, slope;
};

// The cross-entropy is convex in the line, so Newton's method with step halving finds its minimum.
// The weights sum to one; `prior` and `moment` are the means of the target and of u times it.
Line minimise_cross_entropy(std::span<const double> u, std::span<const double> weights,
                            double prior, double moment, Workers& workers) {
  struct Point {
    Line line, step;
    double loss, decrement;
  };
  const auto evaluate = [&](Line line) {
    const auto [softplus, p, h] =
        simd::loops().logistic_sums(u.data(), weights.data(), u.size(), line.level, line.slope);
    const Line gradient{prior - p[0], moment - p[1]};
    const double determinant = (h[0] + kRidge) * (h[2] + kRidge) - h[1] * h[1];
    const Line step{(h[1] * gradient.slope - (h[2] + kRidge) * gradient.level) / determinant,
                    (h[1] * gradient.level - (h[0] + kRidge) * gradient.slope) / determinant};
    return Point{line, step, softplus + (prior - 1) * line.level + moment * line.slope,
                 -(gradient.level * step.level + gradient.slope * step.slope)};
  };
  // Start from linear discriminant analysis, tempered where the classes are far apart.
  Point best = evaluate(
      {std::log(1 / prior - 1), -moment / (1.1 * prior * (1 - prior) - 0.8 * moment * moment)});
  for (int steps = 0; steps < kMostSteps; ++steps) {
    workers.checkpoint();
    const Line next{best.line.level + best.step.level, best.line.slope + best.step.slope};
    if (!(best.decrement > kDecrement * best.loss)) return next;
    if (const Point trial = evaluate(next); trial.loss <= best.loss) {
      best = trial;
    } else {
      best.step = {best.step.level / 2, best.step.slope / 2};
    }
  }
  return best.line;
}

Sigmoid fit_sigmoid(PairValues pair, Workers& workers) {
  std::vector<double>& u = pair.values;
  std::vector<double>& weights = pair.weights;
  const std::size_t size = u.size();
  const auto mean_of = [&](auto term) {
    return sum_of(size, [&](std::size_t i) { return weights[i] * term(i); });
  };
  const double total = mean_of([](std::size_t) { return 1.0; });
  for (double& weight : weights) weight /= total;
  const double mean = mean_of([&](std::size_t i) { return u[i]; });
  for (double& value : u) value -= mean;
  const double spread = std::sqrt(mean_of([&](std::size_t i) { return u[i] * u[i]; }));
  const double prior = mean_of([&](std::size_t i) { return pair.targets[i]; });
  const double covariance = mean_of([&](std::size_t i) { return u[i] * pair.targets[i]; });
  // Values that point the wrong way, as a handful can by chance, give a flat sigmoid.
  const double scale = covariance > 0 && spread > kLeastSpread ? 1 / spread : 0;
  for (double& value : u) value *= scale;
  for (auto* padded : {&u, &weights}) padded->resize(round_up(size, simd::kBlockStep));
  const Line line = minimise_cross_entropy(u, weights, prior, covariance * scale, workers);
  return {line.slope * scale, line.level - line.slope * scale * mean};
}

PairValues values_of_pair(const HeldOut& held_out, std::span<const std::vector<Index>> members,
                          std::size_t first, std::size_t second) {
  const std::size_t size = members[first].size() + members[second].size();
  const double sign = positive_class(first, second, members.size()) == first ? 1 : -1;
  PairValues pair;
  for (auto* numbers : {&pair.values, &pair.weights, &pair.targets})
    numbers->reserve(size + simd::kBlockStep);
  for (const std::size_t own : {first, second}) {
    const std::size_t start = coefficient_row(own, first + second - own) * held_out.labels.size();
    for (const Index row : members[own]) {
      pair.values.push_back(sign * held_out.values[start + row]);
      pair.weights.push_back(held_out.weights[row]);
    }
    const double doubt = held_out.doubts[own];
    pair.targets.resize(pair.values.size(), own == first ? 1 - doubt : doubt);
  }
  return pair;
}

}  // namespace

std::vector<Sigmoid> fit_sigmoids(const HeldOut& held_out, Workers& workers) {
  const std::size_t classes = held_out.doubts.size();
  std::vector<std::vector<Index>> members(classes);
  for (std::size_t row = 0; row < held_out.labels.size(); ++row) {
    if (held_out.weights[row] > 0) members[held_out.labels[row]].push_back(static_cast<Index>(row));
  }
  std::vector<Sigmoid> sigmoids(pair_count(classes));
  const double nanoseconds = kNanosecondsPerValue * static_cast<double>(held_out.values.size());
  workers.for_tasks(classes - 1, nanoseconds, [&](std::size_t first) {
    for (std::size_t second = first + 1; second < classes; ++second) {
      Sigmoid& sigmoid = sigmoids[pair_number(first, second, classes)];
      if (members[first].empty()) sigmoid.b += kCertain;
      if (members[second].empty()) sigmoid.b -= kCertain;
      if (members[first].empty() || members[second].empty()) continue;
      sigmoid = fit_sigmoid(values_of_pair(held_out, members, first, second), workers);
    }
  });
  return sigmoids;
}

}  // namespace widemargin
