#pragma once

#include <cstddef>

namespace widemargin {

// Σ term(k) for k < count, in four independent chains, which compilers may not form themselves.
template <class Term>
double sum_of(std::size_t count, Term&& term) {
  double partial[4] = {};
  std::size_t k = 0;
  for (; k + 4 <= count; k += 4) {
    for (std::size_t j = 0; j < 4; ++j) partial[j] += term(k + j);
  }
  for (; k < count; ++k) partial[0] += term(k);
  return (partial[0] + partial[2]) + (partial[1] + partial[3]);
}

}  // namespace widemargin
