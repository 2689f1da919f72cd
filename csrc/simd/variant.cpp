// Compiled once for each instruction set, which CMake describes with the WIDEMARGIN_ macros.
#include "simd/array_loops.hpp"
#include "simd/gram_loops.hpp"
#include "simd/logistic_loop.hpp"
#include "simd/loops.hpp"
#include "simd/solver_loops.hpp"

namespace widemargin::simd::WIDEMARGIN_VARIANT {

template <class T>
constexpr TypedLoops<T> kTypedLoops{.vector_lanes = kLanes<T>,
                                    .dense_tile_lanes = kTileVectors * kLanes<T>,
                                    .sparse_tile_lanes = kSparseTileVectors * kLanes<T>,
                                    .kernel_values = kernel_values<T>,
                                    .kernel_sums = kernel_sums<T>,
                                    .transpose = transpose<T>,
                                    .pack = pack<T>,
                                    .combine_rows = combine_rows<T>,
                                    .squared_norm = squared_norm<T>,
                                    .row_dot = row_dot<T>,
                                    .add_row = add_row<T>,
                                    .smo = smo<T>};

extern constinit const Loops kLoops{.name = WIDEMARGIN_VARIANT_NAME,
                                    .float32 = kTypedLoops<float>,
                                    .float64 = kTypedLoops<double>,
                                    .scan_buckets = scan_buckets,
                                    .list_violators = list_violators,
                                    .eliminate = eliminate,
                                    .tile_dots = tile_dots,
                                    .rotate = rotate,
                                    .logistic_sums = logistic_sums};

}  // namespace widemargin::simd::WIDEMARGIN_VARIANT
