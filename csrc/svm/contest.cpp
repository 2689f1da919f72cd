#include "svm/contest.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include "base/sum.hpp"
#include "kernel/linear_rows.hpp"
#include "svm/pairs.hpp"

namespace widemargin {
namespace {

using ClassSet = std::uint64_t;  // a bit for each
constexpr ClassSet kEveryClass = ~ClassSet{0};
constexpr ClassSet only(std::size_t c) { return ClassSet{1} << c; }

// Rows carry all their pairs' sums, so they are taken in batches. With this many classes, the
// smallest batch that is of use carries 31 MB.
constexpr std::size_t kMostContestants = 50;
constexpr std::size_t kUsualCarriedValues = std::size_t{1} << 21;
constexpr std::size_t kVectorsPerMean = 128;
// These were found by timing. A smaller group does not repay fetching panels for itself.
constexpr std::size_t kFewestInGroup = 16;
constexpr double kLargestShare = 0.85;  // of the runs, that a class needs on average
constexpr double kLeastWorkPerOverhead = 10;

bool faces(const ModelView& model, std::size_t vector, std::size_t coefficient_row) {
  return model.coefficients[coefficient_row * model.vectors.height + vector] != 0;
}

// For each row, the class whose support vectors have the nearest mean m: the largest m·x − m·m/2.
std::vector<Index> nearest_classes(const ModelView& model, const Matrix& data, Workers& workers) {
  const std::size_t width = data.width;
  std::vector<double> means(model.classes * width);
  std::vector<double> levels(model.classes);
  const LinearRows vectors(model.vectors, {});
  for (std::size_t c = 0, begin = 0; c < model.classes; begin += model.support_sizes[c++]) {
    const std::size_t size = model.support_sizes[c];
    const std::size_t count = std::min(size, kVectorsPerMean);
    double* const mean = &means[c * width];
    for (std::size_t i = 0; i < count; ++i) {
      vectors.add_to(static_cast<Index>(begin + i * size / count), 1 / static_cast<double>(count),
                     mean);
    }
    levels[c] = -simd::dot(mean, mean, width) / 2;
  }
  const ModelView linear{
      .vectors = {.values = means.data(), .height = model.classes, .width = width},
      .kernel = {KernelType::linear},
      .intercepts = levels};
  const Encoding encoding(linear.vectors, linear.kernel, Encoding::Role::weights, workers);
  std::vector<Index> nearest(data.height);
  Expansion<double>(linear, encoding, index_range(0, model.classes), workers)
      .evaluate(data, index_range(0, data.height), workers,
                [&](Index row, std::span<const double> scores, std::span<const double>) {
                  nearest[row] =
                      static_cast<Index>(std::ranges::max_element(scores) - scores.begin());
                });
  return nearest;
}

// For each run, the classes whose pairs use it.
std::vector<ClassSet> users_of_runs(const ModelView& model, const Expansion<float>& expansion) {
  std::vector<ClassSet> users;
  for (const auto& run : expansion.runs()) {
    users.push_back(only(run.owner));
    for (std::size_t rival = 0; rival < model.classes; ++rival) {
      const auto faces_rival = [&](Index s) {
        return faces(model, s, coefficient_row(run.owner, rival));
      };
      if (rival != run.owner && std::ranges::any_of(run.vectors, faces_rival))
        users.back() |= only(rival);
    }
  }
  return users;
}

class Contest {
 public:
  Contest(const ModelView& model, const Expansion<float>& expansion, const Matrix& data,
          Index* labels, Workers& workers, const DecisionConsumer& consume)
      : model_(model),
        expansion_(expansion),
        data_(data),
        labels_(labels),
        workers_(workers),
        consume_(consume) {}

  // False, with nothing done, if it would not pay.
  bool run() {
    const std::size_t fewest_rows = 2 * kFewestInGroup * model_.classes;
    if (data_.height < fewest_rows) return false;
    users_ = users_of_runs(model_, expansion_);
    const double uses =
        sum_of(users_.size(), [&](std::size_t r) { return std::popcount(users_[r]); });
    if (uses > kLargestShare * static_cast<double>(users_.size() * model_.classes)) return false;
    leaders_ = nearest_classes(model_, data_, workers_);
    const std::size_t batch =
        std::max(fewest_rows, kUsualCarriedValues / expansion_.sums_per_row());
    for (; first_row_ < data_.height; first_row_ += batch) {
      const std::vector<Index> rows =
          index_range(first_row_, std::min(data_.height, first_row_ + batch));
      carried_.assign(rows.size() * expansion_.sums_per_row(), 0);
      divide(rows, 0);
    }
    return true;
  }

 private:
  static constexpr Index kDecided = -1;

  // Groups the undecided rows by their leaders. The last group is for those without a useful one.
  void divide(Indices rows, ClassSet tried) {
    std::vector<std::vector<Index>> groups(model_.classes + 1);
    for (const Index row : rows) {
      if (leaders_[row] != kDecided) groups[leaders_[row]].push_back(row);
    }
    for (std::size_t c = 0; c < model_.classes; ++c) {
      if (groups[c].size() >= kFewestInGroup && (tried & only(c)) == 0) continue;
      groups.back().insert(groups.back().end(), groups[c].begin(), groups[c].end());
      groups[c].clear();
    }
    workers_.for_tasks(groups.size(), kInfinity, [&](std::size_t c) {
      if (groups[c].empty()) return;
      if (c == model_.classes) return add(groups[c], kEveryClass, tried, consume_);
      add(groups[c], only(c), tried,
          [&](Index row, std::span<const double> decisions, std::span<const double> errors) {
            judge(row, c, decisions, errors);
          });
      divide(groups[c], tried | only(c));
    });
  }

  // Adds the runs that the wanted classes use, except those that came with the tried ones.
  void add(Indices rows, ClassSet wanted, ClassSet tried, const DecisionConsumer& consume) {
    const std::vector<Index> runs = indices_where(users_.size(), [&](std::size_t r) {
      return (users_[r] & wanted) != 0 && (users_[r] & tried) == 0;
    });
    expansion_.evaluate(data_, rows, {runs, carried_, first_row_}, workers_, consume);
  }

  // The leader wins if it surely beats everyone. Otherwise its strongest rival leads.
  void judge(Index row, std::size_t leader, std::span<const double> decisions,
             std::span<const double> errors) {
    bool is_unbeaten = true;
    double least = kInfinity;
    for (std::size_t rival = 0; rival < model_.classes; ++rival) {
      if (rival == leader) continue;
      const std::size_t pair = pair_number(leader, rival, model_.classes);
      const double lead = leader < rival ? decisions[pair] : -decisions[pair];
      is_unbeaten &= lead > 0 && is_sure(lead, errors[pair]);
      if (lead < least) {
        least = lead;
        leaders_[row] = static_cast<Index>(rival);
      }
    }
    if (!is_unbeaten) return;
    labels_[row] = static_cast<Index>(leader);
    leaders_[row] = kDecided;
  }

  const ModelView& model_;
  const Expansion<float>& expansion_;
  const Matrix& data_;
  Index* labels_;
  Workers& workers_;
  const DecisionConsumer& consume_;
  std::vector<Index> leaders_;   // of each row
  std::vector<ClassSet> users_;  // of each run
  std::vector<double> carried_;
  std::size_t first_row_ = 0;
};

}  // namespace

bool suits_contest(const ModelView& model, const Encoding& encoding) {
  if (model.classes < 3 || model.classes > kMostContestants || model.coefficients.empty())
    return false;
  const auto vectors = static_cast<double>(model.vectors.height);
  const auto overhead = static_cast<double>(model.intercepts.size() + encoding.width());
  return vectors * encoding.nanoseconds_per_value<float>() > kLeastWorkPerOverhead * overhead;
}

// A rival that few face spares the most if those few are together, so it counts first.
std::vector<Index> order_by_rivals(const ModelView& model) {
  std::vector<Index> order = index_range(0, model.vectors.height);
  std::vector<ClassSet> rivals(order.size());
  for (std::size_t c = 0, begin = 0; c < model.classes; begin += model.support_sizes[c++]) {
    const std::span<Index> own = std::span(order).subspan(begin, model.support_sizes[c]);
    std::vector<std::pair<std::ptrdiff_t, std::size_t>> rarest_first(model.outputs());
    for (std::size_t o = 0; o < model.outputs(); ++o) {
      rarest_first[o] = {std::ranges::count_if(own, [&](Index s) { return faces(model, s, o); }),
                         o};
    }
    std::ranges::sort(rarest_first);
    for (const auto& [count, o] : rarest_first) {
      for (const Index s : own) rivals[s] = rivals[s] << 1 | (faces(model, s, o) ? 1 : 0);
    }
    std::ranges::stable_sort(own, {}, [&](Index s) { return rivals[s]; });
  }
  return order;
}

bool label_by_contest(const ModelView& model, const Expansion<float>& expansion, const Matrix& data,
                      Index* labels, Workers& workers, const DecisionConsumer& consume) {
  return Contest(model, expansion, data, labels, workers, consume).run();
}

}  // namespace widemargin
