"""Choosing the kernel, and presenting a training set's kernel matrix to the solver."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widemargin import _native
from widemargin.core.columns import ColumnMap
from widemargin.core.inputs import (
    Floats,
    Rows,
    as_floats,
    as_rows,
    count_rows,
    is_sparse,
    require_finite,
    take_rows,
)
from widemargin.core.parameters import KernelFunction, Parameters

# Relative to the largest value. Matrices computed in float32 are this far from symmetric at worst.
_ASYMMETRY = 1e-4
_DIAGONAL_BLOCK = 128


@dataclass(frozen=True)
class Kernel:
    """A kernel with its numbers settled. The name is "callable" when there is a function."""

    name: str = "rbf"
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0
    function: KernelFunction | None = None

    @property
    def is_built_in(self) -> bool:
        return self.name not in ("precomputed", "callable")

    def to_native(self) -> _native.Kernel:
        kind = _native.KernelType.__members__[self.name]
        return _native.Kernel(kind, self.gamma, self.degree, self.coef0)

    def call(self, A: Any, B: Any) -> NDArray[np.floating]:
        """The caller's function on two containers of rows, with its answer checked."""
        assert self.function is not None
        result = self.function(A, B)
        values = as_floats(result.toarray() if is_sparse(result) else result, "the kernel's result")
        expected = (count_rows(A), count_rows(B))
        if values.shape != expected:
            raise ValueError(
                f"The kernel function returned shape {values.shape} for {expected[0]} and "
                f"{expected[1]} rows; it must return {expected}. "
                "It may be given any subsets of rows."
            )
        require_finite(values, "from the kernel function")
        return values


def as_kernel_input(X: Any, kernel: str | KernelFunction, threads: int, *, training: bool) -> Any:
    """Check X as this kernel needs it. A callable gets the caller's own container."""
    if callable(kernel) or kernel == "callable":
        if count_rows(X) == 0:
            raise ValueError("X has 0 samples, while a minimum of 1 is required.")
        return X
    if kernel != "precomputed":
        return as_rows(X, threads)
    if is_sparse(X):
        raise TypeError("Sparse precomputed kernels are not supported; pass X.toarray().")
    # The symmetry check, which reads every value anyway, finds those that are not finite.
    table = as_rows(X, threads, check_finite=not training)
    if training and table.shape[0] != table.shape[1]:
        raise ValueError(
            "Precomputed matrix must be a square matrix. "
            f"Input is a {table.shape[0]}x{table.shape[1]} matrix."
        )
    return table


def scale_gamma(n_features: int, variance: float) -> float:
    """γ = "scale", from the variance of all the entries of X."""
    gamma = 1.0 if variance == 0 else 1 / (n_features * variance)
    if not 0 < gamma < math.inf:
        raise ValueError(
            "gamma='scale' overflows: the variance of X is too large or too small for float64. "
            "Scale the features, for example with StandardScaler."
        )
    return gamma


def entry_variance(rows: Rows, weights: Floats, threads: int) -> float:
    """The variance of all entries, with each row counted as often as its weight says."""
    if rows.shape[1] >= 2**31:
        # So nearly all entries are zero that the mean's square is small, and nothing cancels.
        assert not isinstance(rows, np.ndarray)
        shares = weights[rows.entry_rows()] / (weights.sum() * rows.shape[1])
        return float(shares @ np.square(rows.data, dtype=np.float64) - (shares @ rows.data) ** 2)
    return _native.weighted_variance(rows, weights, threads)


def choose_kernel(parameters: Parameters, X: Any, weights: Floats, threads: int) -> Kernel:
    kernel, gamma = parameters.kernel, parameters.gamma
    if callable(kernel):
        return Kernel("callable", 0.0, function=kernel)
    if kernel == "precomputed":
        return Kernel(kernel, 0.0)
    if gamma == "auto":
        gamma = 1 / X.shape[1]
    elif gamma == "scale":
        gamma = scale_gamma(X.shape[1], entry_variance(X, weights, threads))
    return Kernel(kernel, float(gamma), int(parameters.degree), float(parameters.coef0))


def _require_symmetric(table: NDArray[np.floating], threads: int) -> None:
    asymmetry = _native.asymmetry(table, threads)
    if math.isnan(asymmetry):
        require_finite(table, "X", threads)
    if not asymmetry <= _ASYMMETRY:
        raise ValueError(
            "The training kernel must be symmetric, but K[i, j] and K[j, i] differ by up to "
            f"{asymmetry:.2g} of its largest value. If that is intended, use (K + K.T) / 2."
        )


def _blockwise_kernel(X: Any, kernel: Kernel, cache_bytes: int) -> _native.TrainingKernel:
    def block(rows: NDArray[np.integer], columns: NDArray[np.integer]) -> NDArray[np.floating]:
        values = kernel.call(take_rows(X, rows), take_rows(X, columns))
        if np.array_equal(rows, columns):
            _require_symmetric(values, 1)
        return values

    n_rows = count_rows(X)
    parts = np.array_split(np.arange(n_rows), math.ceil(n_rows / _DIAGONAL_BLOCK))
    diagonal = np.concatenate([block(part, part).diagonal().copy() for part in parts])
    return _native.TrainingKernel.of_callback(block, diagonal, cache_bytes)


def training_kernel(
    X: Any, kernel: Kernel, parameters: Parameters, threads: int
) -> _native.TrainingKernel:
    """The kernel matrix of checked training input."""
    if kernel.is_built_in:
        zero_sum = parameters.kind != "one_class"
        rows = ColumnMap(X).compact(X)
        return _native.TrainingKernel.of_rows(rows, kernel.to_native(), zero_sum, threads)
    if kernel.name == "callable":
        if 8 * count_rows(X) ** 2 > parameters.cache_bytes:
            return _blockwise_kernel(X, kernel, parameters.cache_bytes)
        X = kernel.call(X, X)
    _require_symmetric(X, threads)
    return _native.TrainingKernel.of_table(X)
