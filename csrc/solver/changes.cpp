#include "solver/changes.hpp"

#include <memory_resource>
#include <unordered_map>
#include <utility>

namespace widemargin {

void Changes::resize(std::size_t terms) {
  rows_.resize(terms);
  weights_.resize(terms);
  masses_.resize(terms);
}

void Changes::remove(std::size_t term) {
  rows_[term] = rows_.back();
  weights_[term] = weights_.back();
  masses_[term] = masses_.back();
  resize(size() - 1);
}

// The two parts of a coefficient can be far larger than it, so they cancel before they are used.
Changes Changes::with_shared_rows_merged() const {
  std::pmr::monotonic_buffer_resource nodes;
  std::pmr::unordered_map<Index, std::size_t> first_term(size(), &nodes);
  Changes merged = *this;
  for (std::size_t term = 0; term < size(); ++term) {
    const std::size_t first = first_term.try_emplace(rows_[term], term).first->second;
    if (first != term) merged.weights_[first] += std::exchange(merged.weights_[term], 0);
  }
  for (std::size_t term = size(); term-- > 0;) {
    if (merged.weights_[term] == 0) merged.remove(term);
  }
  return merged;
}

template <class T>
double Changes::add_to(double* scores, Indices rows, Gram<T>& gram, Workers& workers) const {
  const auto add = [&](const Changes& terms) {
    if (terms.size() > 0 && !rows.empty())
      gram.add_sums(terms.rows_, terms.weights_, rows, scores, workers);
  };
  problem_.shares_rows ? add(with_shared_rows_merged()) : add(*this);
  return sum_of(size(), [&](std::size_t term) { return masses_[term]; });
}

template double Changes::add_to(double*, Indices, Gram<float>&, Workers&) const;
template double Changes::add_to(double*, Indices, Gram<double>&, Workers&) const;

void NetChanges::revise(Index v, double before, double after) {
  Index& term = term_of_[v];
  if (before != after) {
    if (term < 0) {
      term = static_cast<Index>(variables_.size());
      variables_.push_back(v);
      changes_.resize(variables_.size());
    }
    changes_.set(term, v, before, after);
  } else if (term >= 0) {
    changes_.remove(term);
    variables_[term] = variables_.back();
    term_of_[variables_.back()] = term;
    variables_.pop_back();
    term = -1;
  }
}

}  // namespace widemargin
