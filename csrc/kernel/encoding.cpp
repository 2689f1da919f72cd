#include "kernel/encoding.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <type_traits>
#include <utility>

#include "kernel/summary.hpp"

namespace widemargin {
namespace {

// Any centre is valid, and the choices below affect only speed and rounding, so a sample is enough.
constexpr std::size_t kSampleRows = 256;
constexpr double kSampleValues = 1e5;
// A stored entry of a sparse row costs about as much as this many dense features.
constexpr double kSparseEntryCost = 3;
constexpr double kBinaryEntryCost = 1.5;
// Binary rows are quicker sparse however full they are, so memory decides. An entry's column and
// its value in both precisions take 16 bytes, which at this cost is less than the dense rows.
constexpr double kBinaryEntryRoom = 2.5;
// From this width on, a product saves enough over a difference to repay its wider error bound.
constexpr std::size_t kProductWidth = 24;
// ‖x‖² + ‖y‖² − 2x·y cancels: beyond this γ‖x‖² it loses two digits, and differences take over.
constexpr double kLargestTypicalNorm = 50;
// Coordinate descent's steps shrink by the factor that the rows' mean adds to their squared length.
constexpr double kOffCentre = 1.5;
// The sample may miss a few rows beyond this, and wide sparse rows cannot be made dense.
constexpr double kFarNorm = 1000;
// Sparse input that would cancel is made dense unless that multiplies its size by more than this.
constexpr double kLargestInflation = 16;
constexpr double kSmallMatrix = 1e6;  // entries; this one may always be

template <class T>
constexpr bool kIsFloat = std::is_same_v<T, float>;

constexpr double kShapeRoundings = 8;

// A small first-order bound needs little added to cover the higher orders; a large one is useless.
double to_all_orders(double first_order) {
  return first_order < 0.04 ? 1.1 * first_order : kInfinity;
}

// Calls use(value, column) for the stored values of some evenly spread rows; returns their number.
template <class Use>
std::size_t for_each_sampled(const Matrix& data, Use&& use) {
  const auto affordable = static_cast<std::size_t>(kSampleValues / (1 + data.stored_per_row()));
  const std::size_t count =
      std::min(std::clamp(affordable, kSampleRows / 16, kSampleRows), data.height);
  for (std::size_t i = 0; i < count; ++i) {
    data.visit_row(i * data.height / count, [&](auto row) {
      for (std::size_t k = 0; k < row.size; ++k) use(double{row.values[k]}, row.column(k));
    });
  }
  return count;
}

// How the rows look from some centre.
struct Survey {
  std::vector<double> centre;  // empty for the origin
  double entries = 0;          // non-zeros per row, unless that is the mean of sparse rows
  double norm = 0;             // on average

  bool is_sparse(std::size_t width, double entry_cost = kSparseEntryCost) const {
    return entry_cost * (entries + 2) < static_cast<double>(width);
  }
};

Survey survey_from(std::vector<double> centre, const Matrix& data, bool l1) {
  const auto term = [l1](double x) { return l1 ? std::abs(x) : x * x; };
  double entries = 0;
  double norm = 0;
  const std::size_t count = for_each_sampled(data, [&](double x, std::size_t column) {
    const double offset = centre.empty() ? 0 : centre[column];
    entries += x != offset ? 1 : 0;
    norm += term(x - offset) - (data.is_sparse() ? term(offset) : 0);
  });
  const double share = count ? 1 / static_cast<double>(count) : 0;
  norm *= share;
  if (data.is_sparse()) {
    for (const double offset : centre) norm += term(offset);
  }
  return {std::move(centre), data.is_sparse() ? data.stored_per_row() : share * entries, norm};
}

// In how many columns two rows both differ from the centre, on average.
double shared_columns(const Matrix& data, std::span<const double> centre) {
  std::vector<std::uint16_t> users(data.width);
  double pairs = 0;
  const auto count = static_cast<double>(for_each_sampled(data, [&](double x, std::size_t column) {
    if (x != (centre.empty() ? 0 : centre[column])) pairs += users[column]++;
  }));
  return count > 1 ? 2 * pairs / (count * (count - 1)) : kInfinity;
}

std::vector<double> column_means(const Matrix& data) {
  std::vector<double> means(data.width);
  // A power of two, so that the sum cannot overflow.
  constexpr double kShare = 1.0 / kSampleRows;
  const std::size_t count =
      for_each_sampled(data, [&](double x, std::size_t column) { means[column] += kShare * x; });
  for (double& mean : means) mean /= kShare * static_cast<double>(std::max<std::size_t>(count, 1));
  return means;
}

// For each column of dense rows, the value that most of them hold, if there is one (Boyer and
// Moore's vote), and otherwise any of their values.
std::vector<double> column_majorities(const Matrix& data) {
  std::vector<double> leaders(data.width);
  std::vector<double> leads(data.width);
  for_each_sampled(data, [&](double x, std::size_t column) {
    leaders[column] = leads[column] == 0 ? x : leaders[column];
    leads[column] += leaders[column] == x ? 1 : -1;
  });
  return leaders;
}

// Listing pays up to this common share, and longer where slots would not fit the L2 cache. Marks
// are smaller, but mostly empty ones make each panel's column map too costly for a lone row. The
// limits were found by timing.
double listing_share(double width, double entries, bool is_countable, Encoding::Role role) {
  constexpr double kModestShare = 0.15;
  constexpr double kWide = 1500;
  constexpr double kEmptiestKeptMarks = 0.07;
  const bool suits_marks = is_countable && (role != Encoding::Role::support_vectors ||
                                            entries > kEmptiestKeptMarks * width);
  return width > kWide && !suits_marks ? kModestShare : Encoding::kSlightShare;
}

}  // namespace

Encoding::Encoding(const Matrix& data, const Kernel& kernel, Role role, Workers& workers)
    : kernel_(kernel), width_(data.width) {
  if (kernel_.type == KernelType::linear) kernel_.gamma = 1;
  if (const double absorbed = multiplier<float>(); absorbed > 0) {
    float32_gamma_ = kernel_.gamma / absorbed / (uses_l1_norm() ? 1 : absorbed);
  }
  const Survey plain = survey_from({}, data, uses_l1_norm());
  const bool centres =
      kernel.uses_distance() || (kernel.type == KernelType::linear && role == Role::zero_sum_rows);
  Survey chosen = centres ? survey_from(column_means(data), data, uses_l1_norm()) : plain;
  const bool cancels = kernel.uses_distance()
                           ? kernel.gamma * plain.norm > kLargestTypicalNorm
                           : centres && plain.norm > kLargestTypicalNorm * chosen.norm;
  const auto width = static_cast<double>(width_);
  const bool may_be_dense = !data.is_sparse() || width <= kLargestInflation * (plain.entries + 1) ||
                            width * static_cast<double>(data.height) <= kSmallMatrix;
  // A linear kernel works through its weights, and has few values to count.
  const bool is_countable = kernel.type != KernelType::linear &&
                            plain.is_sparse(width_, kBinaryEntryRoom) && all_binary(data, workers);
  sparse_ = ((is_countable || plain.is_sparse(width_)) && !(cancels && may_be_dense)) ||
            (role == Role::weights && data.is_sparse());
  if (sparse_) chosen = plain;
  // Scaling gives the zeros of each column one other value, from which the rows are sparse again.
  if (!sparse_ && kernel.uses_distance() && !data.is_sparse() && width_ >= kProductWidth) {
    Survey usual = survey_from(column_majorities(data), data, uses_l1_norm());
    sparse_ = usual.is_sparse(width_) && kernel.gamma * usual.norm <= kLargestTypicalNorm;
    if (sparse_) chosen = std::move(usual);
  }
  entries_per_row_ = sparse_ ? chosen.entries : width;
  if (sparse_ && role != Role::weights && chosen.entries > 0)
    common_share_ = shared_columns(data, chosen.centre) / chosen.entries;
  scattered_ = common_share_ < listing_share(width, entries_per_row_, is_countable, role);
  binary_ = is_countable && sparse_ && !scattered_ && chosen.centre.empty();
  centre_ = std::move(chosen.centre);
  typical_norm_ = kernel_.gamma * chosen.norm;
  by_norms_ = kernel.uses_distance() &&
              (sparse_ || (kernel.type == KernelType::rbf && width_ >= kProductWidth &&
                           typical_norm_ <= kLargestTypicalNorm));
  // float64 reads the caller's dense rows as they are, unless a product of them would cancel or
  // their mean would slow a linear kernel.
  const bool is_off_centre =
      !kernel.uses_distance() &&
      (cancels || (width_ >= kProductWidth && plain.norm > kOffCentre * typical_norm_));
  centres_float64_ = !centre_.empty() && (sparse_ || (cancels && by_norms_) || is_off_centre);
  float64_norm_ = centres_float64_ ? typical_norm_ : kernel_.gamma * plain.norm;
}

template <class T>
std::span<const double> Encoding::centre() const {
  return kIsFloat<T> || centres_float64_ ? centre_ : std::span<const double>();
}

// float32 rows absorb most of γ, which brings data of any scale into range. A power of two keeps
// whole numbers, and so their products, exact.
template <class T>
double Encoding::multiplier() const {
  if (!kIsFloat<T>) return 1;
  const double ideal = uses_l1_norm() ? kernel_.gamma : std::sqrt(kernel_.gamma);
  return ideal > 0 ? std::ldexp(1.0, std::ilogb(ideal)) : 0;
}

template <class T>
double Encoding::scaled_norm(double norm) const {
  return (kIsFloat<T> ? float32_gamma_ : kernel_.gamma) * norm;
}

template <class T>
simd::Formula<T> Encoding::formula() const {
  using simd::Measure;
  using simd::Shape;
  const double gamma = scaled_norm<T>(1);
  if (kernel_.uses_distance()) {
    const auto scale = static_cast<T>(gamma * std::numbers::log2e);
    if (by_norms_) {
      return {uses_l1_norm() ? Measure::overlap : Measure::product, Shape::decay_by_norms, scale};
    }
    return {uses_l1_norm() ? Measure::absolute_difference : Measure::squared_difference,
            Shape::decay, scale};
  }
  const Shape shape = kernel_.type == KernelType::linear ? Shape::identity
                      : kernel_.type == KernelType::poly ? Shape::power
                                                         : Shape::tanh;
  return {Measure::product, shape, static_cast<T>(gamma), static_cast<T>(kernel_.coef0),
          kernel_.degree};
}

double Encoding::far_norm() const { return by_norms_ ? kFarNorm / kernel_.gamma : kInfinity; }

template <class T>
double Encoding::size(double norm) const {
  const double reach = scaled_norm<T>(norm) + std::abs(kernel_.coef0);
  switch (kernel_.type) {
    case KernelType::linear:
      return std::sqrt(norm);
    case KernelType::poly:
      return std::pow(reach, kernel_.degree / 2.0);
    case KernelType::sigmoid:
      return std::sqrt(reach + 1);  // also bounds the argument, whose error tanh passes on
    default:
      return 1;
  }
}

double Encoding::product_roundings(std::size_t entries) const {
  return static_cast<double>(
      sparse_ ? entries : std::min(width_, simd::kFeatureRun) + width_ / simd::kFeatureRun);
}

template <class T>
double Encoding::error(double norm, std::size_t entries) const {
  const double terms = product_roundings(entries);
  const double x = scaled_norm<T>(norm);
  double roundings = kShapeRoundings;
  if (kernel_.type == KernelType::rbf) {
    const double length = std::sqrt(x);
    roundings += 1.72 * length;
    roundings += by_norms_ ? (2 * terms + 4) * (x + 0.43 * length) + 2.5 : 0.37 * (terms + 4);
  } else if (kernel_.type == KernelType::laplacian) {
    roundings += 2 * x + (by_norms_ ? (2 * terms + 4) * x + 2.5 : 0.37 * (terms + 3));
  } else {
    roundings += (terms + 6) * (kernel_.type == KernelType::poly ? kernel_.degree : 1);
  }
  const double bound = to_all_orders(roundings * kRoundoff<T>);
  if (kernel_.uses_distance()) return std::min(bound, 1.0);
  return std::isinf(bound) ? bound : bound * size<T>(norm);
}

// The same terms in float32, for a value of exp(−exponent) instead of at their products' peaks.
double Encoding::relative_error(double norm, std::size_t entries, double exponent) const {
  const double terms = product_roundings(entries);
  const double x = scaled_norm<float>(norm);
  const double cross = uses_l1_norm() ? 0 : std::sqrt(x * exponent);
  const double from_inputs = uses_l1_norm() ? 2 * x : 4 * cross;
  const double from_measure =
      by_norms_ ? (2 * terms + 4) * (x + cross) + 6 * exponent : (terms + 5) * exponent;
  return to_all_orders((kShapeRoundings + from_inputs + from_measure) * kRoundoff<float>);
}

// K times its relative error is concave in K, so the mean error is at most the error at the mean
// (Jensen). With an exponent of at least 1 it also increases, so a mean that is too high will do.
double Encoding::error_of_mean(double norm, std::size_t entries, double mean,
                               double sum_error) const {
  // Values below this are outside the relative bound, but err by no more than twice its error.
  constexpr double kTail = 1.2e-7;
  // The given mean was computed too. Where at_tail is finite, it is under 0.045.
  constexpr double kOwnError = 1.05;
  const double at_tail = relative_error(norm, entries, -std::log(kTail)) + sum_error;
  const double most = kOwnError * (mean + kTail);
  return (relative_error(norm, entries, std::max(1.0, -std::log(most))) + sum_error) * most +
         2 * at_tail * kTail;
}

template <class T>
double Encoding::typical_roundings() const {
  // A product's roundings add in quadrature, and its partial sums are smaller than the whole.
  const double product = 0.5 + std::sqrt(std::min<double>(entries_per_row_, simd::kFeatureRun)) / 4;
  if (by_norms_)
    return 1 + (kIsFloat<T> ? typical_norm_ : product * std::min(float64_norm_, kFarNorm));
  if (kernel_.uses_distance()) return kIsFloat<T> ? 1 + std::sqrt(typical_norm_) / 2 : 1;
  return 0.5 + product * (kernel_.type == KernelType::poly ? kernel_.degree : 1);
}

bool Encoding::suits_float32(double largest_norm) const {
  // Sizes in this range keep kernel values, and the quotients that SMO forms, clear of overflow,
  // and make what underflow loses negligible beside the error bound.
  constexpr double kLargestSize = 1e6;
  constexpr double kSmallestSize = 1e-5;
  constexpr double kLargestNorm = 1e30;
  constexpr double kLargestTypicalError = 1e-4;
  const double largest = size<float>(largest_norm);
  return largest_norm < kLargestNorm && largest < kLargestSize && largest > kSmallestSize &&
         typical_roundings<float>() * kRoundoff<float> < kLargestTypicalError;
}

template <class T>
double Encoding::nanoseconds_per_value() const {
  if (!kIsFloat<T> && by_norms_ && float64_norm_ > kFarNorm) return 1 + entries_per_row_;
  const double entry_cost = binary_ ? kBinaryEntryCost : kSparseEntryCost;
  const double features = entries_per_row_ * (sparse_ ? entry_cost : 1);
  return (0.06 + 0.009 * features) * (sizeof(T) == sizeof(float) ? 1 : 2);
}

#define WIDEMARGIN_INSTANTIATE(T)                                \
  template std::span<const double> Encoding::centre<T>() const;  \
  template double Encoding::multiplier<T>() const;               \
  template simd::Formula<T> Encoding::formula<T>() const;        \
  template double Encoding::size<T>(double) const;               \
  template double Encoding::error<T>(double, std::size_t) const; \
  template double Encoding::typical_roundings<T>() const;        \
  template double Encoding::nanoseconds_per_value<T>() const;
WIDEMARGIN_INSTANTIATE(float)
WIDEMARGIN_INSTANTIATE(double)

}  // namespace widemargin
