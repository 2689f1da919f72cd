"""A linear model's weight vectors, β = Σ coefficient · support vector, one for each pair."""

import numpy as np
from numpy.typing import NDArray

from widemargin import _native
from widemargin.core.columns import ColumnMap
from widemargin.core.inputs import Floats, Rows
from widemargin.core.pairs import class_blocks, count_pairs
from widemargin.core.sparse import Csr

# Sparse vectors that fill this share of their entries are summed as dense ones, about an origin.
_DENSE_SHARE = 1 / 16
_ROUNDING = 1e-14


def sums_to_zero(dual_coef: Floats, n_support: NDArray[np.integer]) -> bool:
    """Whether each pair's coefficients do, to within rounding."""
    sums, sizes = np.zeros((2, count_pairs(len(n_support))))
    for run, pairs in class_blocks(n_support):
        sums[pairs] += dual_coef[:, run].sum(axis=1)
        sizes[pairs] += np.abs(dual_coef[:, run]).sum(axis=1)
    return bool((np.abs(sums) <= _ROUNDING * sizes).all())


def linear_weights(
    vectors: Rows, dual_coef: Floats, n_support: NDArray[np.integer], zero_sum: bool
) -> Rows:
    """Sparse if the vectors are."""
    columns = ColumnMap(vectors)
    rows = columns.compact(vectors)
    if isinstance(rows, Csr) and len(rows.data) > _DENSE_SHARE * rows.shape[0] * rows.shape[1]:
        rows = rows.toarray()
    # Coefficients that sum to zero allow any origin, and one among the data cancels nothing.
    origin = rows[:1].ravel() if zero_sum and not isinstance(rows, Csr) else np.empty(0)
    parts = _native.linear_weights(rows, origin, len(n_support), n_support, dual_coef)
    weights = Csr(*parts, (count_pairs(len(n_support)), rows.shape[1]))
    return columns.expand(weights) if isinstance(vectors, Csr) else weights.toarray()
