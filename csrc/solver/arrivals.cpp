#include "solver/arrivals.hpp"

#include <algorithm>

namespace widemargin {
namespace {

// These were chosen by timing the benchmark suite, which is not sensitive to them.
constexpr std::size_t kSmallestBatch = 1024;
constexpr std::size_t kMoversPerBatch = 192;  // fewer would not fill a working set
constexpr std::size_t kRun = 8;               // neighbours share cache lines

}  // namespace

Arrivals::Arrivals(const Problem& problem, const Iterate& iterate,
                   std::span<const double> row_sizes, bool gradually)
    : problem_(problem),
      iterate_(iterate),
      next_size_(kSmallestBatch),
      settled_(problem, row_sizes) {
  const std::size_t n = problem.size();
  const bool in_batches = gradually && n > 2 * kSmallestBatch;
  order_ = in_batches ? spread_order(n, kRun) : index_range(0, n);
  // Each group's first variable, where a cold start puts its first mass, arrives at once.
  if (in_batches && problem.groups() == 2)
    std::iter_swap(std::ranges::find(order_, problem.split), &order_[1]);
  admitted_ = in_batches ? kSmallestBatch : n;
  batch_ = Indices(order_).first(admitted_);
}

void Arrivals::append_support(Indices variables, Changes& changes) const {
  const std::vector<Index> support =
      indices_where(variables.size(), [&](std::size_t i) { return iterate_.a[variables[i]] != 0; });
  std::size_t term = changes.size();
  changes.resize(term + support.size());
  for (const Index i : support) changes.set(term++, variables[i], 0, iterate_.a[variables[i]]);
}

std::size_t Arrivals::plan(std::size_t count, const ActiveSet& active) {
  append_support(active.dropped().subspan(settled_count_), settled_);
  settled_count_ = active.dropped().size();
  batch_ = Indices(order_).subspan(admitted_, count);
  return count * settled_.size();
}

std::size_t Arrivals::usual_size() const {
  return waiting() < next_size_ + next_size_ / 2 ? waiting() : next_size_;
}

template <class T>
void Arrivals::prepare(Gram<T>& gram, Workers& workers) {
  sums_.assign(batch_.size(), 0);
  mass_ = settled_.add_to(sums_.data(), problem_.rows_of(batch_), gram, workers);
}

template <class T>
void Arrivals::admit(ActiveSet& active, Gram<T>& gram, Workers& workers) {
  Changes recent(problem_, gram.traits().size);
  append_support(active.dropped().subspan(settled_count_), recent);
  append_support(active.variables(), recent);
  mass_ += recent.add_to(sums_.data(), problem_.rows_of(batch_), gram, workers);
  admitted_ += batch_.size();
  // Batches grow with the active set, which keeps the work on that set in proportion.
  const std::size_t support = settled_.size() + recent.size();
  next_size_ = std::max({kSmallestBatch, active.size() / 2,
                         admitted_ * kMoversPerBatch / (support + kMoversPerBatch)});
  active.admit(batch_, sums_, mass_);
}

template void Arrivals::prepare(Gram<float>&, Workers&);
template void Arrivals::prepare(Gram<double>&, Workers&);
template void Arrivals::admit(ActiveSet&, Gram<float>&, Workers&);
template void Arrivals::admit(ActiveSet&, Gram<double>&, Workers&);

}  // namespace widemargin
