#include "svm/expansion.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#include "base/sum.hpp"
#include "svm/pairs.hpp"

namespace widemargin {
namespace {

// Sparse panels can be many times the size of their rows. Then only this much of them is kept.
constexpr std::size_t kSparsePanelBytes = std::size_t{48} << 20;
// A pass's decision values should stay in cache, and a pass should be short enough for Ctrl-C.
constexpr std::size_t kPassValues = std::size_t{1} << 17;
constexpr double kLongestPassNanoseconds = 3e7;
// An error bound this wide leaves enough rows in doubt to repay a second sum that narrows it.
constexpr double kWideBound = 0.1;

template <class T>
constexpr bool kBoundsErrors = std::is_same_v<T, float>;

bool is_finite_row(const Matrix& data, Index i) {
  return data.visit_row(i, [](auto row) { return are_finite(row.values, row.size); });
}

}  // namespace

template <class T>
Expansion<T>::Expansion(const ModelView& model, const Encoding& encoding, std::vector<Index> order,
                        Workers& workers)
    : model_(model),
      encoding_(encoding),
      formula_(encoding.formula<T>()),
      sum_error_(Panel<T>::sum_error(encoding)),
      pairs_(model.intercepts.size()),
      outputs_(model.outputs()),
      order_(std::move(order)) {
  plan_runs();
  const std::size_t most_bytes = std::max(kSparsePanelBytes, model.vectors.stored() * sizeof(T));
  std::size_t bytes = 0;
  for (const Run& run : runs_) {
    bytes += Panel<T>::bytes(encoding, run.vectors.size());
    if (encoding.is_sparse() && bytes > most_bytes) break;
    panels_.emplace_back();
  }
  std::vector<double> norms(model.vectors.height);
  const double each =
      static_cast<double>(Panel<T>::capacity(encoding)) * (20 + 3 * model.vectors.stored_per_row());
  workers.for_ranges(runs_.size(), 1, each, [&](std::size_t begin, std::size_t end) {
    Points<T> staged;
    for (std::size_t r = begin; r < end; ++r) {
      staged.assign(model.vectors, runs_[r].vectors, encoding);
      if (r < panels_.size()) panels_[r].pack(staged.all(), encoding);
      for (std::size_t i = 0; i < staged.count(); ++i) norms[runs_[r].vectors[i]] = staged.norm(i);
    }
  });
  for (std::size_t r = 1; r < panels_.size(); ++r) panels_[r - 1].precede(panels_[r]);
  if (model.coefficients.empty()) return;
  if (kBoundsErrors<T>) measure_vectors(norms);
  for (std::size_t owner = 0; owner <= runs_.back().owner; ++owner) {
    for (std::size_t o = 0; o < kinds_of_sum_ * outputs_; ++o) {
      places_.push_back(static_cast<Index>(o / outputs_ * pairs_ +
                                           pair_served(owner, o % outputs_, model.classes)));
    }
  }
  for (std::size_t r = 0; r < panels_.size(); ++r) weigh(runs_[r], panels_[r]);
}

// With one pair all vectors serve the same sum, whatever their class.
template <class T>
void Expansion<T>::plan_runs() {
  const std::size_t capacity = Panel<T>::capacity(encoding_);
  const bool by_class = model_.classes > 2 && !model_.coefficients.empty();
  for (std::size_t owner = 0, begin = 0; owner < (by_class ? model_.classes : 1); ++owner) {
    const std::size_t end = by_class ? begin + model_.support_sizes[owner] : model_.vectors.height;
    for (; begin < end; begin += runs_.back().vectors.size()) {
      runs_.push_back({Indices(order_).subspan(begin, std::min(end - begin, capacity)), owner});
    }
  }
  every_run_ = index_range(0, runs_.size());
}

template <class T>
void Expansion<T>::measure_vectors(std::span<const double> norms) {
  pair_mass_.resize(pairs_);
  std::vector<double> sizes;
  for (const double norm : norms) sizes.push_back(encoding_.size<T>(norm));
  largest_norm_ = std::ranges::max(norms);
  for (const Run& run : runs_) {
    for (std::size_t o = 0; o < outputs_; ++o) {
      const double* coefficients = &model_.coefficients[o * norms.size()];
      double& mass = pair_mass_[pair_served(run.owner, o, model_.classes)];
      for (const Index s : run.vectors) mass += sizes[s] * std::abs(coefficients[s]);
    }
  }
  const auto entries = static_cast<std::size_t>(encoding_.entries_per_row());
  const double bound =
      encoding_.error<T>(norms[norms.size() / 2], entries) * std::ranges::max(pair_mass_);
  // Rows far from every vector are decided by the intercepts alone.
  const double intercept =
      std::abs(std::ranges::max(model_.intercepts, {}, [](double b) { return std::abs(b); }));
  if (encoding_.kernel().uses_distance() && bound > std::min(kWideBound, intercept / 2))
    kinds_of_sum_ = 2;
}

template <class T>
void Expansion<T>::weigh(const Run& run, Panel<T>& panel) const {
  if (model_.coefficients.empty()) return;
  std::vector<double> weights;
  for (std::size_t o = 0; o < kinds_of_sum_ * outputs_; ++o) {
    const double* coefficients = &model_.coefficients[o % outputs_ * model_.vectors.height];
    for (const Index s : run.vectors) {
      weights.push_back(o < outputs_ ? coefficients[s] : std::abs(coefficients[s]));
    }
  }
  panel.weigh(weights);
}

template <class T>
void Expansion<T>::add_run(const Run& run, const Panel<T>& panel, const simd::Rows<T>& rows,
                           double* sums) const {
  if (!model_.coefficients.empty()) {
    const Index* places = &places_[run.owner * kinds_of_sum_ * outputs_];
    panel.add_sums(formula_, rows, places, sums, sums_per_row());
    return;
  }
  thread_local Buffer<T> products;
  panel.values(formula_, rows, products.reserve(rows.count * panel.lanes()), panel.lanes());
  for (std::size_t r = 0; r < rows.count; ++r) {
    std::copy_n(&products[r * panel.lanes()], panel.count(), sums + r * pairs_ + run.vectors[0]);
  }
}

template <class T>
void Expansion<T>::bound_errors(const Points<T>& points, std::size_t i, const double* sums,
                                std::span<double> errors) const {
  const double norm = points.norm(i);
  const double error =
      encoding_.error<T>(norm, points.entries(i)) + sum_error_ * encoding_.size<T>(norm);
  for (std::size_t p = 0; p < pairs_; ++p) errors[p] = error * pair_mass_[p];
  if (kinds_of_sum_ == 1) return;
  for (std::size_t p = 0; p < pairs_; ++p) {
    if (is_sure(sums[p], errors[p]) || errors[p] == 0) continue;
    const double mean = sums[pairs_ + p] / pair_mass_[p];
    errors[p] = std::min(errors[p], pair_mass_[p] * encoding_.error_of_mean(norm, points.entries(i),
                                                                            mean, sum_error_));
  }
}

template <class T>
void Expansion<T>::evaluate(const Matrix& data, Indices rows, const Instalment& instalment,
                            Workers& workers, const DecisionConsumer& consume) const {
  const bool carries = !instalment.carried.empty();
  const std::size_t stride = sums_per_row();
  const auto carried_by = [&](Index row) {
    return &instalment.carried[(row - instalment.first_row) * stride];
  };
  const double each =
      20 + data.stored_per_row() + static_cast<double>(stride) +
      static_cast<double>(model_.vectors.height) *
          (encoding_.nanoseconds_per_value<T>() + 0.03 * static_cast<double>(outputs_));
  const std::size_t pass = std::min(Panel<T>::rows_per_pass(encoding_),
                                    round_up(divide_up(kPassValues, stride), simd::kTileRows));
  // A range should repay reading every panel, as far as Ctrl-C and the other threads allow.
  const std::size_t ranges_each = Panel<T>::is_bulky(encoding_) ? 1 : 4;
  const std::size_t grain =
      std::min({pass, static_cast<std::size_t>(kLongestPassNanoseconds / each),
                std::max(rows.size(), instalment.carried.size() / stride) /
                    (ranges_each * workers.threads())});
  workers.for_ranges(
      rows.size(), round_up(grain + (grain == 0), simd::kTileRows), each,
      [&](std::size_t begin, std::size_t end) {
        thread_local Points<T> points;
        Points<T> staged;
        Panel<T> unkept;
        std::vector<double> sums;
        std::vector<double> errors(pair_mass_.size());
        for (std::size_t first = begin; first < end; first += pass) {
          points.assign(data, rows.subspan(first, std::min(pass, end - first)), encoding_);
          sums.assign(points.count() * stride, 0);
          for (const std::size_t r : instalment.runs) {
            if (r >= panels_.size()) {
              staged.assign(model_.vectors, runs_[r].vectors, encoding_);
              unkept.pack(staged.all(), encoding_);
              weigh(runs_[r], unkept);
            }
            add_run(runs_[r], r < panels_.size() ? panels_[r] : unkept, points.all(), sums.data());
          }
          for (std::size_t i = 0; i < points.count(); ++i) {
            const Index row = rows[first + i];
            double* const decisions = &sums[i * stride];
            for (std::size_t k = 0; carries && k < stride; ++k)
              decisions[k] = carried_by(row)[k] += decisions[k];
            for (std::size_t p = 0; p < pairs_; ++p) decisions[p] += model_.intercepts[p];
            // Kernels that saturate could hide a NaN or an infinity, which the norm cannot.
            if (!std::isfinite(points.norm(i)) && !is_finite_row(data, row)) {
              std::fill_n(decisions, pairs_, std::numeric_limits<double>::quiet_NaN());
            }
            if (!errors.empty()) bound_errors(points, i, decisions, errors);
            consume(row, {decisions, pairs_}, errors);
          }
        }
      });
}

template class Expansion<float>;
template class Expansion<double>;

}  // namespace widemargin
