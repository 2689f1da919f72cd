// The proximal point method on the dual, each of whose steps is solved in the primal.
//
// Adding Σ (a − anchor)² / 2σ to the objective makes each coefficient a clipped linear function of
// its own score, a = clip(anchor + σ (score − level)). The weights and levels z = (w, b) then
// minimise a convex, piecewise quadratic function with gradient (w − Σ a x, sum − Σ a) and Hessian
// I + Σ σ x xᵀ over the unclipped rows alone, which Newton's method solves exactly in a few steps.
// With σ = (high − low) / width, those rows lie in a band of that width around the margin, and no
// row violates its condition by more. The band narrows from one proximal step to the next.
#include <algorithm>

#include "solver/band_matrix.hpp"
#include "solver/certificate.hpp"
#include "solver/cholesky.hpp"
#include "solver/linear_start.hpp"

namespace widemargin {
namespace {

// Chosen on the linear benchmarks, which take up to 6 narrowings of up to 20 Newton steps.
constexpr double kNarrowing = 5;
constexpr int kMostNarrowings = 16;
constexpr int kMostNewtonSteps = 100;
// Late narrowings take the most steps. Where those are costly, the solver finishes a small band
// sooner, though it copes worse with badly scaled features.
constexpr std::size_t kCostlyFeatures = 256;
constexpr std::size_t kBandPerFeature = 2;
constexpr double kNearbyWidth = 0.01;  // of the scores' spread, when starting from a solution
constexpr double kFlatEnough = 0.05;   // of the initial slope, to end a line search

class ProximalNewton {
 public:
  ProximalNewton(const LinearStart& start, std::vector<double>& a, double first_width)
      : start_(start),
        problem_(start.problem),
        rows_(start.gram.rows()),
        n_(problem_.size()),
        features_(rows_.width()),
        size_(features_ + problem_.groups()),
        a_(a),
        anchor_(a),
        residual_(n_),
        slope_(n_),
        z_(size_),
        totals_(size_),
        band_(problem_, rows_) {
    for (std::size_t v = 0; v < n_; ++v) add_row(v, a[v], totals_.data());
    start.workers.checkpoint();
    // A neighbouring problem's weights are a far better guess than its coefficients, clipped, give.
    const bool is_near = start.previous.is_solution;
    std::copy_n(is_near ? rows_.combine(problem_.rows, start.previous.a, start.workers).data()
                        : totals_.data(),
                features_, z_.begin());
    find_slopes(z_);
    for (std::size_t v = 0; v < n_; ++v) residual_[v] = slope_[v] - problem_.p[v];
    for (std::size_t group = 0; group < problem_.groups(); ++group) {
      const auto [begin, end] = problem_.group_range(group);
      const double mean =
          is_near ? nearby_level(group) : sum_of(end - begin, [&, begin = begin](std::size_t i) {
                                            return residual_[begin + i];
                                          }) / static_cast<double>(end - begin);
      z_[features_ + group] = mean;
      for (std::size_t v = begin; v < end; ++v) {
        residual_[v] -= mean;
        width_ = std::max(width_, std::abs(residual_[v]));
      }
    }
    width_ *= is_near ? kNearbyWidth : first_width;
  }

  void run() {
    for (int narrowing = 0; narrowing < kMostNarrowings && width_ > 0; ++narrowing) {
      follow_residuals();
      for (int steps = 0; steps < kMostNewtonSteps; ++steps) {
        if (!start_.may_continue()) return;
        if (!newton_step()) break;
      }
      double violation = 0;
      for (std::size_t v = 0; v < n_; ++v) {
        if (a_[v] != anchor_[v])
          violation = std::max(violation, std::abs(a_[v] - anchor_[v]) / sigma(v));
      }
      if (2 * violation <= start_.target(std::span(z_).subspan(features_))) return;
      if (features_ > kCostlyFeatures && narrowing > 0 &&
          band_.size() < kBandPerFeature * features_)
        return;
      anchor_ = a_;
      width_ /= kNarrowing;
    }
  }

 private:
  // The previous solution's level, from the variables that this problem has not fixed.
  double nearby_level(std::size_t group) const {
    return find_extremes(problem_, start_.previous)[group].level();
  }

  double range(std::size_t v) const { return problem_.high[v] - problem_.low[v]; }
  double sigma(std::size_t v) const { return range(v) * (1 / width_); }
  double coefficient(std::size_t v, double residual) const {
    return shrink_and_clip(anchor_[v] + sigma(v) * residual, sigma(v) * problem_.epsilon,
                           problem_.low[v], problem_.high[v]);
  }

  // z += weight · (the row, followed by its group's indicator)
  void add_row(std::size_t v, double weight, double* z) const {
    if (weight == 0) return;
    rows_.add_to(problem_.rows[v], weight, z);
    z[features_ + problem_.group_of(v)] += weight;
  }

  // How fast each residual, score − level, changes along a direction of z.
  void find_slopes(const std::vector<double>& direction) {
    start_.workers.for_ranges(n_, 1, 3 + rows_.entries_per_row() / 2,
                              [&](std::size_t begin, std::size_t end) {
                                for (std::size_t v = begin; v < end; ++v) {
                                  slope_[v] = -rows_.dot(problem_.rows[v], direction.data()) -
                                              direction[features_ + problem_.group_of(v)];
                                }
                              });
  }

  // Updates a variable, with the totals and the band; true if it entered or left the band.
  bool follow_residual(std::size_t v) {
    const double a = coefficient(v, residual_[v]);
    if (a == a_[v] && !band_.contains(v)) return false;
    add_row(v, a - a_[v], totals_.data());
    a_[v] = a;
    const bool inside = problem_.is_free(v, a);
    if (inside == band_.contains(v)) return !inside;
    band_.toggle(v);
    return true;
  }

  void follow_residuals() {
    for (std::size_t v = 0; v < n_; ++v) {
      if (v % 1024 == 1023) start_.workers.checkpoint();
      follow_residual(v);
    }
  }

  std::vector<double> gradient() const {
    std::vector<double> g(size_);
    for (std::size_t k = 0; k < size_; ++k) {
      g[k] = (k < features_ ? z_[k] : problem_.sums[k - features_]) - totals_[k];
    }
    return g;
  }

  std::vector<double> newton_direction(const std::vector<double>& g) const {
    Cholesky factor(size_, 1);
    for (std::size_t i = 0; i < size_; ++i) {
      for (std::size_t j = i; j < size_; ++j) factor.row(i)[j] = band_.row(i)[j] / width_;
      // A level has no curvature of its own while its group's band is empty.
      factor.row(i)[i] +=
          i < features_ ? 1 : 1e-6 * sigma(problem_.group_range(i - features_).first);
      factor.side(i, 0) = -g[i];
    }
    factor.decompose(1e-13, start_.workers);
    return factor.solve(0);
  }

  // The root in (0, 1] of the derivative along the direction, which is increasing and piecewise
  // linear, by false position with the Illinois rule. Only the moving variables add to it.
  double step_length(double initial, double curvature, const std::vector<Index>& moving) const {
    const auto derivative = [&](double t) {
      return initial + t * curvature + sum_of(moving.size(), [&](std::size_t i) {
               const Index v = moving[i];
               return slope_[v] * (coefficient(v, residual_[v] + t * slope_[v]) - a_[v]);
             });
    };
    const double enough = -kFlatEnough * initial;
    std::array<double, 2> ends{0, 1};
    std::array<double, 2> values{initial, derivative(1)};
    double t = 1;
    for (int i = 0, last_side = -1; i < 40 && values[1] > 0; ++i) {
      t = (ends[0] * values[1] - ends[1] * values[0]) / (values[1] - values[0]);
      const double value = derivative(t);
      if (std::abs(value) <= enough) break;
      const int side = value > 0 ? 1 : 0;
      if (side == std::exchange(last_side, side)) values[1 - side] /= 2;
      ends[side] = t;
      values[side] = value;
    }
    return t;
  }

  // False once the minimum is reached.
  bool newton_step() {
    band_.refresh(start_.workers);
    const std::vector<double> g = gradient();
    const std::vector<double> direction = newton_direction(g);
    const double initial = sum_of(size_, [&](std::size_t k) { return g[k] * direction[k]; });
    if (!(initial < 0) || !std::isfinite(initial)) return false;
    find_slopes(direction);
    moving_.resize(n_);
    std::size_t count = 0;
    for (std::size_t v = 0; v < n_; ++v) {
      moving_[count] = static_cast<Index>(v);
      count += coefficient(v, residual_[v] + slope_[v]) != a_[v];
    }
    moving_.resize(count);
    const double curvature =
        sum_of(features_, [&](std::size_t k) { return direction[k] * direction[k]; });
    const double t = step_length(initial, curvature, moving_);
    for (std::size_t k = 0; k < size_; ++k) z_[k] += t * direction[k];
    for (std::size_t v = 0; v < n_; ++v) residual_[v] += t * slope_[v];
    bool band_changed = false;
    for (std::size_t i = 0; i < count; ++i) {
      if (i % 1024 == 1023) start_.workers.checkpoint();
      band_changed |= follow_residual(moving_[i]);
    }
    return band_changed;
  }

  const LinearStart& start_;
  const Problem& problem_;
  const LinearRows& rows_;
  std::size_t n_;
  std::size_t features_;
  std::size_t size_;
  double width_ = 0;
  std::vector<double>& a_;
  std::vector<double> anchor_;
  std::vector<double> residual_;
  std::vector<double> slope_;
  std::vector<Index> moving_;
  std::vector<double> z_;
  std::vector<double> totals_;  // Σ a x, then each group's Σ a
  BandMatrix band_;
};

}  // namespace

void improve_by_newton(const LinearStart& start, std::vector<double>& a, double first_width) {
  ProximalNewton(start, a, first_width).run();
}

}  // namespace widemargin
