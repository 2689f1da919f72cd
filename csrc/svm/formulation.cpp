#include "svm/formulation.hpp"

#include <algorithm>
#include <cmath>

#include "base/sum.hpp"

namespace widemargin {
namespace {

// The margin has vanished when ‖w‖² / Σ|a| is within this many float64 roundings of a score.
constexpr double kMarginResolution = 64;

double total_weight(const Sample& sample) {
  return sum_of(sample.rows.size(), [&](std::size_t i) { return sample.weights[i]; });
}

// min(1, the standard deviation of y), which keeps the stop test meaningful for small targets.
double regression_unit(const Sample& sample) {
  const std::size_t n = sample.rows.size();
  if (std::ranges::min(sample.y) == std::ranges::max(sample.y)) return 1;
  const double total = total_weight(sample);
  const double mean =
      sum_of(n, [&](std::size_t i) { return sample.weights[i] * sample.y[i]; }) / total;
  const double squares = sum_of(n, [&](std::size_t i) {
    return sample.weights[i] * (sample.y[i] - mean) * (sample.y[i] - mean);
  });
  return std::min(1.0, std::sqrt(squares / total));
}

// With no linear term the two levels are b ∓ r, where the margin lies at f = ±r.
double half_distance(const Extremes& extremes) {
  return (extremes[1].level() - extremes[0].level()) / 2;
}

}  // namespace

Instance::Instance(const Formulation& formulation, const Sample& sample)
    : formulation_(formulation), sample_size_(sample.rows.size()) {
  const std::size_t variables = sample_size_ * (formulation.kind == Kind::nu_svr ? 2 : 1);
  for (auto* numbers : {&problem_.p, &problem_.low, &problem_.high}) numbers->reserve(variables);
  for (auto* indices : {&problem_.rows, &members_}) indices->reserve(variables);
  if (finds_margin()) {
    pose_by_class(sample);
  } else if (formulation.kind == Kind::c_svc) {
    pose_c_svc(sample);
  } else if (formulation.kind == Kind::one_class) {
    pose_one_class(sample);
  } else {
    pose_regression(sample);
  }
}

bool Instance::is_hard_margin() const {
  return formulation_.kind == Kind::c_svc && std::isinf(formulation_.C);
}

void Instance::add_variable(const Sample& sample, std::size_t member, double p, double low,
                            double high) {
  members_.push_back(static_cast<Index>(member));
  problem_.rows.push_back(sample.rows[member]);
  problem_.p.push_back(p);
  problem_.low.push_back(low);
  problem_.high.push_back(high);
}

// a = yα with 0 ≤ α ≤ Cw, p = −y, Σa = 0.
void Instance::pose_c_svc(const Sample& sample) {
  for (std::size_t i = 0; i < sample_size_; ++i) {
    const double bound = sample.y[i] * formulation_.C * sample.weights[i];
    add_variable(sample, i, -sample.y[i], std::min(0.0, bound), std::max(0.0, bound));
  }
  problem_.split = problem_.size();
}

// ν-SVC: 0 ≤ α ≤ w, p = 0, and each class's α sums to νΣw / 2.
// The hard margin: the nearest points of the classes' convex hulls, so each class's α sums to 1.
void Instance::pose_by_class(const Sample& sample) {
  constexpr double kUnreachable = 2;
  std::array<double, 2> class_weight{};
  for (const std::size_t group : {0, 1}) {
    problem_.split = problem_.size();
    const double sign = group == 0 ? 1 : -1;
    for (std::size_t i = 0; i < sample_size_; ++i) {
      if (sample.y[i] != sign) continue;
      const double weight = sample.weights[i];
      const double bound = sign * (is_hard_margin() && weight > 0 ? kUnreachable : weight);
      add_variable(sample, i, 0, std::min(0.0, bound), std::max(0.0, bound));
      class_weight[group] += weight;
    }
  }
  // A fold can leave a class just too light for a ν that suits the whole sample.
  const double sum = std::min({formulation_.nu * (class_weight[0] + class_weight[1]) / 2,
                               class_weight[0], class_weight[1]});
  problem_.sums = is_hard_margin() ? std::array{1.0, -1.0} : std::array{sum, -sum};
  problem_.gap_unit = [](const Extremes& extremes) {
    return std::max(0.0, half_distance(extremes));
  };
}

// 0 ≤ a ≤ w, p = 0, Σa = νΣw. The level is −ρ.
void Instance::pose_one_class(const Sample& sample) {
  for (std::size_t i = 0; i < sample_size_; ++i) add_variable(sample, i, 0, 0, sample.weights[i]);
  problem_.split = problem_.size();
  problem_.sums[0] = formulation_.nu * total_weight(sample);
  problem_.gap_unit = [](const Extremes& extremes) {
    return std::min(1.0, std::abs(extremes[0].level()));
  };
}

// ε-SVR: |a| ≤ Cw, p = −y, Σa = 0.
// ν-SVR: each row's positive and negative parts are variables, and sum to ±CνΣw / 2. When ‖a‖₁
// needs less than that, some rows hold both parts, and ε is 0.
void Instance::pose_regression(const Sample& sample) {
  const bool is_nu = formulation_.kind == Kind::nu_svr;
  const double C = formulation_.C;
  for (std::size_t i = 0; i < sample_size_; ++i) {
    add_variable(sample, i, -sample.y[i], is_nu ? 0 : -C * sample.weights[i],
                 C * sample.weights[i]);
  }
  problem_.split = problem_.size();
  double unit = regression_unit(sample);
  if (is_nu) {
    for (std::size_t i = 0; i < sample_size_; ++i) {
      add_variable(sample, i, -sample.y[i], -C * sample.weights[i], 0);
    }
    const double sum = C * formulation_.nu * total_weight(sample) / 2;
    problem_.sums = {sum, -sum};
    problem_.shares_rows = true;
    unit /= 2;  // with ε = 0 the groups are one, whose gap can be the sum of theirs
  } else {
    problem_.epsilon = formulation_.epsilon;
  }
  problem_.gap_unit = [unit](const Extremes&) { return unit; };
}

std::vector<double> Instance::start_near(std::span<const double> coefficients,
                                         double previous_C) const {
  if (coefficients.empty()) return {};
  std::vector<double> guess(problem_.size());
  for (std::size_t v = 0; v < guess.size(); ++v) {
    const double a = coefficients[members_[v]];
    guess[v] = (a > 0 ? problem_.high[v] : problem_.low[v]) != 0 ? a : 0;
  }
  const double factor = growth(guess, previous_C);
  for (double& a : guess) a *= factor;
  return make_feasible(problem_, std::move(guess));
}

double Instance::growth(std::span<const double> a, double previous_C) const {
  const double mass = sum_of(a.size(), [&](std::size_t v) { return std::abs(a[v]); });
  if (mass == 0) return 1;
  if (finds_margin() || formulation_.kind == Kind::one_class) {
    return (problem_.sums[0] - problem_.sums[1]) / mass;
  }
  const double ratio = formulation_.C / previous_C;
  if (!(ratio > 0)) return 1;  // from the hard margin
  if (ratio <= 1 || formulation_.kind == Kind::nu_svr) return ratio;
  // Coefficients at a bound tend to follow it, and free ones to stay, so the majority decides.
  constexpr double kMajority = 0.6;
  double support = 0;
  double bounded = 0;
  for (std::size_t v = 0; v < a.size(); ++v) {
    if (a[v] == 0) continue;
    ++support;
    if (a[v] * ratio / (a[v] > 0 ? problem_.high[v] : problem_.low[v]) > 1 - 1e-9) ++bounded;
  }
  return bounded > kMajority * support ? ratio : 1;
}

double Instance::squared_norm(const Iterate& iterate) const {
  return sum_of(problem_.size(),
                [&](std::size_t v) { return -iterate.a[v] * (iterate.score[v] + problem_.p[v]); });
}

double Instance::level(const Extremes& extremes) const {
  if (problem_.groups() == 1) return extremes[0].level();
  return (extremes[0].level() + extremes[1].level()) / 2;
}

double Instance::divisor(const Iterate& iterate, const Outcome& outcome) const {
  if (!finds_margin()) return 1;
  const double margin = half_distance(outcome.extremes);
  if (outcome.stop == Stop::converged && margin > 0) return margin;
  // Short of the optimum the levels can be in the wrong order; ‖w‖² / Σ|a| is at most the margin
  // there.
  const double estimate =
      std::max({std::abs(margin), squared_norm(iterate) / (2 * problem_.sums[0]),
                kMarginResolution * outcome.noise});
  return estimate > 0 ? estimate : 1;
}

// w = 0: the reduced hulls of the two classes meet, or the one class's holds the origin.
bool Instance::has_no_margin(const Iterate& iterate, const Outcome& outcome) const {
  if (!finds_margin() && formulation_.kind != Kind::one_class) return false;
  const double mass = problem_.sums[0] - problem_.sums[1];
  const bool vanished = squared_norm(iterate) / mass <= kMarginResolution * outcome.noise;
  const bool unconverged = outcome.stop == Stop::precision || outcome.stop == Stop::stalled;
  return vanished && (unconverged || (finds_margin() && half_distance(outcome.extremes) <= 0));
}

Fit Instance::interpret(const Iterate& iterate, const Outcome& outcome) const {
  const double r = divisor(iterate, outcome);
  Fit fit{.coefficients = std::vector<double>(sample_size_),
          .bound_per_weight = uses_c() ? formulation_.C : 1 / r,
          .intercept = level(outcome.extremes) / r,
          .gap = outcome.extremes.gap() / r,
          .squared_norm = squared_norm(iterate) / (r * r),
          .steps = outcome.steps,
          .stop = outcome.stop};
  fit.objective = fit.squared_norm / 2;
  bool holds_both_parts = false;
  for (std::size_t v = 0; v < problem_.size(); ++v) {
    const double a = iterate.a[v] / r;
    double& coefficient = fit.coefficients[members_[v]];
    holds_both_parts |= a != 0 && coefficient != 0;
    coefficient += a;
    fit.objective += problem_.p[v] * a + (is_hard_margin() ? -1 : problem_.epsilon) * std::abs(a);
  }
  if (holds_both_parts) {
    Extreme joint = outcome.extremes[0];
    joint.include(outcome.extremes[1]);
    fit.gap = joint.gap();
    // The parts can be far larger than the coefficients, whose sum keeps the parts' rounding.
    const double drift = sum_of(sample_size_, [&](std::size_t i) { return fit.coefficients[i]; });
    for (std::size_t i = 0; i < sample_size_; ++i) {
      const double size = std::abs(fit.coefficients[i]);
      if (size <= std::abs(drift) || size + std::abs(drift) >= problem_.high[i]) continue;
      fit.coefficients[i] -= drift;
      break;
    }
  }
  if (has_no_margin(iterate, outcome)) fit.stop = Stop::no_margin;
  // The stop test measured the gap against the levels' distance, whatever their order.
  if (finds_margin() && outcome.stop != Stop::converged) {
    fit.gap = std::max(fit.gap, 2 - (outcome.extremes[1].fall - outcome.extremes[0].rise) / r);
  }
  return fit;
}

std::vector<double> Instance::decision_values(const Iterate& iterate,
                                              const Outcome& outcome) const {
  const double r = divisor(iterate, outcome);
  const double intercept = level(outcome.extremes);
  std::vector<double> values(sample_size_);
  for (std::size_t v = 0; v < problem_.size(); ++v) {
    values[members_[v]] = (intercept - iterate.score[v] - problem_.p[v]) / r;
  }
  return values;
}

}  // namespace widemargin
