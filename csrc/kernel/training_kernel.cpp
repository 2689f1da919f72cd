#include "kernel/training_kernel.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "base/tune.hpp"
#include "kernel/cached_gram.hpp"
#include "kernel/feature_gram.hpp"
#include "kernel/table_gram.hpp"

namespace widemargin {
namespace {

// Up to this many rows, float64 alone is quicker than float32 followed by its check.
constexpr std::size_t kFloat64Rows = 128;
// Kernel values up to the square of this leave the solver's sums and products room to spare.
constexpr double kLargestSize = 1e75;

class CallbackGram : public Gram<double> {
 public:
  CallbackGram(TrainingKernel::Callback callback, std::span<const double> diagonal)
      : callback_(std::move(callback)),
        traits_(given_kernel_traits(diagonal.size(), [&](std::size_t i) { return diagonal[i]; })) {
    traits_.worth_caching = true;
  }

  void block(Indices rows, Indices columns, double* const* out, Workers& workers) override {
    // Small enough for the callback's own temporaries not to matter, and to keep Ctrl-C prompt.
    const std::size_t step = std::max<std::size_t>(1, kBlockValues / columns.size());
    for (std::size_t first = 0; first < rows.size(); first += step) {
      workers.checkpoint();
      callback_(rows.subspan(first, std::min(step, rows.size() - first)), columns, out + first);
    }
  }

  void add_sums(Indices sources, std::span<const double> weights, Indices targets, double* sums,
                Workers& workers) override {
    Buffer<std::byte> storage;
    CachedGram<double>(*this, storage, kBlockValues * sizeof(double))
        .add_sums(sources, weights, targets, sums, workers);
  }

  const Traits& traits() const override { return traits_; }

 private:
  static constexpr std::size_t kBlockValues = std::size_t{1} << 20;
  TrainingKernel::Callback callback_;
  Traits traits_;
};

template <class S>
std::unique_ptr<Gram<double>> precomputed_gram(const Matrix& table) {
  return std::make_unique<TableGram<double, S>>(
      static_cast<const S*>(table.values), table.width,
      given_kernel_traits(table.height, [&](std::size_t i) { return table.row<S>(i).values[i]; }));
}

}  // namespace

TrainingKernel::TrainingKernel(const Matrix& data, const Kernel& kernel, bool zero_sum,
                               Workers& workers)
    : encoding_(std::make_unique<Encoding>(data, kernel, zero_sum)) {
  if (kernel.type == KernelType::linear) {
    exact_ = std::make_unique<LinearGram>(data, *encoding_, workers);
  } else {
    exact_ = std::make_unique<FeatureGram<double>>(data, *encoding_, workers);
    if (data.height > kFloat64Rows) {
      auto fast = std::make_unique<FeatureGram<float>>(data, *encoding_, workers);
      if (encoding_->suits_float32(fast->largest_norm())) fast_ = std::move(fast);
    }
  }
  if (!std::ranges::all_of(exact_->traits().size, [](double s) { return s < kLargestSize; })) {
    throw std::domain_error(
        "The kernel's values overflow: they reach beyond 1e150 on this data. Scale the features, "
        "for example with StandardScaler, or lower gamma, coef0 or degree.");
  }
}

TrainingKernel::TrainingKernel(const Matrix& precomputed)
    : exact_(precomputed.is_float32 ? precomputed_gram<float>(precomputed)
                                    : precomputed_gram<double>(precomputed)) {}

TrainingKernel::TrainingKernel(Callback callback, std::span<const double> diagonal)
    : exact_(std::make_unique<CallbackGram>(std::move(callback), diagonal)), serial_(true) {}

std::size_t TrainingKernel::tabulate(std::size_t bytes, Workers& workers) {
  const double kReadNanoseconds = tune("TABLE_NS", 0.4);
  const std::size_t n = rows();
  const std::size_t stride = round_up(n, simd::kBlockStep);
  if (!fast_ || table_.data() || n * stride > bytes / sizeof(float) ||
      fast_->traits().nanoseconds_per_value < kReadNanoseconds) {
    return 0;
  }
  fast_->square(index_range(0, n), table_.reserve(n * stride), stride, workers);
  fast_ = std::make_unique<TableGram<float, float>>(table_.data(), stride, fast_->traits());
  return n * stride * sizeof(float);
}

}  // namespace widemargin
