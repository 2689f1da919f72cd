#include "svm/training.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>

#include "base/pool.hpp"
#include "base/turns.hpp"
#include "solver/linear_start.hpp"
#include "svm/lanes.hpp"
#include "svm/pairs.hpp"
#include "svm/tasks.hpp"

namespace widemargin {
namespace {

// How far a task has come along the path.
struct PathState {
  MergedSample rows;
  std::size_t step = 0;
  std::optional<Iterate> iterate;
};

// When ν-SVR's limit on ‖a‖₁ is slack, its variables hold large parts that cancel, and their
// rounding can stop the fit. The solution is then that of ε-SVR with ε = 0, which has no such
// parts.
void retry_without_tube(Fit& fit, const Formulation& formulation, const Sample& sample,
                        Solver& solver) {
  const auto is_slack = [&](const Fit& candidate) {
    return sum_of(sample.rows.size(), [&](std::size_t i) {
             return std::abs(candidate.coefficients[i]) -
                    formulation.C * formulation.nu * sample.weights[i] * (1 - 1e-9);
           }) < 0;
  };
  if ((fit.stop != Stop::precision && fit.stop != Stop::stalled) || !is_slack(fit)) return;
  const Instance instance({.kind = Kind::epsilon_svr, .C = formulation.C, .epsilon = 0}, sample);
  Iterate iterate(instance.problem());
  const Outcome outcome = solver.solve(
      instance.problem(), instance.start_near(fit.coefficients, formulation.C), iterate);
  Fit second = instance.interpret(iterate, outcome);
  second.steps += fit.steps;
  if (second.stop == Stop::converged && is_slack(second)) fit = std::move(second);
}

// One non-zero of the coefficient matrix.
struct Entry {
  Index row;
  Index coefficient_row;
  double value;
};

class Training {
 public:
  Training(const TrainingKernel& kernel, const TrainingJob& job, const SolverOptions& options,
           Workers& workers)
      : kernel_(kernel),
        job_(job),
        options_(options),
        cache_bytes_(options.cache_bytes),
        workers_(workers),
        pairs_(pair_count(job.classes)),
        members_(std::max<std::size_t>(job.classes, 1)),
        models_(job.weightings.size() * job.path.size()),
        entries_(models_.size() * pairs_) {
    for (std::size_t row = 0; row < kernel.rows(); ++row) {
      members_[class_of(row)].push_back(static_cast<Index>(row));
    }
    for (TrainedModel& model : models_) {
      model.pairs.resize(pairs_);
      if (!job.folds.empty()) model.held_out.resize(coefficient_rows(job.classes) * kernel.rows());
    }
  }

  std::vector<TrainedModel> run() {
    // Later solves build on the scores, so those must be brought up to date however late it is.
    if (job_.path.size() > 1 || !job_.folds.empty()) options_.grace_seconds = kInfinity;
    std::vector<Task> tasks = tasks_largest_first(members_, job_.weightings.size());
    if (const std::size_t most_rows = kernel_.most_rows_in_class_table();
        job_.classes > 2 && most_rows > 0) {
      const bool pays = solve_trials(take_trials(tasks, members_, most_rows)).favour_tables();
      make_tables(pays ? most_rows : kSmallClass);
    }
    solve_all(tasks);
    for (std::size_t m = 0; m < models_.size(); ++m) assemble(m);
    return std::move(models_);
  }

 private:
  // Pairs that the tables serve are held whole and need no cache, so the tables may take half of
  // it.
  void make_tables(std::size_t most_rows) {
    const std::size_t spare = kernel_.spare_bytes();
    const auto is_too_late = [&] { return options_.allows_no_step(); };
    const Lanes lanes = plan_lanes(
        {workers_.threads(), most_rows, most_rows, kernel_.width_bytes(most_rows)}, false, 0);
    tables_.emplace(kernel_.exact(), members_, most_rows, spare + cache_bytes_ / 2, lanes.count,
                    is_too_late, workers_);
    cache_bytes_ -= std::max(tables_->bytes(), spare) - spare;
  }

  TrialTotals solve_trials(std::span<const Task> trials) {
    solve_all(trials);
    TrialTotals totals;
    for (const Task& task : trials) {
      const std::size_t model = task.weighting * job_.path.size();
      const std::size_t pair = pair_number(task.first, task.second, job_.classes);
      totals.rows += task.rows;
      totals.support += entries_[model * pairs_ + pair].size();
      totals.steps += models_[model].pairs[pair].steps;
    }
    return totals;
  }

  // The most that any of these, the largest first, holds besides its usual arrays and its cache.
  double extra_bytes(std::span<const Task> tasks) const {
    const LinearGram* const linear = kernel_.linear();
    const auto held =
        std::ranges::find_if(tasks, [&](const Task& task) { return tables_for(task); });
    return kernel_.width_bytes(tasks.front().rows) +
           (linear ? newton_bytes(linear->rows(), tasks.front().rows) : 0) +
           (held == tasks.end() ? 0
                                : static_cast<double>(held->rows * held->rows * sizeof(double)));
  }

  void solve_all(std::span<const Task> tasks) {
    if (tasks.empty()) return;
    const std::size_t most = std::min(workers_.threads(), tasks.size());
    lanes_ = plan_lanes({most, tasks.front().rows, tasks[std::min(most, tasks.size() - 1)].rows,
                         extra_bytes(tasks)},
                        kernel_.uses_cache(tasks.front().rows), cache_bytes_);
    options_.cache_bytes = lanes_.cache_bytes;
    double nanoseconds = 0;
    for (const Task& task : tasks) nanoseconds += 500 * static_cast<double>(task.rows);
    Turns turns(tasks.size(), lanes_.count);
    std::vector<std::unique_ptr<PathState>> states(tasks.size());
    workers_.for_tasks(lanes_.count, nanoseconds, [&](std::size_t) {
      workspaces_.lend([&](Workspace& workspace) {
        while (const auto t = turns.next()) {
          Solver solver(kernel_, options_, workspace, workers_, tables_for(tasks[*t]));
          // A task that gave way would lose its kernel values.
          while (advance(tasks[*t], states[*t], solver) &&
                 (solver.keeps_values() || !turns.give_way(*t))) {
          }
        }
      });
    });
  }

  std::size_t class_of(std::size_t row) const {
    return job_.classes == 0 ? 0 : static_cast<std::size_t>(job_.y[row]);
  }

  const ClassTables* tables_for(const Task& task) const {
    return tables_ && tables_->serves(task.first) && tables_->serves(task.second) ? &*tables_
                                                                                  : nullptr;
  }

  Sample sample_of(const Task& task) const {
    const std::span<const double> weights = job_.weightings[task.weighting];
    const std::size_t positive = positive_class(task.first, task.second, job_.classes);
    Sample sample;
    sample.rows.reserve(task.rows);
    if (tables_for(task)) {  // which need the rows class by class
      for (const std::size_t own : {task.first, task.second}) {
        std::ranges::copy(members_[own], std::back_inserter(sample.rows));
      }
    } else {
      std::ranges::set_union(members_[task.first], members_[task.second],
                             std::back_inserter(sample.rows));
    }
    std::erase_if(sample.rows, [&](Index row) { return weights[row] == 0; });
    sample.y.resize(sample.rows.size());
    sample.weights.resize(sample.rows.size());
    for (std::size_t i = 0; i < sample.rows.size(); ++i) {
      const Index row = sample.rows[i];
      const double sign = 2 * static_cast<double>(class_of(row) == positive) - 1;
      sample.y[i] = job_.classes == 0 ? job_.y[row] : sign;
      sample.weights[i] = weights[row];
    }
    return sample;
  }

  // Where a row's value for this pair lies in a coefficient_rows × rows array.
  std::size_t coefficient_row_of(const Task& task, Index row) const {
    const std::size_t own = class_of(row);
    return coefficient_row(own, own == task.first ? task.second : task.first);
  }
  std::size_t place_of(const Task& task, Index row) const {
    return coefficient_row_of(task, row) * kernel_.rows() + row;
  }

  // A pair that lacks one of its classes always decides for the other.
  std::optional<double> foregone_decision(const Sample& sample) const {
    if (job_.classes == 0) return std::nullopt;
    std::array<bool, 2> present{};
    for (std::size_t i = 0; i < sample.rows.size(); ++i) {
      present[sample.y[i] > 0 ? 1 : 0] |= sample.weights[i] > 0;
      if (present[0] && present[1]) return std::nullopt;
    }
    return present[1] ? 1.0 : present[0] ? -1.0 : 0.0;
  }

  // Solves the task's next problem on the path. False if that was the last.
  bool advance(const Task& task, std::unique_ptr<PathState>& state, Solver& solver) {
    workers_.checkpoint();
    if (!state)
      state = std::make_unique<PathState>(PathState{{sample_of(task), kernel_.twins(), workers_}});
    const std::size_t model = task.weighting * job_.path.size() + state->step;
    const std::size_t pair =
        job_.classes == 0 ? 0 : pair_number(task.first, task.second, job_.classes);
    if (const auto decision = foregone_decision(state->rows.merged())) {
      models_[model].pairs[pair].intercept = *decision;
    } else {
      solve_step(task, *state, solver, model, pair);
    }
    if (++state->step < job_.path.size()) return true;
    state.reset();
    if (job_.finished_pairs) ++*job_.finished_pairs;
    return false;
  }

  void solve_step(const Task& task, PathState& state, Solver& solver, std::size_t model,
                  std::size_t pair) {
    auto& [rows, step, iterate] = state;
    const Formulation& formulation = job_.path[step];
    workers_.checkpoint();
    const Instance instance(formulation, rows.merged());
    workers_.checkpoint();
    std::vector<double> start;
    // The hard margin has its own variables, so it shares no iterate with a finite C.
    if (iterate && std::isfinite(formulation.C + job_.path[step - 1].C)) {
      iterate->scale(instance.growth(iterate->a, job_.path[step - 1].C), instance.problem());
      start = make_feasible(instance.problem(), iterate->a);
    } else {
      iterate.emplace(instance.problem());
      start = instance.start_near(guess_for(task, rows), job_.guess_C);
    }
    workers_.checkpoint();
    const Outcome outcome = solver.solve(instance.problem(), std::move(start), *iterate);
    Fit fit = instance.interpret(*iterate, outcome);
    if (formulation.kind == Kind::nu_svr)
      retry_without_tube(fit, formulation, rows.merged(), solver);
    store(std::move(fit), task, rows, model, pair);
    if (!job_.folds.empty())
      cross_validate(task, rows, formulation, *iterate, solver, models_[model]);
  }

  std::vector<double> guess_for(const Task& task, const MergedSample& rows) const {
    if (job_.guess.empty()) return {};
    return rows.totals(
        [&](std::size_t i) { return job_.guess[place_of(task, rows.original().rows[i])]; });
  }

  void store(Fit fit, const Task& task, const MergedSample& rows, std::size_t model,
             std::size_t pair) {
    if (const LinearGram* linear = kernel_.linear()) {
      fit.intercept -= linear->centring_shift(rows.merged().rows, fit.coefficients, workers_);
    }
    const Sample& sample = rows.original();
    fit.coefficients = rows.share_out(std::move(fit.coefficients), fit.bound_per_weight);
    const std::vector<Index> support =
        indices_where(sample.rows.size(), [&](std::size_t i) { return fit.coefficients[i] != 0; });
    std::vector<Entry>& entries = entries_[model * pairs_ + pair];
    entries.reserve(support.size());
    for (const Index i : support) {
      entries.push_back({sample.rows[i],
                         static_cast<Index>(coefficient_row_of(task, sample.rows[i])),
                         fit.coefficients[i]});
    }
    fit.coefficients = std::vector<double>();
    models_[model].pairs[pair] = std::move(fit);
  }

  // Each fold's rows stay in the problem with bounds of zero, so their scores give their decision
  // values, and the whole sample's solution, scores included, is the start.
  void cross_validate(const Task& task, const MergedSample& rows, const Formulation& formulation,
                      const Iterate& whole, Solver& solver, TrainedModel& model) {
    const Sample& sample = rows.original();
    const auto run_fold = [&](std::size_t fold, Solver& fold_solver) {
      const std::vector<Index> held_out = indices_where(sample.rows.size(), [&](std::size_t i) {
        return std::cmp_equal(job_.folds[sample.rows[i]], fold);
      });
      if (held_out.empty()) return;
      const Sample rest = rows.merged_without(held_out);
      std::vector<double> values;
      if (const auto decision = foregone_decision(rest)) {
        values.assign(rest.rows.size(), *decision);
      } else {
        const Instance instance(formulation, rest);
        Iterate iterate = whole;
        const Outcome outcome =
            fold_solver.solve(instance.problem(), make_feasible(instance.problem(), whole.a),
                              iterate, Wanted::scores);
        values = instance.decision_values(iterate, outcome);
      }
      for (const Index i : held_out) {
        model.held_out[place_of(task, sample.rows[i])] = values[rows.holder(i)];
      }
    };
    const auto folds = static_cast<std::size_t>(std::ranges::max(job_.folds)) + 1;
    if (kernel_.uses_cache(task.rows) || solver.keeps_values() ||
        !lanes_.have_room_for(1 + std::min(folds, workers_.threads()), task.rows)) {
      for (std::size_t fold = 0; fold < folds; ++fold) run_fold(fold, solver);
      return;
    }
    workers_.for_tasks(folds, 500 * static_cast<double>(folds * task.rows), [&](std::size_t fold) {
      workspaces_.lend([&](Workspace& workspace) {
        Solver own(kernel_, options_, workspace, workers_);
        run_fold(fold, own);
      });
    });
  }

  void assemble(std::size_t m) {
    TrainedModel& model = models_[m];
    const std::span<const std::vector<Entry>> pairs(&entries_[m * pairs_], pairs_);
    std::vector<Index> column(kernel_.rows(), -1);
    for (const auto& pair : pairs) {
      for (const Entry& entry : pair) column[entry.row] = 0;
    }
    for (const std::vector<Index>& members : members_) {
      const std::size_t before = model.support.size();
      for (const Index row : members) {
        if (column[row] < 0) continue;
        column[row] = static_cast<Index>(model.support.size());
        model.support.push_back(row);
      }
      model.support_sizes.push_back(static_cast<Index>(model.support.size() - before));
    }
    model.coefficients.resize(coefficient_rows(job_.classes) * model.support.size());
    for (const auto& pair : pairs) {
      for (const Entry& entry : pair) {
        model.coefficients[entry.coefficient_row * model.support.size() + column[entry.row]] =
            entry.value;
      }
    }
  }

  const TrainingKernel& kernel_;
  const TrainingJob& job_;
  SolverOptions options_;  // with one lane's share of the cache
  std::size_t cache_bytes_;
  Workers& workers_;
  std::size_t pairs_;
  std::vector<std::vector<Index>> members_;  // of each class
  std::vector<TrainedModel> models_;
  std::vector<std::vector<Entry>> entries_;  // of each model's pairs
  std::optional<ClassTables> tables_;
  Lanes lanes_;
  Pool<Workspace> workspaces_;
};

}  // namespace

std::vector<TrainedModel> train(const TrainingKernel& kernel, const TrainingJob& job,
                                SolverOptions options, Workers& workers) {
  return Training(kernel, job, options, workers).run();
}

}  // namespace widemargin
