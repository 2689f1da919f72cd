#pragma once

#include <span>

#include "kernel/gram.hpp"

namespace widemargin {

// sums[t] += Σ weights[s] · K(rows[s], rows[t]), computing each value once for both its rows. The
// values pass through memory, which pays only if they are costly.
void add_mutual_sums(Gram<double>& gram, Indices rows, std::span<const double> weights,
                     double* sums, Workers& workers);

}  // namespace widemargin
