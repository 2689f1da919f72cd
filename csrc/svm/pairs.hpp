// One-versus-one bookkeeping, in the layout of scikit-learn's `dual_coef_`.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

namespace widemargin {

// Pairs run (0, 1), (0, 2), … (1, 2), …; a model without classes has one.
constexpr std::size_t pair_count(std::size_t classes) {
  return classes < 2 ? 1 : classes * (classes - 1) / 2;
}

constexpr std::size_t pair_number(std::size_t a, std::size_t b, std::size_t classes) {
  const std::size_t first = std::min(a, b);
  return first * (2 * classes - first - 3) / 2 + std::max(a, b) - 1;
}

// A row has one coefficient for each other class.
constexpr std::size_t coefficient_rows(std::size_t classes) {
  return classes < 2 ? 1 : classes - 1;
}
constexpr std::size_t coefficient_row(std::size_t own, std::size_t other) {
  return other > own ? other - 1 : other;
}

// The pair that a class's coefficient row belongs to. Without pairs, each row is a sum of its own.
constexpr std::size_t pair_served(std::size_t own, std::size_t row, std::size_t classes) {
  return classes <= 2 ? row : pair_number(own, row < own ? row : row + 1, classes);
}

// A positive decision value favours a pair's first class, except with only two classes.
constexpr std::size_t positive_class(std::size_t first, std::size_t second, std::size_t classes) {
  return classes == 2 ? second : first;
}

// Of more than two classes, adds each pair's vote to its winner; a value of zero goes to the second
// class.
inline void count_votes(const double* decisions, std::span<int> votes) {
  const std::size_t classes = votes.size();
  std::ranges::fill(votes, 0);
  for (std::size_t first = 0; first < classes; ++first) {
    int wins = 0;
    for (std::size_t second = first + 1; second < classes; ++second) {
      const int won = *decisions++ > 0 ? 1 : 0;
      wins += won;
      votes[second] += 1 - won;
    }
    votes[first] += wins;
  }
}

// scikit-learn's one-versus-rest scores: the votes, in which a zero goes to the first class, plus
// the summed decision values squeezed into (−⅓, ⅓), so that they break ties and nothing else.
inline void rank_classes(const double* decisions, std::span<double> scores) {
  std::vector<double> confidence(scores.size());
  for (std::size_t first = 0; first < scores.size(); ++first) {
    for (std::size_t second = first + 1; second < scores.size(); ++second, ++decisions) {
      scores[*decisions < 0 ? second : first] += 1;
      confidence[first] += *decisions;
      confidence[second] -= *decisions;
    }
    scores[first] += confidence[first] / (3 * (std::abs(confidence[first]) + 1));
  }
}

}  // namespace widemargin
