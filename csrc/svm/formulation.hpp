#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "solver/problem.hpp"
#include "solver/solver.hpp"
#include "svm/sample.hpp"

namespace widemargin {

enum class Kind : std::uint8_t { c_svc, nu_svc, one_class, epsilon_svr, nu_svr };

struct Formulation {
  Kind kind = Kind::c_svc;
  double C = 1;  // infinite for the hard margin
  double nu = 0.5;
  double epsilon = 0.1;
};

// f(x) = Σ coefficients[i] · K(row i, x) + intercept, with how it was reached.
struct Fit {
  std::vector<double> coefficients;
  double bound_per_weight = 0;  // on the coefficients
  double intercept = 0;
  double gap = 0;  // in units of f
  double objective = 0;
  double squared_norm = 0;  // of f's weight vector
  std::int64_t steps = 0;
  Stop stop = Stop::converged;
};

// A formulation applied to a sample, as the solver's one problem.
class Instance {
 public:
  Instance(const Formulation& formulation, const Sample& sample);

  const Problem& problem() const { return problem_; }

  // A feasible point near the sample's coefficients in a solution for `previous_C`, or empty if
  // there are none.
  std::vector<double> start_near(std::span<const double> coefficients, double previous_C) const;

  // What a solution for `previous_C` is best multiplied by, to start this problem.
  double growth(std::span<const double> a, double previous_C) const;

  Fit interpret(const Iterate& iterate, const Outcome& outcome) const;

  // A classifier's f at each of the sample's rows, those of weight zero included.
  std::vector<double> decision_values(const Iterate& iterate, const Outcome& outcome) const;

 private:
  void add_variable(const Sample& sample, std::size_t member, double p, double low, double high);
  void pose_c_svc(const Sample& sample);
  void pose_by_class(const Sample& sample);
  void pose_one_class(const Sample& sample);
  void pose_regression(const Sample& sample);

  bool is_hard_margin() const;
  bool uses_c() const {
    return formulation_.kind != Kind::nu_svc && formulation_.kind != Kind::one_class;
  }
  // Whether the margin is a result, by which f must be divided to put it at ±1.
  bool finds_margin() const { return formulation_.kind == Kind::nu_svc || is_hard_margin(); }
  double squared_norm(const Iterate& iterate) const;
  double divisor(const Iterate& iterate, const Outcome& outcome) const;
  bool has_no_margin(const Iterate& iterate, const Outcome& outcome) const;
  double level(const Extremes& extremes) const;

  Formulation formulation_;
  std::size_t sample_size_;
  Problem problem_;
  std::vector<Index> members_;  // each variable's place in the sample
};

}  // namespace widemargin
