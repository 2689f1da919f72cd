"""Min-max scaling, with the arithmetic and conventions of LIBSVM's svm-scale."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import overload

import numpy as np
from numpy.typing import NDArray

from widemargin.core.sparse import Csr


@dataclass(frozen=True, eq=False)
class Scaling:
    """Maps column `columns[k]` linearly from [minima[k], maxima[k]] onto [lower, upper].

    `columns` increases and lists only the columns that varied. Every other column becomes zero.
    Values outside the fitted range are not clipped.
    """

    columns: NDArray[np.int64]
    minima: NDArray[np.float64]
    maxima: NDArray[np.float64]
    lower: float
    upper: float

    def __post_init__(self) -> None:
        check_limits(self.lower, self.upper)

    @classmethod
    def fit(cls, X: Csr | NDArray[np.floating], lower: float = -1, upper: float = 1) -> Scaling:
        """Find each column's range. The entries that a sparse matrix omits count as zeros."""
        if isinstance(X, Csr):
            columns, minima, maxima = _sparse_ranges(X)
        else:
            columns = np.arange(X.shape[1], dtype=np.int64)
            minima, maxima = (X.min(0), X.max(0)) if len(X) else np.zeros((2, X.shape[1]))
        if not (np.isfinite(minima).all() and np.isfinite(maxima).all()):
            raise ValueError("cannot scale data that contain NaN or infinity")
        varies = minima < maxima
        minima, maxima = minima[varies].astype(np.float64), maxima[varies].astype(np.float64)
        return cls(columns[varies], minima, maxima, float(lower), float(upper))

    @overload
    def apply(self, X: Csr) -> Csr: ...
    @overload
    def apply(self, X: NDArray[np.floating]) -> NDArray[np.float64]: ...
    def apply(self, X: Csr | NDArray[np.floating]) -> Csr | NDArray[np.float64]:
        """A scaled float64 copy, widened with zeros first if X lacks the last fitted columns."""
        width = max(X.shape[1], int(self.columns[-1]) + 1 if len(self.columns) else 0)
        if isinstance(X, Csr):
            return self._apply_sparse(X, width)
        scaled = np.zeros((len(X), width))
        scaled[:, : X.shape[1]] = X
        fitted = self._rescale(scaled[:, self.columns], slice(None))
        scaled.fill(0)
        scaled[:, self.columns] = fitted
        return scaled

    @cached_property
    def scaled_zeros(self) -> NDArray[np.float64]:
        """What zero becomes in each of `columns`."""
        return self._rescale(np.zeros(len(self.columns)), slice(None))

    @cached_property
    def filled(self) -> NDArray[np.intp]:
        """The positions in `columns` where zero does not stay zero, so that sparsity is lost."""
        return np.flatnonzero(self.scaled_zeros)

    def _apply_sparse(self, X: Csr, width: int) -> Csr:
        n_rows = X.shape[0]
        slots = np.searchsorted(self.columns, X.indices)
        fitted = slots < len(self.columns)
        candidates = slots[fitted]
        fitted[fitted] = self.columns[candidates] == X.indices[fitted]
        rows, slots = X.entry_rows()[fitted], slots[fitted]
        values = self._rescale(X.data[fitted].astype(np.float64), slots)

        # Filled columns form a dense table; the other entries are inserted between its cells.
        table = np.tile(self.scaled_zeros[self.filled], n_rows)
        cells = rows * len(self.filled) + np.searchsorted(self.filled, slots)
        in_table = self.scaled_zeros[slots] != 0
        table[cells[in_table]] = values[in_table]
        rest = ~in_table
        data = np.insert(table, cells[rest], values[rest])
        indices = np.tile(self.columns[self.filled], n_rows)
        indices = np.insert(indices, cells[rest], self.columns.take(slots[rest]))
        bounds = np.arange(n_rows + 1)
        indptr = bounds * len(self.filled) + np.searchsorted(rows[rest], bounds)

        nonzero = np.flatnonzero(data)
        indptr = np.searchsorted(nonzero, indptr)
        return Csr(data[nonzero], indices[nonzero], indptr, (n_rows, width))

    def _rescale(
        self, values: NDArray[np.float64], slots: NDArray[np.intp] | slice
    ) -> NDArray[np.float64]:
        return _rescale(values, self.minima[slots], self.maxima[slots], self.lower, self.upper)


@dataclass(frozen=True)
class TargetScaling:
    """Maps a regression target linearly from [minimum, maximum] onto [lower, upper]."""

    minimum: float
    maximum: float
    lower: float
    upper: float

    def __post_init__(self) -> None:
        check_limits(self.lower, self.upper)

    @classmethod
    def fit(cls, y: NDArray[np.floating], lower: float, upper: float) -> TargetScaling:
        return cls(float(y.min()), float(y.max()), float(lower), float(upper))

    def apply(self, y: NDArray[np.floating]) -> NDArray[np.float64]:
        if self.minimum == self.maximum and (y != self.minimum).any():
            raise ValueError(f"cannot scale the target: its range is the one value {self.minimum}")
        return _rescale(y.astype(np.float64), self.minimum, self.maximum, self.lower, self.upper)


def check_limits(lower: float, upper: float) -> None:
    if not (math.isfinite(lower) and math.isfinite(upper) and lower < upper):
        raise ValueError(
            f"scaling limits must be finite with lower below upper, got {lower:g} and {upper:g}"
        )


def _rescale(
    values: NDArray[np.float64],
    minima: NDArray[np.float64] | float,
    maxima: NDArray[np.float64] | float,
    lower: float,
    upper: float,
) -> NDArray[np.float64]:
    # The operations come in svm-scale's order, so that the results have the same bits.
    with np.errstate(all="ignore"):
        spans = maxima - minima
        scaled = lower + (upper - lower) * (values - minima) / spans
    scaled[values == maxima] = upper
    scaled[values == minima] = lower
    if not (np.isfinite(scaled).all() and np.isfinite(spans).all()):
        raise ValueError("cannot scale: a value is not finite, or is so large that it overflows")
    return scaled


def _sparse_ranges(X: Csr) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.float64]]:
    """Columns, with the minimum and maximum of each, in memory proportional to X's entries."""
    if X.shape[1] <= len(X.indices):
        columns, slots = np.arange(X.shape[1]), X.indices
    else:
        columns, slots = np.unique(X.indices, return_inverse=True)
    has_no_gaps = np.bincount(slots, minlength=len(columns)) == X.shape[0]
    minima = np.where(has_no_gaps, np.inf, 0.0)
    maxima = np.where(has_no_gaps, -np.inf, 0.0)
    with np.errstate(invalid="ignore"):  # the caller reports NaN
        np.minimum.at(minima, slots, X.data)
        np.maximum.at(maxima, slots, X.data)
    return columns.astype(np.int64), minima, maxima
