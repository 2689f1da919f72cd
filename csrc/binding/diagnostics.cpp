// The layers under the solver, exposed for the tests and the benchmark runner.
#include <pybind11/stl.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "binding/arrays.hpp"
#include "binding/held_kernel.hpp"
#include "kernel/cached_gram.hpp"
#include "kernel/lru.hpp"
#include "solver/cholesky.hpp"

namespace widemargin::binding {
namespace {

using namespace pybind11::literals;

// Calls use(gram) in float32 or float64, once the indices are known to be in range.
template <class Use>
auto with_gram(const HeldKernel& held, bool float32, Indices rows, Indices columns, Use&& use) {
  require(!columns.empty() && are_below(rows, held.kernel->rows()) &&
              are_below(columns, held.kernel->rows()),
          "row numbers are out of range");
  // A linear kernel's float32 values reach no score, and have no bounds of their own.
  Gram<float>* const fast = float32 && !held.kernel->linear() ? held.kernel->fast() : nullptr;
  return fast ? use(*fast) : use(held.kernel->exact());
}

py::tuple kernel_block(const HeldKernel& held, const Array<Index>& rows,
                       const Array<Index>& columns, bool float32) {
  return with_gram(held, float32, span_of(rows), span_of(columns), [&]<class T>(Gram<T>& gram) {
    Array<T> values({rows.size(), columns.size()});
    Array<double> bounds({rows.size(), columns.size()});
    std::vector<T*> starts;
    for (py::ssize_t r = 0; r < rows.size(); ++r) {
      starts.push_back(values.mutable_data(r));
      for (py::ssize_t c = 0; c < columns.size(); ++c) {
        bounds.mutable_at(r, c) =
            gram.traits().error[rows.data()[r]] * gram.traits().size[columns.data()[c]];
      }
    }
    Workers workers(1);
    gram.block(span_of(rows), span_of(columns), starts.data(), workers);
    return py::tuple(py::make_tuple(values, bounds));
  });
}

Array<double> kernel_sums(const HeldKernel& held, const Array<Index>& sources,
                          const Array<double>& weights, const Array<Index>& targets, bool float32,
                          int threads) {
  require(sources.size() == weights.size(), "each source needs a weight");
  std::vector<double> sums(targets.size());
  with_gram(held, float32, span_of(sources), span_of(targets), [&](auto& gram) {
    without_gil(held.usable_threads(threads), [&](Workers& workers) {
      gram.add_sums(span_of(sources), span_of(weights), span_of(targets), sums.data(), workers);
    });
  });
  return to_array(std::move(sums));
}

// One turn of a solver: a forecast, then a sum.
using Turn = std::tuple<double, std::vector<Index>, std::vector<double>, std::vector<Index>>;

// Each turn's sums in float64, all through one cache. The sources of a turn are distinct.
std::vector<std::vector<double>> replay_cache(const HeldKernel& held, std::size_t bytes,
                                              const std::vector<Turn>& turns) {
  Buffer<std::byte> storage;
  CachedGram<double> gram(held.kernel->exact(), held.kernel->rows(), storage, bytes);
  Workers workers(1);
  std::vector<std::vector<double>> sums;
  for (const auto& [forecast, sources, weights, targets] : turns) {
    require(sources.size() == weights.size() && are_below(sources, held.kernel->rows()) &&
                are_below(targets, held.kernel->rows()),
            "the turn does not fit the kernel");
    gram.expect_new_sources(forecast, workers);
    gram.add_sums(sources, weights, targets, sums.emplace_back(targets.size()).data(), workers);
  }
  return sums;
}

// For each key in turn: whether it was found, and its slot.
std::vector<std::pair<bool, std::size_t>> replay_lru(std::size_t capacity,
                                                     const std::vector<Index>& keys) {
  require(capacity > 0, "the capacity must be positive");
  Lru lru(capacity);
  std::vector<std::pair<bool, std::size_t>> trace;
  for (const Index key : keys) {
    const auto found = lru.find(key);
    trace.emplace_back(found.has_value(), found ? *found : lru.insert(key));
  }
  return trace;
}

// Solves the system that is left once some variables have been removed from the factor.
Array<double> cholesky_solve(const Array<double>& matrix, const Array<double>& side,
                             const Array<Index>& removed, int threads) {
  const std::size_t size = side.size();
  require(std::cmp_equal(matrix.size(), size * size) && are_below(span_of(removed), size),
          "the system's parts do not match");
  Cholesky factor(size, 1);
  for (std::size_t i = 0; i < size; ++i) {
    std::copy_n(matrix.data() + i * size + i, size - i, factor.row(i) + i);
    factor.side(i, 0) = side.data()[i];
  }
  without_gil(threads, [&](Workers& workers) { factor.decompose(0, workers); });
  for (const Index gone : span_of(removed)) factor.remove(gone);
  return to_array(factor.solve(0));
}

}  // namespace

void bind_diagnostics(py::module_& module) {
  module.def("kernel_block", kernel_block, "kernel"_a, "rows"_a, "columns"_a, "float32"_a);
  module.def("kernel_sums", kernel_sums, "kernel"_a, "sources"_a, "weights"_a, "targets"_a,
             "float32"_a, "threads"_a);
  module.def("cholesky_solve", cholesky_solve, "matrix"_a, "side"_a, "removed"_a, "threads"_a);
  module.def("seconds_gained", Workers::seconds_gained);
  module.def("replay_cache", replay_cache, "kernel"_a, "bytes"_a, "turns"_a);
  module.def("replay_lru", replay_lru, "capacity"_a, "keys"_a);
}

}  // namespace widemargin::binding
