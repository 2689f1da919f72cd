// Linear algebra on plain rows of numbers.
#pragma once

#include "base/sum.hpp"
#include "simd/loops.hpp"
#include "simd/vector.hpp"

namespace widemargin::simd::WIDEMARGIN_VARIANT {

template <unsigned Half>
struct Interleave {
  static constexpr unsigned get(unsigned lane, unsigned size) {
    return Half * size / 2 + lane / 2 + lane % 2 * size;
  }
};

template <class T>
XSIMD_INLINE void transpose_square(Vector<T> (&square)[kLanes<T>]) {
  constexpr std::size_t N = kLanes<T>;
  if constexpr (sizeof(Vector<T>) < 64) {
    xsimd::transpose(square, square + N);
  } else {
    // xsimd transposes 512-bit vectors through memory; log₂ N perfect shuffles stay in registers.
    constexpr auto low = xsimd::make_batch_constant<Bits<T>, Interleave<0>, Arch>();
    constexpr auto high = xsimd::make_batch_constant<Bits<T>, Interleave<1>, Arch>();
    unrolled<(N == 16 ? 4 : 3)>([&](std::size_t) WIDEMARGIN_INLINE {
      Vector<T> next[N];
      unrolled<N / 2>([&](std::size_t i) WIDEMARGIN_INLINE {
        next[2 * i] = xsimd::shuffle(square[i], square[i + N / 2], low);
        next[2 * i + 1] = xsimd::shuffle(square[i], square[i + N / 2], high);
      });
      unrolled<N>([&](std::size_t i) WIDEMARGIN_INLINE { square[i] = next[i]; });
    });
  }
}

// Reads whole vectors, so `stride` must cover `columns` rounded up.
template <class T>
void transpose(const T* in, std::size_t stride, std::size_t rows, std::size_t columns,
               T* const* out, std::size_t offset) {
  constexpr std::size_t N = kLanes<T>;
  for (std::size_t c = 0; c < columns; c += N) {
    const std::size_t wanted = lesser(N, columns - c);
    std::size_t r = 0;
    for (; r + N <= rows; r += N) {
      Vector<T> square[N];
      unrolled<N>([&](std::size_t i)
                      WIDEMARGIN_INLINE { square[i] = load(in + (r + i) * stride + c); });
      transpose_square<T>(square);
      unrolled<N>([&](std::size_t i) WIDEMARGIN_INLINE {
        if (i < wanted) square[i].store_unaligned(out[c + i] + offset + r);
      });
    }
    for (; r < rows; ++r) {
      for (std::size_t i = 0; i < wanted; ++i) out[c + i][offset + r] = in[r * stride + c + i];
    }
  }
}

template <class T>
void pack(const T* const* rows, std::size_t lanes, std::size_t columns, T* out) {
  constexpr std::size_t N = kLanes<T>;
  const auto pack_square = [&](std::size_t r, std::size_t c) WIDEMARGIN_INLINE {
    Vector<T> square[N];
    unrolled<N>([&](std::size_t i) WIDEMARGIN_INLINE { square[i] = load(rows[r + i] + c); });
    transpose_square<T>(square);
    unrolled<N>([&](std::size_t i)
                    WIDEMARGIN_INLINE { square[i].store_unaligned(out + (c + i) * lanes + r); });
  };
  for (std::size_t r = 0; r < lanes; r += N) {
    if (columns >= N) {
      // The last square overlaps the one before, so that nothing is read past a row's end.
      for (std::size_t c = 0; c < columns; c += N) pack_square(r, lesser(c, columns - N));
      continue;
    }
    for (std::size_t c = 0; c < columns; ++c) {
      for (std::size_t i = r; i < r + N; ++i) out[c * lanes + i] = rows[i][c];
    }
  }
}

// Rounds as one lane of xsimd::fma does, so a column's sum does not depend on its position.
XSIMD_INLINE double multiply_add(double x, double y, double sum) {
  return WIDEMARGIN_HAS_FMA ? __builtin_fma(x, y, sum) : x * y + sum;
}

// Adds R rows at a time, few enough for the prefetcher to follow, and then the remaining ones.
template <std::size_t R, class T>
void combine_rows_from(std::size_t first, const RowCombination<T>& job, double* __restrict sums) {
  for (; first + R <= job.count; first += R) {
    const T* rows[R];
    double weights[R];
    unrolled<R>([&](std::size_t r) WIDEMARGIN_INLINE {
      rows[r] = job.rows[first + r];
      weights[r] = job.weights[first + r];
    });
    const auto add_column = [&](std::size_t c, std::size_t from) WIDEMARGIN_INLINE {
      double sum = sums[c];
      unrolled<R>([&](std::size_t r)
                      WIDEMARGIN_INLINE { sum = multiply_add(rows[r][from], weights[r], sum); });
      sums[c] = sum;
    };
    // The compiler vectorises these with widening loads, which xsimd lacks.
    const std::size_t end = job.end;
    if (job.picks) {
      for (std::size_t c = job.begin; c < end; ++c) add_column(c, job.picks[c]);
    } else {
      for (std::size_t c = job.begin; c < end; ++c) add_column(c, c);
    }
  }
  if constexpr (R > 1) combine_rows_from<R / 2>(first, job, sums);
}

template <class T>
void combine_rows(const RowCombination<T>& job, double* sums) {
  combine_rows_from<8>(0, job, sums);
}

// Σ term(k) for k < size, in four vectors of chains, which the compiler fills with widening loads.
template <class Term>
XSIMD_INLINE double sum_in_chains(std::size_t size, Term&& term) {
  constexpr std::size_t N = kLanes<double>;
  double sums[4 * N] = {};
  std::size_t k = 0;
  for (; k + 4 * N <= size; k += 4 * N) {
    for (std::size_t j = 0; j < 4 * N; ++j) sums[j] += term(k + j);
  }
  double rest = 0;
  for (; k < size; ++k) rest += term(k);
  return xsimd::reduce_add((load(sums) + load(sums + N)) +
                           (load(sums + 2 * N) + load(sums + 3 * N))) +
         rest;
}

template <class T>
double squared_norm(const T* x, std::size_t size) {
  return sum_in_chains(size, [=](std::size_t k) WIDEMARGIN_INLINE { return double{x[k]} * x[k]; });
}

// Calls use(value), where value(k) is the row's k-th entry less the centre's.
template <class T, class Use>
XSIMD_INLINE auto with_values(const CentredRow<T>& row, Use&& use) {
  const T* const x = row.values;
  const double* const centre = row.centre;
  if (!centre) return use([=](std::size_t k) WIDEMARGIN_INLINE { return double{x[k]}; });
  return use([=](std::size_t k) WIDEMARGIN_INLINE { return x[k] - centre[k]; });
}

template <class T>
double row_dot(const CentredRow<T>& row, const double* w) {
  return with_values(row, [&](auto value) WIDEMARGIN_INLINE {
    return sum_in_chains(row.size,
                         [=](std::size_t k) WIDEMARGIN_INLINE { return value(k) * w[k]; });
  });
}

template <class T>
void add_row(const CentredRow<T>& row, double weight, double* __restrict w,
             double* __restrict lost) {
  with_values(row, [&, size = row.size](auto value) WIDEMARGIN_INLINE {
    if (lost) {
      for (std::size_t k = 0; k < size; ++k) add_product_exactly(weight, value(k), w[k], lost[k]);
    } else {
      for (std::size_t k = 0; k < size; ++k) w[k] += weight * value(k);
    }
  });
}

inline void eliminate(const Elimination& job) {
  constexpr std::size_t kDepth = 64;  // rows k at a time, whose part of a tile's columns fits L1
  constexpr std::size_t N = kLanes<double>;
  constexpr std::size_t V = kTileVectors;
  static_assert(kEliminationStep % (V * N) == 0);
  const std::size_t stride = job.stride;
  const auto eliminate_tile = [&](std::size_t first, std::size_t i,
                                  std::size_t c) WIDEMARGIN_INLINE {
    double* const tile = job.matrix + i * stride + c;
    Vector<double> sums[kTileRows * V];
    unrolled<kTileRows * V>([&](std::size_t t) WIDEMARGIN_INLINE {
      sums[t] = load(tile + t / V * stride + t % V * N);
    });
    const std::size_t end = lesser(job.depth, first + kDepth) * stride;
    for (std::size_t row = first * stride; row < end; row += stride) {
      Vector<double> ys[V];
      unrolled<V>([&](std::size_t v)
                      WIDEMARGIN_INLINE { ys[v] = load(job.right + row + c + v * N); });
      unrolled<kTileRows * V>([&](std::size_t t) WIDEMARGIN_INLINE {
        sums[t] = xsimd::fnma(Vector<double>(job.left[row + i + t / V]), ys[t % V], sums[t]);
      });
    }
    unrolled<kTileRows * V>([&](std::size_t t) WIDEMARGIN_INLINE {
      sums[t].store_unaligned(tile + t / V * stride + t % V * N);
    });
  };
  for (std::size_t first = 0; first < job.depth; first += kDepth) {
    for (std::size_t c = job.begin; c < job.end; c += V * N) {
      for (std::size_t i = job.top; i < lesser(job.bottom, c + V * N); i += kTileRows) {
        eliminate_tile(first, i, c);
      }
    }
  }
}

inline void tile_dots(const double* rows, std::size_t stride, const double* x, std::size_t size,
                      double* dots) {
  Vector<double> sums[kTileRows];
  unrolled<kTileRows>([&](std::size_t r) WIDEMARGIN_INLINE { sums[r] = Vector<double>(0); });
  for (std::size_t c = 0; c < size; c += kLanes<double>) {
    unrolled<kTileRows>([&](std::size_t r) WIDEMARGIN_INLINE {
      sums[r] = xsimd::fma(load(rows + r * stride + c), load(x + c), sums[r]);
    });
  }
  unrolled<kTileRows>([&](std::size_t r)
                          WIDEMARGIN_INLINE { dots[r] = xsimd::reduce_add(sums[r]); });
}

inline void rotate(double* __restrict x, double* __restrict y, std::size_t size, double c,
                   double s) {
  for (std::size_t i = 0; i < size; ++i) {
    const double old_x = x[i];
    x[i] = c * old_x + s * y[i];
    y[i] = c * y[i] - s * old_x;
  }
}

}  // namespace widemargin::simd::WIDEMARGIN_VARIANT
