#include "kernel/training_kernel.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "kernel/duplicates.hpp"
#include "kernel/feature_gram.hpp"
#include "kernel/table_gram.hpp"

namespace widemargin {
namespace {

// Quicker values than this are not worth a table, though that would also spare most catching up.
constexpr double kCheapestTabulated = 0.3;
constexpr double kShortLinearRow = 48;  // entries; blocks of these take little of a fit's time
// Kernel values up to the square of this leave the solver's sums and products room to spare.
constexpr double kLargestSize = 1e75;

class CallbackGram : public Gram<double> {
 public:
  CallbackGram(TrainingKernel::Callback callback, std::span<const double> diagonal,
               std::size_t cache_bytes)
      : callback_(std::move(callback)),
        block_values_(std::min(kBlockValues, cache_bytes / sizeof(double))),
        traits_(given_kernel_traits(diagonal.size(), [&](std::size_t i) { return diagonal[i]; })) {
    traits_.caching = Caching::always;
  }

  void block(Indices rows, Indices columns, double* const* out, Workers& workers) override {
    const std::size_t step = std::max<std::size_t>(1, block_values_ / columns.size());
    for (std::size_t first = 0; first < rows.size(); first += step) {
      workers.checkpoint();
      callback_(rows.subspan(first, std::min(step, rows.size() - first)), columns, out + first);
    }
  }

  void add_sums(Indices sources, std::span<const double> weights, Indices targets, double* sums,
                Workers& workers) override {
    Buffer<double> tile;
    add_sums_by_tiles(*this, sources, weights, targets, sums, tile, workers);
  }

  const Traits& traits() const override { return traits_; }

 private:
  // Small enough for the callback's own temporaries not to matter, and to keep Ctrl-C prompt.
  static constexpr std::size_t kBlockValues = std::size_t{1} << 20;
  TrainingKernel::Callback callback_;
  std::size_t block_values_;
  Traits traits_;
};

template <class S>
std::unique_ptr<Gram<double>> precomputed_gram(const Matrix& table) {
  return std::make_unique<TableGram<double, S>>(
      static_cast<const S*>(table.values), table.width,
      given_kernel_traits(table.height, [&](std::size_t i) { return table.row<S>(i).values[i]; }));
}

// The least that is packed at a time, of so many rows.
template <class T>
std::size_t two_panels(const Encoding& encoding, std::size_t rows) {
  return 2 * Panel<T>::bytes(encoding, std::min(divide_up(rows, 2), Panel<T>::capacity(encoding)));
}

// Computes the lower triangle in square tiles, and mirrors it.
void fill_rounded(Gram<double>& exact, const std::vector<float*>& table, Workers& workers) {
  constexpr std::size_t kSide = 192;
  const std::size_t n = table.size();
  const std::size_t bands = divide_up(n, kSide);
  const double nanoseconds = exact.traits().nanoseconds_for_all(n);
  workers.for_tasks(bands, nanoseconds, [&](std::size_t task) {
    const std::size_t top = (bands - 1 - task) * kSide;  // the longest bands first
    const std::vector<Index> rows = index_range(top, std::min(n, top + kSide));
    std::vector<double> tile(kSide * kSide);
    for (std::size_t left = 0; left <= top; left += kSide) {
      const std::vector<Index> columns = index_range(left, std::min(n, left + kSide));
      exact.block(rows, columns, row_starts(tile.data(), kSide, kSide).data(), workers);
      for (std::size_t r = 0; r < rows.size(); ++r) {
        std::copy_n(&tile[r * kSide], columns.size(), table[top + r] + left);
      }
      if (left == top) continue;
      simd::typed_loops<float>().transpose(table[top] + left, table[1] - table[0], rows.size(),
                                           columns.size(), &table[left], top);
    }
  });
}

}  // namespace

TrainingKernel::TrainingKernel(const Matrix& data, const Kernel& kernel, bool zero_sum,
                               Workers& workers)
    : encoding_(std::make_unique<Encoding>(
          data, kernel, zero_sum ? Encoding::Role::zero_sum_rows : Encoding::Role::rows, workers)),
      value_bytes_(data.is_float32 ? sizeof(float) : sizeof(double)) {
  const bool is_linear = kernel.type == KernelType::linear;
  std::unique_ptr<FeatureGram<double>> exact =
      is_linear ? std::make_unique<LinearGram>(data, *encoding_, workers)
                : std::make_unique<FeatureGram<double>>(data, *encoding_, workers);
  // The sparse copy, if there is one, is quicker to read again than a dense original.
  unprepared_rows_ = exact->stored_rows();
  exact_ = std::move(exact);
  if (!std::ranges::all_of(exact_->traits().size, [](double s) { return s < kLargestSize; })) {
    throw std::domain_error(
        "The kernel's values overflow: they reach beyond 1e150 on this data. Scale the features, "
        "for example with StandardScaler, or lower gamma, coef0 or degree.");
  }
  // Only with about as many features as rows do most rows tend to be free support vectors. A large
  // matrix may take the memory of the float32 copy and the class tables, which it replaces.
  const std::size_t n = data.height;
  const bool fits =
      n <= kRowsOfSmallMatrix || (!encoding_->is_sparse() && !data.is_sparse() &&
                                  2 * n * sizeof(double) <= 3 * data.width * value_bytes_);
  const bool may_be_whole = fits && 2 * data.width >= n && has_costly_blocks();
  if (!may_be_whole) prepare(false, workers);
}

void TrainingKernel::prepare(bool holds_whole, Workers& workers) {
  if (!unprepared_rows_) return;
  const Matrix data = *unprepared_rows_;
  const std::size_t n = rows();
  if (holds_whole) {
    const std::size_t stride = padded_stride(n);
    exact_->square(index_range(0, n), exact_values_.reserve(n * stride), stride, workers);
    exact_table_ =
        std::make_unique<TableGram<double, double>>(exact_values_.data(), stride, exact_->traits());
  } else {
    twins_ = find_twins(data, workers);
  }
  const bool has_cheap_blocks = linear() && encoding_->entries_per_row() <= kShortLinearRow;
  if (!holds_whole && !has_cheap_blocks && n > kSmallProblem) {
    auto fast = linear() ? std::make_unique<FastLinearGram>(*exact_, data, *encoding_, workers)
                         : std::make_unique<FeatureGram<float>>(data, *encoding_, workers);
    if (encoding_->suits_float32(fast->largest_norm())) fast_ = std::move(fast);
  }
  unprepared_rows_.reset();
}

TrainingKernel::TrainingKernel(const Matrix& precomputed)
    : exact_(precomputed.is_float32 ? precomputed_gram<float>(precomputed)
                                    : precomputed_gram<double>(precomputed)) {}

TrainingKernel::TrainingKernel(Callback callback, std::span<const double> diagonal,
                               std::size_t cache_bytes)
    : exact_(std::make_unique<CallbackGram>(std::move(callback), diagonal, cache_bytes)),
      serial_(true) {}

// The larger a pair's matrix, the slower it is to read, which only costly values make up for. The
// numbers were found by timing; sparse rows also spare their packing.
std::size_t TrainingKernel::most_rows_in_class_table() const {
  if (!encoding_ || exact_table_ || tabulated_ || !has_costly_blocks()) return 0;
  const double rows_per_nanosecond = encoding_->is_sparse() ? 400 : 165;
  const double paying = rows_per_nanosecond * encoding_->nanoseconds_per_value<float>();
  // A pair is held whole whatever the cache's size, so only wide dense rows afford it over 13 MB.
  constexpr std::size_t kAlwaysAffordable = 640;
  const std::size_t affordable = std::clamp(spare_bytes() / rows() / sizeof(double),
                                            kAlwaysAffordable, kRowsOfSmallMatrix / 2);
  return std::min(static_cast<std::size_t>(paying), affordable);
}

double TrainingKernel::width_bytes(std::size_t problem_rows) const {
  if (!encoding_ || !encoding_->is_sparse()) return 0;
  constexpr double kMostForPanels = 16e6;
  const auto map = static_cast<double>(encoding_->width() * sizeof(Index));
  const auto panels = static_cast<double>(two_panels<float>(*encoding_, problem_rows) +
                                          two_panels<double>(*encoding_, problem_rows));
  return map + std::max(std::min(4 * map, kMostForPanels), panels);
}

std::size_t TrainingKernel::spare_bytes() const {
  if (encoding_->is_sparse()) return 0;
  return (2 * value_bytes_ - sizeof(float)) * encoding_->width() * rows();
}

bool TrainingKernel::has_costly_blocks() const {
  return encoding_->nanoseconds_per_value<float>() > 2 * kReadNanoseconds &&
         !(linear() && encoding_->is_sparse());
}

std::size_t TrainingKernel::tabulate(std::size_t bytes, Workers& workers) {
  const std::size_t n = rows();
  const std::size_t stride = padded_stride(n);
  if (!fast_ || linear() || tabulated_ || n * stride > bytes / sizeof(float) ||
      fast_->traits().nanoseconds_per_value < kCheapestTabulated) {
    return 0;
  }
  fill_rounded(*exact_, row_starts(table_.reserve(n * stride), n, stride), workers);
  Gram<float>::Traits traits = fast_->traits();
  for (std::size_t i = 0; i < n; ++i) {
    traits.error[i] = exact_->traits().error[i] + 1.01 * kRoundoff<float> * traits.size[i];
  }
  traits.typical_error = kRoundoff<float> / 2 + exact_->traits().typical_error;
  Gram<float>* const blocks = traits.caching == Caching::always ? nullptr : fast_.get();
  tabulated_ =
      std::make_unique<TableGram<float, float>>(table_.data(), stride, std::move(traits), blocks);
  return n * stride * sizeof(float);
}

}  // namespace widemargin
