// Kernel values between rows and a panel. A few rows at a time are measured against the panel in
// register tiles; the results wait in a small buffer to be shaped, then stored or summed.
// K(x, y) has the same bits whichever of the two is in the panel, and whatever surrounds it.
#pragma once

#include "simd/loops.hpp"
#include "simd/vector.hpp"

namespace widemargin::simd::WIDEMARGIN_VARIANT {

inline constexpr std::size_t kSparseTileVectors = 8;

// A panel of very long rows does not fit the L2 cache, so several tiles pass over one slab of its
// features before the next.
inline constexpr std::size_t kSlabFeatures = 16 * kFeatureRun;
inline constexpr std::size_t kSlabTiles = 8;
struct Slab {
  std::size_t begin, end;
};

template <class T>
using Measures = Vector<T>[kPanelVectors];

template <class T>
XSIMD_INLINE std::size_t row_number(const Rows<T>& rows, std::size_t r) {
  return rows.picks ? rows.picks[r] : r;
}

template <Measure M, class T>
XSIMD_INLINE Vector<T> add_term(Vector<T> sum, Vector<T> x, Vector<T> y) {
  if constexpr (M == Measure::product) {
    return xsimd::fma(x, y, sum);
  } else if constexpr (M == Measure::overlap) {
    const Vector<T> zero(0);
    return sum + xsimd::abs(xsimd::min(xsimd::max(y, xsimd::min(x, zero)), xsimd::max(x, zero)));
  } else if constexpr (M == Measure::squared_difference) {
    const Vector<T> difference = x - y;
    return xsimd::fma(difference, difference, sum);
  } else {
    return sum + xsimd::abs(x - y);
  }
}

// Long rows and their panels come from memory, where the processor cannot guess them. So a tile
// fetches the next tile's rows, and its share of the next slab.
template <std::size_t R, class T>
class Lookahead {
 public:
  XSIMD_INLINE Lookahead(const Rows<T>& rows, std::size_t first_row, Slab slab,
                         const Panel<T>& panel) {
    for (std::size_t r = 0; r < R; ++r) {
      rows_[r] =
          rows.values + row_number(rows, lesser(first_row + R + r, rows.count - 1)) * rows.width;
    }
    const T* const next =
        slab.end < rows.width ? panel.values + slab.end * panel.lanes : panel.next;
    pace_ = next ? panel.lanes * sizeof(T) / kSlabTiles : 0;
    const std::size_t share = first_row / R % kSlabTiles * lesser(kSlabFeatures, rows.width);
    slab_ =
        reinterpret_cast<std::uintptr_t>(next ? next : panel.values) + (share - slab.begin) * pace_;
  }

  XSIMD_INLINE void before_run(std::size_t begin, std::size_t end) const {
    for (std::size_t k = begin; k < end; k += 64 / sizeof(T)) {
      unrolled<R>([&](std::size_t r) WIDEMARGIN_INLINE { __builtin_prefetch(rows_[r] + k, 0, 2); });
    }
  }
  // A little at a time: in bursts it would hold up the arithmetic.
  XSIMD_INLINE void before_feature(std::size_t k) const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(slab_ + k * pace_), 0, 2);
  }

 private:
  const T* rows_[R];
  std::uintptr_t slab_;  // an address, which may lie outside any array
  std::size_t pace_;
};

struct NoLookahead {
  XSIMD_INLINE void before_run(std::size_t, std::size_t) const {}
  XSIMD_INLINE void before_feature(std::size_t) const {}
};

// Measures R dense rows against the panel's vectors from `first` on, V at a time and then fewer.
template <Measure M, std::size_t R, std::size_t V, class T, class Ahead>
void measure_dense(const T* const* x, Slab slab, const Panel<T>& panel, std::size_t first,
                   Measures<T>* out, const Ahead& ahead) {
  const std::size_t lanes = panel.lanes;
  for (; (first + V) * kLanes<T> <= lanes; first += V) {
    const T* y = panel.values + slab.begin * lanes + first * kLanes<T>;
    for (std::size_t run = slab.begin; run < slab.end; run += kFeatureRun) {
      Vector<T> sums[R * V];
      unrolled<R * V>([&](std::size_t i) WIDEMARGIN_INLINE { sums[i] = Vector<T>(0); });
      const std::size_t end = lesser(slab.end, run + kFeatureRun);
      ahead.before_run(run, end);
      for (std::size_t k = run; k < end; ++k, y += lanes) {
        ahead.before_feature(k);
        Vector<T> ys[V];
        unrolled<V>([&](std::size_t v) WIDEMARGIN_INLINE { ys[v] = load(y + v * kLanes<T>); });
        unrolled<R * V>([&](std::size_t i) WIDEMARGIN_INLINE {
          sums[i] = add_term<M>(sums[i], Vector<T>(x[i / V][k]), ys[i % V]);
        });
      }
      if (run > 0) {
        unrolled<R * V>([&](std::size_t i)
                            WIDEMARGIN_INLINE { sums[i] += out[i / V][first + i % V]; });
      }
      unrolled<R * V>([&](std::size_t i)
                          WIDEMARGIN_INLINE { out[i / V][first + i % V] = sums[i]; });
    }
  }
  if constexpr (V > 1) {
    if (first * kLanes<T> < lanes) measure_dense<M, R, V - 1>(x, slab, panel, first, out, ahead);
  }
}

// The same for one sparse row, visiting only its non-zeros.
template <Measure M, std::size_t V, class T>
void measure_sparse(const Rows<T>& rows, std::size_t row, const Panel<T>& panel, std::size_t first,
                    Measures<T>& out) {
  const std::size_t lanes = panel.lanes;
  for (; (first + V) * kLanes<T> <= lanes; first += V) {
    Vector<T> sums[V];
    unrolled<V>([&](std::size_t v) WIDEMARGIN_INLINE { sums[v] = Vector<T>(0); });
    const T* values = panel.values + first * kLanes<T>;
    for (std::int64_t k = rows.offsets[row]; k < rows.offsets[row + 1]; ++k) {
      const Vector<T> x(rows.values[k]);
      const T* y = values + panel.place_of_column[rows.columns[k]] * lanes;
      unrolled<V>([&](std::size_t v) WIDEMARGIN_INLINE {
        sums[v] = add_term<M>(sums[v], x, load(y + v * kLanes<T>));
      });
    }
    unrolled<V>([&](std::size_t v) WIDEMARGIN_INLINE { out[first + v] = sums[v]; });
  }
  if constexpr (V > 1) {
    if (first * kLanes<T> < lanes) measure_sparse<M, V - 1>(rows, row, panel, first, out);
  }
}

// The same terms in the same order, but only where a listed panel has a value.
template <Measure M, class T>
void measure_listed(const Rows<T>& rows, std::size_t row, const Panel<T>& panel, T* sums) {
  constexpr std::int64_t kStretch = 128;
  const std::size_t lanes = panel.lanes;
  for (std::size_t lane = 0; lane < lanes; lane += kLanes<T>)
    Vector<T>(0).store_aligned(sums + lane);
  const std::int64_t end = rows.offsets[row + 1];
  for (std::int64_t begin = rows.offsets[row]; begin < end; begin += kStretch) {
    // Whether the panel has a column cannot be predicted, so these are picked without a branch.
    T xs[kStretch];
    std::int32_t places[kStretch];
    std::size_t count = 0;
    for (std::int64_t k = begin; k < lesser(end, begin + kStretch); ++k) {
      const std::int32_t place = panel.place_of_column[rows.columns[k]];
      __builtin_prefetch(panel.groups + (place > 0 ? place : 0));
      xs[count] = rows.values[k];
      places[count] = place;
      count += place != 0;
    }
    for (std::size_t i = 0; i < count; ++i) {
      const Vector<T> x(xs[i]);
      if (places[i] < 0) {
        const T* y = panel.values + -places[i] * lanes;
#pragma GCC unroll 4
        for (std::size_t lane = 0; lane < lanes; lane += kLanes<T>) {
          add_term<M>(load(sums + lane), x, load(y + lane)).store_aligned(sums + lane);
        }
        continue;
      }
      for (const ValueGroup<T>* group = panel.groups + places[i];; ++group) {
        unrolled<kGroupValues>([&](std::size_t j) WIDEMARGIN_INLINE {
          T& sum = sums[group->lanes[j]];
          sum = add_term<M>(Vector<T>(sum), x, Vector<T>(group->values[j])).first();
        });
        if (group->is_last) break;
      }
    }
  }
}

// One sparse row against a binary panel. Its entries that equal the unit all give the same term, so
// their matches are counted in bytes, which is exact. Any other entries are added afterwards.
// The compiler vectorises the loops over lanes with widening loads, which xsimd lacks.
template <Measure M, class T, std::size_t kWidth = kPanelVectors * kLanes<T>>
void measure_binary(const Rows<T>& rows, std::size_t row, const Panel<T>& panel,
                    T* __restrict sums) {
  constexpr std::size_t kStride = kPanelVectors * kLanes<T>;
  constexpr std::size_t N = kLanes<std::uint8_t>;
  if constexpr (kWidth > N) {
    if (panel.lanes <= N) return measure_binary<M, T, N>(rows, row, panel, sums);
  }
  constexpr std::int64_t kLargestCount = 255;
  const T unit = panel.unit;
  const auto term_of = [&](T x) WIDEMARGIN_INLINE {
    return add_term<M>(Vector<T>(0), Vector<T>(x), Vector<T>(unit)).first();
  };
  const auto marks_of =
      [marks = panel.marks, slots = panel.place_of_column, columns = rows.columns](std::int64_t k)
          WIDEMARGIN_INLINE { return marks + slots[columns[k]] * kStride; };
  const std::int64_t first = rows.offsets[row];
  const std::int64_t end = rows.offsets[row + 1];
  bool has_others = false;
  for (std::int64_t begin = first; begin == first || begin < end; begin += kLargestCount) {
    Vector<std::uint8_t> counts[kWidth / N];
    unrolled<kWidth / N>([&](std::size_t v)
                             WIDEMARGIN_INLINE { counts[v] = Vector<std::uint8_t>(0); });
    for (std::int64_t k = begin; k < lesser(end, begin + kLargestCount); ++k) {
      if (__builtin_bit_cast(Bits<T>, rows.values[k]) != __builtin_bit_cast(Bits<T>, unit))
          [[unlikely]] {
        has_others = true;
        continue;
      }
      unrolled<kWidth / N>([&](std::size_t v)
                               WIDEMARGIN_INLINE { counts[v] += load(marks_of(k) + v * N); });
    }
    alignas(64) std::uint8_t bytes[kWidth];
    unrolled<kWidth / N>([&](std::size_t v)
                             WIDEMARGIN_INLINE { counts[v].store_aligned(bytes + v * N); });
    const T term = term_of(unit);
    if (begin == first) {
      for (std::size_t lane = 0; lane < kWidth; ++lane) sums[lane] = term * bytes[lane];
    } else {
      for (std::size_t lane = 0; lane < kWidth; ++lane) sums[lane] += term * bytes[lane];
    }
  }
  for (std::int64_t k = first; has_others && k < end; ++k) {
    if (rows.values[k] == unit) continue;
    const T term = term_of(rows.values[k]);
    const std::uint8_t* const marks = marks_of(k);
    for (std::size_t lane = 0; lane < kWidth; ++lane) sums[lane] += term * marks[lane];
  }
}

template <std::size_t R, class T>
void measure(Measure kind, const Rows<T>& rows, std::size_t first_row, Slab slab,
             const Panel<T>& panel, Measures<T>* out) {
  if (rows.offsets) {
    for (std::size_t r = 0; r < R; ++r) {
      const std::size_t row = row_number(rows, first_row + r);
      if (panel.marks) {
        const auto measure_row = kind == Measure::product ? measure_binary<Measure::product, T>
                                                          : measure_binary<Measure::overlap, T>;
        measure_row(rows, row, panel, reinterpret_cast<T*>(out[r]));
      } else if (kind == Measure::product) {
        measure_sparse<Measure::product, kSparseTileVectors>(rows, row, panel, 0, out[r]);
      } else {
        measure_sparse<Measure::overlap, kSparseTileVectors>(rows, row, panel, 0, out[r]);
      }
    }
    return;
  }
  const T* x[R];
  for (std::size_t r = 0; r < R; ++r)
    x[r] = rows.values + row_number(rows, first_row + r) * rows.width;
  const auto measure_with = [&](const auto& ahead) WIDEMARGIN_INLINE {
    if (kind == Measure::product) {
      measure_dense<Measure::product, R, kTileVectors>(x, slab, panel, 0, out, ahead);
    } else if (kind == Measure::squared_difference) {
      measure_dense<Measure::squared_difference, R, kTileVectors>(x, slab, panel, 0, out, ahead);
    } else {
      measure_dense<Measure::absolute_difference, R, kTileVectors>(x, slab, panel, 0, out, ahead);
    }
  };
  if (R == 1 || rows.width <= kFeatureRun) return measure_with(NoLookahead());
  if constexpr (R > 1) measure_with(Lookahead<R, T>(rows, first_row, slab, panel));
}

// Calls use(shape), where shape(measure, row's norm, lanes' norms) gives kernel values.
template <class T, class Use>
XSIMD_INLINE void with_shape(const Formula<T>& formula, Use&& use) {
  using V = Vector<T>;
  const V scale(formula.scale);
  const V offset(formula.offset);
  const V one(1);
  const int degree = formula.degree;
  const Decay<T> decay(formula.shape == Shape::tanh ? T(2.8853900817779268) : formula.scale);
  switch (formula.shape) {
    case Shape::identity:
      return use([=](V m, T, const T*) WIDEMARGIN_INLINE { return m; });
    case Shape::decay:
      return use([=](V m, T, const T*) WIDEMARGIN_INLINE { return decay(m); });
    case Shape::decay_by_norms:
      return use([=](V m, T norm, const T* norms) WIDEMARGIN_INLINE {
        return decay(xsimd::max(xsimd::fma(V(-2), m, load(norms) + norm), V(0)));
      });
    case Shape::power:
      return use([=](V m, T, const T*)
                     WIDEMARGIN_INLINE { return power(xsimd::fma(m, scale, offset), degree); });
    case Shape::tanh:
      // tanh |z| = (1 − e) / (1 + e), where e = exp(−2|z|) = 2^(−2.885… |z|).
      return use([=](V m, T, const T*) WIDEMARGIN_INLINE {
        const V z = xsimd::fma(m, scale, offset);
        const V e = decay(xsimd::abs(z));
        return xsimd::copysign((one - e) / (one + e), z);
      });
  }
}

// Calls finish(R, first row, measures, value) for tiles of R rows that cover all rows, where
// value(r, v) is the vector v of kernel values of the tile's row r.
template <class T, class Finish>
XSIMD_INLINE void for_each_tile(const Formula<T>& formula, const Rows<T>& rows,
                                const Panel<T>& panel, Finish&& finish) {
  Measures<T> buffer[kSlabTiles * kTileRows];
  const std::size_t slab = rows.offsets ? rows.width : kSlabFeatures;
  with_shape(formula, [&](auto shape) WIDEMARGIN_INLINE {
    std::size_t first = 0;
    const auto finish_tile = [&](auto height, auto* measures) WIDEMARGIN_INLINE {
      constexpr std::size_t R = decltype(height)::value;
      T norms[R];
      for (std::size_t r = 0; r < R; ++r) norms[r] = rows.norms[row_number(rows, first + r)];
      finish(height, first, measures, [&](std::size_t r, std::size_t v) WIDEMARGIN_INLINE {
        return shape(measures[r][v], norms[r], panel.norms + v * kLanes<T>);
      });
      first += R;
    };
    const auto tiles_of = [&](auto height) WIDEMARGIN_INLINE {
      constexpr std::size_t R = decltype(height)::value;
      while (first + R <= rows.count) {
        const std::size_t tiles =
            lesser((rows.count - first) / R, slab < rows.width ? kSlabTiles : 1);
        for (std::size_t begin = 0; begin < rows.width; begin += slab) {
          for (std::size_t t = 0; t < tiles; ++t) {
            measure<R>(formula.measure, rows, first + t * R,
                       {begin, lesser(rows.width, begin + slab)}, panel, buffer + t * R);
          }
        }
        for (std::size_t t = 0; t < tiles; ++t) finish_tile(height, buffer + t * R);
      }
    };
    constexpr std::integral_constant<std::size_t, 1> kOneRow;
    while (panel.groups && first < rows.count) {
      Vector<T> line[kListedLanes / kLanes<T>];
      const auto measure_row = formula.measure == Measure::product
                                   ? measure_listed<Measure::product, T>
                                   : measure_listed<Measure::overlap, T>;
      measure_row(rows, row_number(rows, first), panel, reinterpret_cast<T*>(line));
      finish_tile(kOneRow, &line);
    }
    tiles_of(std::integral_constant<std::size_t, kTileRows>());
    tiles_of(kOneRow);
  });
}

template <class T>
void kernel_values(const Formula<T>& formula, const Rows<T>& rows, const Panel<T>& panel, T* out,
                   std::size_t stride) {
  const std::size_t vectors = panel.lanes / kLanes<T>;
  for_each_tile(formula, rows, panel,
                [&](auto height, std::size_t first, auto*, auto value) WIDEMARGIN_INLINE {
                  for (std::size_t v = 0; v < vectors; ++v) {
                    unrolled<decltype(height)::value>([&](std::size_t r) WIDEMARGIN_INLINE {
                      value(r, v).store_unaligned(out + (first + r) * stride + v * kLanes<T>);
                    });
                  }
                });
}

template <std::size_t R, class T, class Value>
XSIMD_INLINE void add_output(const WeightedSums<T>& to, std::size_t output, std::size_t first_row,
                             std::size_t lanes, Value&& value) {
  Vector<T> sums[R];
  unrolled<R>([&](std::size_t r) WIDEMARGIN_INLINE { sums[r] = Vector<T>(0); });
  for (std::size_t v = 0; v < lanes / kLanes<T>; ++v) {
    const Vector<T> weights = load(to.weights + output * lanes + v * kLanes<T>);
    unrolled<R>([&](std::size_t r)
                    WIDEMARGIN_INLINE { sums[r] = xsimd::fma(value(r, v), weights, sums[r]); });
  }
  double* out = to.sums + first_row * to.stride + to.places[output];
  unrolled<R>([&](std::size_t r)
                  WIDEMARGIN_INLINE { out[r * to.stride] += xsimd::reduce_add(sums[r]); });
}

template <class T>
void kernel_sums(const Formula<T>& formula, const Rows<T>& rows, const Panel<T>& panel,
                 const WeightedSums<T>& to) {
  for_each_tile(formula, rows, panel,
                [&](auto height, std::size_t first, auto* buffer, auto value) WIDEMARGIN_INLINE {
                  // The first output leaves the kernel values in the buffer for the others.
                  constexpr std::size_t R = decltype(height)::value;
                  add_output<R>(to, 0, first, panel.lanes,
                                [&](std::size_t r, std::size_t v)
                                    WIDEMARGIN_INLINE { return buffer[r][v] = value(r, v); });
                  for (std::size_t output = 1; output < to.outputs; ++output) {
                    add_output<R>(to, output, first, panel.lanes,
                                  [&](std::size_t r, std::size_t v)
                                      WIDEMARGIN_INLINE { return buffer[r][v]; });
                  }
                });
}

}  // namespace widemargin::simd::WIDEMARGIN_VARIANT
