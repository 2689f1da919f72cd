// The vector loops, as a table of functions over plain structs. variant.cpp fills in one table per
// instruction set. This header holds no inline code: a copy compiled for AVX-512 could win at link
// time and crash an older processor.
#pragma once

#include <cstddef>
#include <cstdint>

namespace widemargin::simd {

// A kernel value is shape(measure(x, y)), the measure being a sum over the features.
enum class Measure : std::uint8_t {
  product,              // Σ x y
  overlap,              // Σ min(|x|, |y|) where the signs agree
  squared_difference,   // Σ (x − y)²
  absolute_difference,  // Σ |x − y|
};

enum class Shape : std::uint8_t {
  identity,        // m
  decay,           // 2^(−scale · m)
  decay_by_norms,  // the same of norm(x) + norm(y) − 2m, a distance
  power,           // (scale · m + offset)^degree
  tanh,            // tanh(scale · m + offset)
};

template <class T>
struct Formula {
  Measure measure;
  Shape shape;
  T scale;
  T offset;
  int degree;
};

// Rows picks[0 … count), or the first `count` when `picks` is null, of a dense or CSR matrix.
template <class T>
struct Rows {
  const T* values;
  const std::int32_t* columns;
  const std::int64_t* offsets;  // null when dense
  const T* norms;
  std::size_t width;
  const std::int32_t* picks;
  std::size_t count;
};

// A few values of one column of a panel, with their lanes. Spare places hold zeros.
inline constexpr std::size_t kGroupValues = 4;
template <class T>
struct ValueGroup {
  T values[kGroupValues];
  std::uint16_t lanes[kGroupValues];
  std::uint8_t size;
  bool is_last;  // of its column
};

// Some rows transposed, one to a lane: values[slot · lanes + lane]. A dense panel has a slot for
// each feature. A sparse one has slots for the columns that its rows use, after slot 0, which is
// zero and stands for all others.
//
// A listed panel has slots only for its well-filled columns. The map gives −slot for those, 0 for
// an absent one, and otherwise g, where groups[g] is the first of those that list its values.
//
// A binary panel's values are all `unit`, a power of two. Its slots are marks: a byte for each lane
// of kPanelVectors vectors, which is 1 where there is a value.
template <class T>
struct Panel {
  const T* values;
  const T* norms;
  const std::int32_t* place_of_column;
  std::size_t lanes;  // whole vectors: at most kPanelVectors, or kListedLanes if it is listed
  const T* next;      // the values of the dense panel that will be used next, if that is known
  const ValueGroup<T>* groups;  // null unless it is listed
  const std::uint8_t* marks;    // null unless it is binary
  T unit;
};

inline constexpr std::size_t kPanelVectors = 16;
inline constexpr std::size_t kListedLanes = 1024;
inline constexpr std::size_t kTileRows = 6;  // of sums that are held in registers

// Dense measures are summed in runs of this many features, which bounds their rounding error by
// kFeatureRun + width / kFeatureRun roundings instead of `width`.
inline constexpr std::size_t kFeatureRun = 64;

// Several weighted sums over one panel: output o weighs the lanes by weights[o · lanes …] and adds
// row r's sum to sums[r · stride + places[o]].
template <class T>
struct WeightedSums {
  const T* weights;
  std::size_t outputs;
  const std::int32_t* places;
  double* sums;
  std::size_t stride;
};

// sums[c] += Σ weights[r] · rows[r][c], for c in [begin, end), in float64 and in the order of r.
// With `picks`, column picks[c] is read instead.
template <class T>
struct RowCombination {
  const T* const* rows;
  const double* weights;
  std::size_t count;
  const std::int32_t* picks;
  std::size_t begin;
  std::size_t end;
};

// A dense row less a centre, which is null for the origin.
template <class T>
struct CentredRow {
  const T* values;
  const double* centre;
  std::size_t size;
};

// matrix[i][c] −= Σ left[k][i] · right[k][c] in the order of k < depth, for i in [top, bottom) and
// c in [begin, end), except well below the diagonal. The i come in whole tiles of kTileRows, and
// the c in multiples of kEliminationStep.
struct Elimination {
  double* matrix;
  const double* left;
  const double* right;
  std::size_t stride;  // of all three
  std::size_t depth;
  std::size_t top, bottom;
  std::size_t begin, end;
};
inline constexpr std::size_t kEliminationStep = 32;
inline constexpr std::size_t kLineDoubles = 8;  // in a cache line, and in the widest vector

// Block lengths are multiples of this, whatever the vector width, and at most kLargestBlock.
inline constexpr std::size_t kBlockStep = 16;
inline constexpr std::size_t kLargestBlock = 4096;

// The QP restricted to a working set; see solver/problem.hpp for the terms.
template <class T>
struct SmoBlock {
  const T* gram;
  std::size_t stride;
  std::size_t split;  // the first group is [0, split), the second [split, size)
  std::size_t size;
  const T* diagonal;
  // Scores, offsets and epsilon are in units of `unit`, so float32 has the range for any problem.
  T* score;
  T* rise_offset;
  T* fall_offset;
  double* a;
  const double* low;
  const double* high;
  double epsilon;
  double unit;
};

struct SmoResult {
  std::int64_t steps;
  bool reached;  // no pair violates by more than the target, or none can move
};

// The largest rise and smallest fall among the positions congruent to each bucket.
struct Buckets {
  std::size_t count;  // a multiple of kBlockStep
  double* rise;
  double* rise_position;
  double* fall;
  double* fall_position;
};

struct Scores {
  const double* score;
  const double* rise_offset;
  const double* fall_offset;
  std::size_t count;
};

// Weighted sums over values u, with z = level + slope · u and p = 1 / (1 + exp(z)).
struct LogisticSums {
  double softplus;     // of log(1 + exp(z))
  double p[2];         // of p uᵏ
  double variance[3];  // of p (1 − p) uᵏ
};

template <class T>
struct TypedLoops {
  std::size_t vector_lanes;
  std::size_t dense_tile_lanes;
  std::size_t sparse_tile_lanes;
  // out[r · stride + lane] = K(row r, lane), for all of the panel's lanes.
  void (*kernel_values)(const Formula<T>&, const Rows<T>&, const Panel<T>&, T* out,
                        std::size_t stride);
  void (*kernel_sums)(const Formula<T>&, const Rows<T>&, const Panel<T>&, const WeightedSums<T>&);
  // out[c][offset + r] = in[r · stride + c]
  void (*transpose)(const T* in, std::size_t stride, std::size_t rows, std::size_t columns,
                    T* const* out, std::size_t offset);
  // out[c · lanes + r] = rows[r][c], for a whole number of vectors of rows.
  void (*pack)(const T* const* rows, std::size_t lanes, std::size_t columns, T* out);
  void (*combine_rows)(const RowCombination<T>&, double* sums);
  double (*squared_norm)(const T* x, std::size_t size);
  double (*row_dot)(const CentredRow<T>&, const double* w);
  // w += weight · row. Its rounding errors are added to `lost`, unless that is null.
  void (*add_row)(const CentredRow<T>&, double weight, double* w, double* lost);
  SmoResult (*smo)(const SmoBlock<T>&, double target, std::int64_t max_steps);
};

struct Loops {
  const char* name;
  TypedLoops<float> float32;
  TypedLoops<double> float64;
  void (*scan_buckets)(const Scores&, const Buckets&, std::size_t begin, std::size_t end);
  // Lists the positions in [begin, end) that rise above one level or fall below another, and
  // returns their number.
  std::size_t (*list_violators)(const Scores&, double above, double below, std::size_t begin,
                                std::size_t end, std::int32_t* positions);
  void (*eliminate)(const Elimination&);
  // dots[r] is the product of x with each of kTileRows rows; `size` is a multiple of kLineDoubles.
  void (*tile_dots)(const double* rows, std::size_t stride, const double* x, std::size_t size,
                    double* dots);
  // (x, y) ← (c x + s y, c y − s x)
  void (*rotate)(double* x, double* y, std::size_t size, double c, double s);
  // `size` is a multiple of kBlockStep.
  LogisticSums (*logistic_sums)(const double* values, const double* weights, std::size_t size,
                                double level, double slope);
};

}  // namespace widemargin::simd
