"""Checks that turn the caller's data into arrays for the extension, without changing it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from widemargin import _native
from widemargin.core.sparse import Csr

Floats = NDArray[np.float64]
Rows = NDArray[np.floating] | Csr

MAX_ROWS = 2**30 - 1
MAX_DENSE_COLUMNS = 2**31 - 1
MAX_CLASSES = 4096


def is_sparse(X: object) -> bool:
    """Whether X is a `Csr` or a SciPy sparse matrix or array."""
    return isinstance(X, Csr) or hasattr(X, "tocsr")


def as_floats(values: ArrayLike, name: str) -> NDArray[np.floating]:
    """A C-ordered array: float32 as it is, anything else as float64."""
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers.")
    dtype = np.float32 if array.dtype == np.float32 else np.float64
    array = np.asarray(array, dtype, order="C")
    return array if array.flags.aligned else array.copy()


def _is_canonical(X: Any) -> bool:
    """Whether the extension can read this CSR matrix as it is. It tells far sooner than SciPy."""
    try:
        if not X.indices.dtype == X.indptr.dtype == np.int32 or X.dtype.kind != "f":
            return False
        _native.check_rows(X)
    except AttributeError, ValueError:
        return False
    return bool(X.nnz == len(X.data) == len(X.indices))


def _as_csr(X: Any, name: str) -> Csr:
    if not isinstance(X, Csr) and not _is_canonical(X := X.tocsr()):
        # A new matrix over the same arrays, since SciPy records what it finds out on the object.
        X = type(X)((X.data, X.indices, X.indptr), shape=X.shape)
        X.check_format(full_check=True)
        if not X.has_canonical_format:
            X = X.astype(as_floats(X.data, name).dtype, copy=True)
            X.sum_duplicates()
    return Csr(as_floats(X.data, name), X.indices, X.indptr, X.shape)


def _check_shape(shape: tuple[int, ...], name: str, sparse: bool) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"Expected a 2D array for {name}, got {len(shape)}D. Reshape your data with "
            "reshape(-1, 1) if it has a single feature, or reshape(1, -1) if it is a single row."
        )
    for size, what in zip(shape, ("sample(s)", "feature(s)"), strict=True):
        if size == 0:
            raise ValueError(
                f"Found array with 0 {what} (shape={shape}) while a minimum of 1 is required."
            )
    if shape[0] > MAX_ROWS:
        raise ValueError(f"{name} has {shape[0]:,} rows; the limit is {MAX_ROWS:,}.")
    if not sparse and shape[1] > MAX_DENSE_COLUMNS:
        raise ValueError(
            f"{name} has {shape[1]:,} dense columns; the limit is {MAX_DENSE_COLUMNS:,}."
        )


def require_finite(values: NDArray[np.floating], name: str, threads: int = 1) -> None:
    table = values if values.ndim == 2 else values.reshape(1, -1)
    if values.size and not _native.all_finite(table, threads):
        problem = "NaN" if np.isnan(values).any() else "infinity"
        raise ValueError(f"Input {name} contains {problem}.") from None


def as_rows(X: Any, threads: int = 1, name: str = "X", *, check_finite: bool = True) -> Rows:
    """Feature rows, dense or sparse; copied only if their type or order needs it."""
    sparse = is_sparse(X)
    if not sparse:
        X = np.asarray(X)
    _check_shape(X.shape, name, sparse)
    rows = _as_csr(X, name) if sparse else as_floats(X, name)
    if check_finite:
        require_finite(rows.data if isinstance(rows, Csr) else rows, name, threads)
    return rows


def count_rows(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def take_rows(X: Any, rows: NDArray[np.integer]) -> Any:
    """Some rows of any container, as the same kind of container."""
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if hasattr(X, "tocsr"):
        return X.tocsr()[rows]
    return X[rows] if hasattr(X, "shape") else [X[row] for row in rows]


def map_blocks(function: Callable[[Any], NDArray[Any]], X: Any, step: int) -> NDArray[Any]:
    """`function(X)`, taken `step` rows at a time so that its temporaries stay small."""
    n_rows, step = count_rows(X), max(1, step)
    if n_rows <= step:
        return function(X)
    X = X.tocsr() if hasattr(X, "tocsr") else X
    blocks = (np.arange(start, min(n_rows, start + step)) for start in range(0, n_rows, step))
    return np.concatenate([function(take_rows(X, rows)) for rows in blocks])


def require_one_per_row(values: NDArray[Any], n_rows: int, name: str) -> None:
    if values.shape != (n_rows,):
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: X has {n_rows}, so {name} should "
            f"have shape ({n_rows},), not {values.shape}."
        )


def as_targets(y: ArrayLike, n_rows: int, name: str = "y") -> Floats:
    values = as_floats(y, name).astype(np.float64, copy=False)
    require_one_per_row(values, n_rows, name)
    require_finite(values, name)
    return values


def as_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    if np.ndim(sample_weight) == 0:
        sample_weight = np.full(n_rows, sample_weight)
    weights = as_targets(sample_weight, n_rows, "sample_weight")
    if weights.min() < 0:
        raise ValueError(
            f"Negative values in sample_weight: row {weights.argmin()} has {weights.min():g}. "
            "Give a row weight zero to leave it out."
        )
    if not weights.any():
        raise ValueError("Invalid input - all samples have zero or negative weights.")
    return weights


def encode_labels(y: ArrayLike, n_rows: int) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The sorted classes, and each row's number among them."""
    labels = np.asarray(y)
    require_one_per_row(labels, n_rows, "y")
    if labels.dtype.kind == "f":
        require_finite(as_floats(labels, "y"), "y")
    classes = np.unique(labels)
    if len(classes) < 2:
        raise ValueError("The number of classes has to be greater than one; got 1 class.")
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes):,} distinct labels; the limit is {MAX_CLASSES:,} classes. "
            "If they are measurements, use regression (SVR)."
        )
    return classes, np.searchsorted(classes, labels)
