#pragma once

#include <vector>

#include "base/matrix.hpp"
#include "base/workers.hpp"

namespace widemargin {

inline constexpr Index kUnique = -1;

// For each row that has an identical twin, the first of them; kUnique for the others.
std::vector<Index> find_twins(const Matrix& data, Workers& workers);

}  // namespace widemargin
