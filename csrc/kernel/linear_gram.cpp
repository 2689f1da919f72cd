#include "kernel/linear_gram.hpp"

#include <numeric>

namespace widemargin {

LinearGram::LinearGram(const Matrix& data, const Encoding& encoding, Workers& workers)
    : FeatureGram(data, encoding, workers),
      centre_(encoding.centre<double>()),
      rows_(stored_rows(), centre_) {
  if (data.is_sparse() && !encoding.is_sparse()) {
    densified_.assign_all(data, encoding, workers);
    rows_ = LinearRows(densified_.matrix(), {});
  }
  editable_traits().caching = Caching::never;
}

void LinearGram::add_sums(Indices sources, std::span<const double> weights, Indices targets,
                          double* sums, Workers& workers) {
  const std::vector<double> w = rows_.combine(sources, weights, workers);
  workers.for_ranges(targets.size(), 1, 3 + rows_.entries_per_row() / 2,
                     [&](std::size_t begin, std::size_t end) {
                       for (std::size_t t = begin; t < end; ++t) {
                         sums[t] += rows_.dot(targets[t], w.data());
                       }
                     });
}

double LinearGram::centring_shift(Indices sources, std::span<const double> weights,
                                  Workers& workers) const {
  if (centre_.empty()) return 0;
  return std::inner_product(centre_.begin(), centre_.end(),
                            rows_.combine(sources, weights, workers).begin(), 0.0);
}

FastLinearGram::FastLinearGram(Gram<double>& exact, const Matrix& data, const Encoding& encoding,
                               Workers& workers)
    : FeatureGram(data, encoding, workers), exact_(exact) {
  Traits& traits = editable_traits();
  traits.size = exact.traits().size;
  traits.error = exact.traits().error;
  traits.sum_error = exact.traits().sum_error;
  traits.caching = Caching::never;
}

}  // namespace widemargin
