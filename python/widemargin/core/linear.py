"""A linear model's weight vectors, β = Σ coefficient · support vector, one for each pair."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from widemargin.core.columns import ColumnMap
from widemargin.core.inputs import Floats, Rows
from widemargin.core.pairs import class_blocks, count_pairs
from widemargin.core.sparse import Csr

# Sparse vectors that fill this share of their entries are summed as dense ones.
_DENSE_SHARE = 1 / 16
_ROUNDING = 1e-14


def sums_to_zero(dual_coef: Floats, n_support: NDArray[np.integer]) -> bool:
    """Whether each pair's coefficients do, to within rounding."""
    sums, sizes = np.zeros((2, count_pairs(len(n_support))))
    for run, pairs in class_blocks(n_support):
        sums[pairs] += dual_coef[:, run].sum(axis=1)
        sizes[pairs] += np.abs(dual_coef[:, run]).sum(axis=1)
    return bool((np.abs(sums) <= _ROUNDING * sizes).all())


def _dense_weights(
    vectors: NDArray[np.floating],
    dual_coef: Floats,
    n_support: NDArray[np.integer],
    n_pairs: int,
    zero_sum: bool,
) -> Floats:
    weights = np.zeros((n_pairs, vectors.shape[1]))
    # Coefficients that sum to zero allow any origin, and one among the data cancels nothing.
    origin = vectors[0].astype(np.float64) if zero_sum and len(vectors) else 0.0
    for run, pairs in class_blocks(n_support):
        # Not BLAS, whose last bits depend on its thread count.
        weights[pairs] += np.einsum("ps,sf->pf", dual_coef[:, run], vectors[run] - origin)
    return weights


def _sparse_weights(
    vectors: Csr, dual_coef: Floats, n_support: NDArray[np.integer], n_pairs: int
) -> Csr:
    columns = ColumnMap(vectors)
    compact = columns.compact(vectors)
    assert isinstance(compact, Csr)
    width = compact.shape[1]
    first_halves: dict[int, tuple[Csr, Floats]] = {}
    rows: dict[int, tuple[NDArray[np.intp], NDArray[np.floating]]] = {}
    for run, pairs in class_blocks(n_support):
        block = compact[run]
        for pair, coefficients in zip(pairs, dual_coef[:, run], strict=True):
            halves = [(block, coefficients)]
            if pair in first_halves:
                halves.append(first_halves.pop(pair))
            elif len(n_support) > 1:
                first_halves[pair] = halves[0]
                continue
            total = np.zeros(width)
            for half, weights in halves:
                products = half.data * np.repeat(weights, np.diff(half.indptr))
                total += np.bincount(half.indices, products, width)
            used = np.flatnonzero(total)
            rows[pair] = used, total[used]
    indices, data = zip(*(rows[pair] for pair in range(n_pairs)), strict=True)
    indptr = np.cumsum([0, *map(len, indices)])
    return columns.expand(
        Csr(np.concatenate(data), np.concatenate(indices), indptr, (n_pairs, width))
    )


def linear_weights(
    vectors: Rows, dual_coef: Floats, n_support: NDArray[np.integer], zero_sum: bool
) -> Rows:
    """Sparse if the vectors are."""
    n_pairs = count_pairs(len(n_support))
    if not isinstance(vectors, Csr):
        return _dense_weights(vectors, dual_coef, n_support, n_pairs, zero_sum)
    if len(vectors.data) > _DENSE_SHARE * vectors.shape[0] * vectors.shape[1]:
        return Csr.from_dense(
            _dense_weights(vectors.toarray(), dual_coef, n_support, n_pairs, zero_sum)
        )
    return _sparse_weights(vectors, dual_coef, n_support, n_pairs)
