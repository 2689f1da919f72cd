// Trains and predicts without Python, for ThreadSanitizer and for emulated processors. It checks
// the SIMD level that WIDEMARGIN_SIMD names; CTest runs it once for each.
#include <cstdio>
#include <stdexcept>
#include <string>
#include <thread>

#include "reference.hpp"
#include "simd/dispatch.hpp"
#include "svm/lanes.hpp"
#include "svm/machine.hpp"
#include "svm/pairs.hpp"
#include "svm/training.hpp"

namespace widemargin::reference {
namespace {

constexpr int kThreads = 4;
constexpr double kTol = 1e-5;
constexpr std::size_t kAmpleCache = 64 << 20;
constexpr Kernel kRbf{KernelType::rbf, 0.7};

void expect(bool holds, const std::string& claim) {
  if (!holds) throw std::logic_error("expected " + claim);
}

TrainingJob job_for(const Data& data, const Formulation& formulation) {
  return {
      .y = data.y, .classes = data.classes, .weightings = {data.weights}, .path = {formulation}};
}

std::vector<TrainedModel> fit(const TrainingKernel& kernel, const TrainingJob& job,
                              Workers& workers, std::size_t cache_bytes = kAmpleCache) {
  return train(kernel, job, {.tol = kTol, .cache_bytes = cache_bytes}, workers);
}

// A model, with each pair's coefficient and decision value at each training row recomputed.
class Recomputed {
 public:
  Recomputed(const Data& data, const Kernel& kernel, const TrainedModel& model)
      : data_(data), kernel_(kernel), model_(model), pairs_(pair_count(data.classes)) {
    coefficients_.resize(data.height * pairs_);
    for (std::size_t s = 0; s < model.support.size(); ++s) {
      const Index row = model.support[s];
      for_each_pair_of(row, [&](std::size_t pair, std::size_t coefficient_row, double) {
        coefficients_[row * pairs_ + pair] =
            model.coefficients[coefficient_row * model.support.size() + s];
      });
    }
    for (std::size_t i = 0; i < data.height; ++i) {
      for (const Fit& pair : model.pairs) decisions_.push_back(pair.intercept);
      for (const Index row : model.support) {
        const double value = kernel_value(kernel, data.row(i), data.row(row));
        for (std::size_t pair = 0; pair < pairs_; ++pair) {
          decisions_[i * pairs_ + pair] += coefficients_[row * pairs_ + pair] * value;
        }
      }
    }
  }

  void expect_optimal(const Formulation& formulation) const {
    const bool one_class = formulation.kind == Kind::one_class;
    const bool regresses = formulation.kind == Kind::epsilon_svr;
    std::vector<double> excess(pairs_);
    for (std::size_t i = 0; i < data_.height; ++i) {
      for_each_pair_of(i, [&](std::size_t pair, std::size_t, double y) {
        const double per_weight = formulation.kind == Kind::nu_svc
                                      ? model_.pairs[pair].bound_per_weight
                                      : (one_class ? 1 : formulation.C);
        const double bound = per_weight * data_.weights[i];
        const double target = one_class ? 0 : y;
        const double coefficient = coefficients_[i * pairs_ + pair];
        expect(
            violation(coefficient, regresses || target < 0 ? -bound : 0,
                      regresses || target >= 0 ? bound : 0, target - decisions_[i * pairs_ + pair],
                      regresses ? formulation.epsilon : 0) <= kTol,
            "the KKT conditions to hold");
        excess[pair] += coefficient - (one_class ? formulation.nu * bound : 0);
      });
    }
    for (std::size_t pair = 0; pair < pairs_; ++pair) {
      expect(std::abs(excess[pair]) < 1e-8, "the coefficients' sum to be kept");
      expect(model_.pairs[pair].stop == Stop::converged, "convergence");
    }
  }

  // Two callers share one Machine, each with threads of its own.
  void expect_same_predictions() const {
    std::vector<double> vectors, intercepts;
    for (const Index row : model_.support) {
      vectors.insert(vectors.end(), data_.row(row).begin(), data_.row(row).end());
    }
    for (const Fit& pair : model_.pairs) intercepts.push_back(pair.intercept);
    Machine machine({{vectors.data(), false, nullptr, nullptr, model_.support.size(), data_.width},
                     kernel_,
                     data_.classes,
                     model_.support_sizes,
                     model_.coefficients,
                     intercepts});
    std::vector<Index> labels(data_.height);
    std::vector<double> decisions(decisions_.size());
    std::thread other([&] {
      Workers workers(kThreads);
      machine.classify(data_.matrix(), labels.data(), workers);
    });
    Workers workers(kThreads);
    machine.decide(data_.matrix(), decisions.data(), workers);
    other.join();
    const auto close = [](double a, double b) { return std::abs(a - b) < 1e-8; };
    expect(std::ranges::equal(decisions, decisions_, close), "the recomputed decision values");
    std::vector<int> votes(data_.classes);
    for (std::size_t i = 0; i < data_.height && data_.classes > 0; ++i) {
      expect(labels[i] == elect(&decisions[i * pairs_], votes), "labels to follow the votes");
    }
  }

 private:
  // Calls use(pair, the row of coefficients for it, the target in it).
  template <class Use>
  void for_each_pair_of(std::size_t row, Use&& use) const {
    const std::size_t classes = data_.classes;
    if (classes == 0) return use(0, 0, data_.y[row]);
    const auto own = static_cast<std::size_t>(data_.y[row]);
    for (std::size_t other = 0; other < classes; ++other) {
      if (other == own) continue;
      const auto [first, second] = std::minmax(own, other);
      use(pair_number(own, other, classes), coefficient_row(own, other),
          own == positive_class(first, second, classes) ? 1 : -1);
    }
  }

  const Data& data_;
  Kernel kernel_;
  const TrainedModel& model_;
  std::size_t pairs_;
  std::vector<double> coefficients_, decisions_;  // rows × pairs
};

void check_model(const Data& data, const Kernel& kernel, const Formulation& formulation) {
  Workers workers(kThreads);
  const TrainingKernel gram(data.matrix(), kernel, formulation.kind != Kind::one_class, workers);
  const std::vector<TrainedModel> models = fit(gram, job_for(data, formulation), workers);
  const Recomputed recomputed(data, kernel, models[0]);
  recomputed.expect_optimal(formulation);
  recomputed.expect_same_predictions();
}

void check_kernels() {
  for (const Kernel& kernel :
       {Kernel{KernelType::linear}, Kernel{KernelType::poly, 0.5, 3, 1}, kRbf,
        Kernel{KernelType::laplacian, 0.2}, Kernel{KernelType::sigmoid, 0.1}}) {
    check_model(Data(61, 3, 2), kernel, {});
    check_model(Data(403, 19, 3), kernel, {});
    check_model(Data(301, 101, 2, 0.04), kernel, {});
    check_model(Data(301, 41, 2, 0.1, true), kernel, {});
  }
}

void check_formulations() {
  check_model(Data(1501, 5, 2), kRbf, {.kind = Kind::c_svc, .C = 10});
  check_model(Data(5501, 3, 2), kRbf, {});  // in batches
  check_model(Data(501, 7, 3), kRbf, {.kind = Kind::nu_svc, .nu = 0.7});
  check_model(Data(501, 7, 0), kRbf, {.kind = Kind::one_class, .nu = 0.3});
  check_model(Data(501, 7, 0), kRbf, {.kind = Kind::epsilon_svr});
  check_model(Data(3001, 7, 2), {KernelType::linear}, {});
  check_model(Data(1501, 131, 2), {KernelType::linear}, {});
  check_model(Data(703, 131, 5), kRbf, {});
  check_model(Data(1501, 30, 5), kRbf, {});  // labelled by a contest
}

void check_cache() {
  const Data data(701, 300, 2);
  Workers workers(kThreads);
  TrainingKernel gram(data.matrix(), kRbf, true, workers);
  const TrainingJob job = job_for(data, {});
  const auto check_with = [&](std::size_t bytes) {
    Recomputed(data, kRbf, fit(gram, job, workers, bytes)[0]).expect_optimal({});
  };
  expect(gram.uses_cache(data.height), "wide rows to be cached");
  check_with(kAmpleCache);
  check_with(100'000);
  expect(gram.tabulate(kAmpleCache, workers) > 0, "a table");
  check_with(0);
}

// Weightings and pairs, folds within them, and kernel values within those all share the threads.
void check_nested_training() {
  const Data data(901, 6, 4);
  std::vector<Index> folds = index_range(0, data.height);
  for (Index& fold : folds) fold %= 3;
  TrainingJob job = job_for(data, {});
  job.weightings.emplace_back(data.weights);
  job.path.push_back({.C = 4});
  job.folds = folds;
  const auto fit_on = [&](int threads) {
    Workers workers(threads);
    return fit(TrainingKernel(data.matrix(), kRbf, true, workers), job, workers);
  };
  const std::vector<TrainedModel> alone = fit_on(1), together = fit_on(kThreads);
  Recomputed(data, kRbf, together.back()).expect_optimal(job.path.back());
  for (std::size_t m = 0; m < alone.size(); ++m) {
    expect(alone[m].coefficients == together[m].coefficients &&
               alone[m].held_out == together[m].held_out,
           "the same bits on any number of threads");
  }
}

void check_lanes() {
  constexpr std::size_t kCache = 200 << 20;
  expect(plan_lanes({8, 1000, 1000}, false, kCache).count == 8, "a lane for each small problem");
  expect(plan_lanes({8, 1000, 1000}, false, kCache).have_room_for(4, 1000), "room for small folds");
  const Lanes lone = plan_lanes({8, 2'000'000, 2'000'000}, true, kCache);
  expect(lone.count == 1 && lone.cache_bytes == kCache, "a huge problem to have the whole cache");
  expect(!lone.have_room_for(2, 2'000'000), "huge folds to take turns");
  const Lanes linear = plan_lanes({8, 9000, 9000, 1e8}, false, kCache);
  expect(linear.count == 2 && !linear.have_room_for(2, 9000), "Newton's matrices to be counted");
  const Lanes many = plan_lanes({64, 4000, 4000}, true, kCache);
  expect(many.count > 2 && many.count < 16 && many.count * many.cache_bytes < kCache,
         "many lanes' own arrays to come out of the cache");
}

struct Interrupt : std::exception {};

template <class Work>
void expect_interrupt(Work&& work) {
  try {
    work();
  } catch (const Interrupt&) {
    return;
  }
  expect(false, "the exception to reach the caller");
}

void check_nested_loops() {
  constexpr std::size_t kSide = 6, kLength = 1000;
  // Plain numbers, so that ThreadSanitizer reports any write that a loop's end does not order.
  std::vector<int> visits(kSide * kSide * kLength);
  const auto visit_all = [&](std::size_t failing) {
    Workers workers(kThreads);
    workers.for_tasks(kSide, 1e9, [&](std::size_t i) {
      workers.for_tasks(kSide, 1e9, [&](std::size_t j) {
        workers.for_ranges(kLength, 8, 1e3, [&](std::size_t begin, std::size_t end) {
          for (std::size_t k = begin; k < end; ++k) {
            const std::size_t place = (i * kSide + j) * kLength + k;
            if (place == failing) throw Interrupt();
            ++visits[place];
          }
        });
      });
    });
  };
  for (int round = 1; round <= 20; ++round) {
    visit_all(visits.size());
    expect(std::ranges::all_of(visits, [&](int n) { return n == round; }), "one visit each");
  }
  for (std::size_t failing = 0; failing < visits.size(); failing += 1777) {
    expect_interrupt([&] { visit_all(failing); });
  }
}

void check_cancellation() {
  for (const std::size_t classes : {2, 5}) {
    const Data data(50'000, 20, classes);  // seconds of work, where the first poll comes in 30 ms
    Workers patient(kThreads);
    const TrainingKernel gram(data.matrix(), kRbf, true, patient);
    expect_interrupt([&] {
      Workers workers(kThreads, [] { throw Interrupt(); });
      fit(gram, job_for(data, {.C = 1000}), workers);
    });
  }
}

}  // namespace
}  // namespace widemargin::reference

int main() try {
  using namespace widemargin::reference;
  const std::pair<const char*, void (*)()> checks[] = {{"kernels", check_kernels},
                                                       {"formulations", check_formulations},
                                                       {"cache", check_cache},
                                                       {"nested training", check_nested_training},
                                                       {"lanes", check_lanes},
                                                       {"nested loops", check_nested_loops},
                                                       {"cancellation", check_cancellation}};
  for (const auto& [name, check] : checks) {
    std::printf("%s: %s\n", widemargin::simd::loops().name, name);
    std::fflush(stdout);
    check();
  }
} catch (const std::exception& error) {
  std::printf("%s\n", error.what());
  return 1;
}
