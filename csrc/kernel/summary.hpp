// Whole-matrix checks and statistics, without the temporary copies that NumPy would make.
#pragma once

#include <span>

#include "base/matrix.hpp"
#include "base/workers.hpp"

namespace widemargin {

bool all_finite(const Matrix& data, Workers& workers);

// Whether every value is 0 or 1.
bool all_binary(const Matrix& data, Workers& workers);

// The variance of all entries, zeros included, with row i counted weights[i] times.
double weighted_variance(const Matrix& data, std::span<const double> weights, Workers& workers);

// max |K(i, j) − K(j, i)| / max |K(i, j)| of a dense square matrix; NaN if a value is not finite.
double asymmetry(const Matrix& table, Workers& workers);

}  // namespace widemargin
