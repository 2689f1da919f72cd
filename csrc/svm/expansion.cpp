#include "svm/expansion.hpp"

#include <algorithm>
#include <cmath>

#include "svm/pairs.hpp"

namespace widemargin {
namespace {

// Sparse panels can be many times the size of their rows, so only this much of them is kept.
constexpr std::size_t kSparsePanelBytes = std::size_t{48} << 20;
// A pass's decision values should stay in cache, and a pass should be short enough for Ctrl-C.
constexpr std::size_t kPassValues = std::size_t{1} << 17;

}  // namespace

template <class T>
Expansion<T>::Expansion(const ModelView& model, const Encoding& encoding, Workers& workers)
    : model_(model),
      encoding_(encoding),
      formula_(encoding.formula<T>()),
      pairs_(pair_count(model.classes)),
      pair_mass_(pairs_) {
  const std::size_t outputs = coefficient_rows(model.classes);
  const std::size_t capacity = Panel<T>::capacity(encoding);
  // With one pair all vectors serve the same sum, whatever their class.
  const bool by_class = pairs_ > 1 && !model.coefficients.empty();
  for (std::size_t owner = 0, begin = 0; owner < (by_class ? model.classes : 1); ++owner) {
    const std::size_t end = by_class ? begin + model.support_sizes[owner] : model.vectors.height;
    for (; begin < end; begin = std::min(end, begin + capacity)) {
      runs_.push_back({begin, std::min(end, begin + capacity), owner});
    }
    for (std::size_t o = 0; o < outputs; ++o) {
      const std::size_t other = o < owner ? o : o + 1;
      places_.push_back(static_cast<Index>(by_class ? pair_number(owner, other, model.classes) : 0));
    }
  }

  const std::size_t affordable = kSparsePanelBytes / Panel<T>::bytes(encoding);
  panels_.resize(encoding.is_sparse() ? std::min(runs_.size(), affordable) : runs_.size());
  std::vector<double> norms(model.vectors.height);
  const double each = static_cast<double>(capacity) * (10 + 2 * model.vectors.stored_per_row());
  workers.for_ranges(runs_.size(), 1, each, [&](std::size_t begin, std::size_t end) {
    Points<T> staged;
    Panel<T> unkept;
    for (std::size_t r = begin; r < end; ++r) {
      pack(runs_[r], r < panels_.size() ? panels_[r] : unkept, staged);
      for (std::size_t i = 0; i < staged.count(); ++i) norms[runs_[r].begin + i] = staged.norm(i);
    }
  });
  if (model.coefficients.empty()) return;
  for (const Run& run : runs_) {
    for (std::size_t s = run.begin; s < run.end; ++s) {
      largest_norm_ = std::max(largest_norm_, norms[s]);
      const double size = encoding.size<T>(norms[s]);
      for (std::size_t o = 0; o < outputs; ++o) {
        pair_mass_[places_[run.owner * outputs + o]] +=
            size * std::abs(model.coefficients[o * norms.size() + s]);
      }
    }
  }
}

template <class T>
void Expansion<T>::pack(const Run& run, Panel<T>& panel, Points<T>& staged) const {
  staged.assign(model_.vectors, index_range(run.begin, run.end), encoding_);
  panel.pack(staged.all());
  if (model_.coefficients.empty()) return;
  panel.weigh(&model_.coefficients[run.begin], coefficient_rows(model_.classes),
              model_.vectors.height);
}

template <class T>
void Expansion<T>::add_run(const Run& run, const Panel<T>& panel, const simd::Rows<T>& rows,
                           double* decisions) const {
  if (!model_.coefficients.empty()) {
    const Index* places = &places_[run.owner * coefficient_rows(model_.classes)];
    return panel.add_sums(formula_, rows, places, decisions, pairs_);
  }
  thread_local Buffer<T> products;
  panel.values(formula_, rows, products.reserve(rows.count * panel.lanes()), panel.lanes());
  for (std::size_t r = 0; r < rows.count; ++r) {
    for (std::size_t lane = 0; lane < panel.count(); ++lane) {
      decisions[r * pairs_ + run.begin + lane] += products[r * panel.lanes() + lane];
    }
  }
}

template <class T>
void Expansion<T>::evaluate(const Matrix& data, Indices rows, Workers& workers,
                            const Consumer& consume) const {
  const auto vectors = static_cast<double>(model_.vectors.height);
  const double each = 20 + data.stored_per_row() + static_cast<double>(pairs_) +
                      vectors * (encoding_.nanoseconds_per_value<T>() +
                                 0.03 * static_cast<double>(coefficient_rows(model_.classes)));
  const std::size_t pass =
      std::min(Panel<T>::rows_per_pass(encoding_), round_up(divide_up(kPassValues, pairs_), 6));
  // Enough rows to repay reading every panel, but not so many that a range keeps Ctrl-C waiting.
  const auto affordable = static_cast<std::size_t>(3e7 / each);
  const std::size_t share = divide_up(rows.size(), 2 * workers.threads());
  const std::size_t grain = round_up(std::max<std::size_t>(1, std::min({pass, affordable, share})), 6);
  workers.for_ranges(rows.size(), grain, each, [&](std::size_t begin, std::size_t end) {
    Points<T> points;
    Points<T> staged;
    Panel<T> unkept;
    std::vector<double> decisions;
    for (std::size_t first = begin; first < end; first += pass) {
      points.assign(data, rows.subspan(first, std::min(pass, end - first)), encoding_);
      decisions.assign(points.count() * pairs_, 0);
      for (std::size_t r = 0; r < runs_.size(); ++r) {
        if (r >= panels_.size()) pack(runs_[r], unkept, staged);
        add_run(runs_[r], r < panels_.size() ? panels_[r] : unkept, points.all(), decisions.data());
      }
      for (std::size_t i = 0; i < points.count(); ++i) {
        for (std::size_t p = 0; p < pairs_; ++p) decisions[i * pairs_ + p] += model_.intercepts[p];
      }
      consume(first, points, decisions.data());
    }
  });
}

template <class T>
double Expansion<T>::row_error(const Points<T>& points, std::size_t i) const {
  return encoding_.error<T>(points.norm(i), points.entries(i)) +
         simd::kSumRoundings * kRoundoff<T> * encoding_.size<T>(points.norm(i));
}

template class Expansion<float>;
template class Expansion<double>;

}  // namespace widemargin
