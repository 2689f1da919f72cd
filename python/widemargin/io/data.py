"""LIBSVM (svmlight) data files."""

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from widemargin.core.sparse import Csr
from widemargin.io.rows import BLOCK_NUMBERS, MAX_INDEX, read_rows, write_rows
from widemargin.io.streams import File, file_name, open_input, open_output


def load_data(
    file: File, *, n_features: int | None = None, first_index: int = 0
) -> tuple[Csr, NDArray[np.float64]]:
    """Read a LIBSVM data file.

    Parameters
    ----------
    file : path, "-" or binary file
        "-" is standard input. A path that ends in .gz, .bz2 or .xz is decompressed.
    n_features : int, optional
        The number of columns; an index beyond them is an error. By default, just enough for the
        highest index. For a test file, pass the training matrix's.
    first_index : {0, 1}
        The index that goes to column 0. It is never guessed, so columns cannot shift between
        files: by default index i is column i, and a file that counts from 1 has column 0 empty.

    Returns
    -------
    X : Csr of float64
        `X.toarray()` and `X.to_scipy()` convert it.
    y : ndarray of float64

    Raises
    ------
    FormatError
        With the file, line and cause.
    """
    check_first_index(first_index)
    if n_features is not None and operator.index(n_features) < 0:
        raise ValueError(f"n_features cannot be negative, got {n_features}")
    with open_input(file) as stream:
        X, labels = read_rows(
            stream, file_name(file), first_index=first_index, n_columns=n_features
        )
    return X, labels[:, 0]


def save_data(file: File, X: Any, y: ArrayLike, *, first_index: int = 0) -> None:
    """Write a LIBSVM data file, each number as the shortest text that reads back the same.

    Parameters
    ----------
    file : path, "-" or binary file
        "-" is standard output. A path is written atomically, and compressed if it ends in .gz,
        .bz2 or .xz.
    X : array-like, Csr or SciPy sparse matrix of shape (n_samples, n_features)
        The non-zeros of a dense matrix are written, or the stored entries of a sparse one.
    y : array-like of shape (n_samples,)
        Numeric labels or targets.
    first_index : {0, 1}
        The index of column 0. The default is the inverse of `load_data`'s.
    """
    check_first_index(first_index)
    if not isinstance(X, Csr) and not hasattr(X, "tocsr"):
        X = np.asarray(X)
    if len(X.shape) != 2:
        raise ValueError(f"X must have two dimensions, got shape {X.shape}")
    if X.shape[1] - 1 + first_index > MAX_INDEX:
        raise ValueError(f"X has {X.shape[1]} columns, but the highest index is {MAX_INDEX}")
    labels = _finite_floats(np.asarray(y), "y")
    if labels.shape != X.shape[:1]:
        raise ValueError(f"y must have shape {X.shape[:1]} to match X, got {labels.shape}")
    with open_output(file) as stream:
        for rows, block in _sparse_blocks(X):
            write_rows(stream, block, labels[rows, np.newaxis], first_index=first_index)


def check_first_index(first_index: int) -> None:
    if first_index not in (0, 1):
        raise ValueError(f"first_index must be 0 or 1, got {first_index!r}")


def _sparse_blocks(X: Any) -> Iterator[tuple[slice, Csr]]:
    """X's rows, checked; a dense matrix is converted a few rows at a time."""
    if isinstance(X, np.ndarray):
        step = 1 + BLOCK_NUMBERS // (1 + X.shape[1])
        for start in range(0, len(X), step):
            rows = slice(start, start + step)
            yield rows, Csr.from_dense(_finite_floats(X[rows], "X"))
        return
    if not isinstance(X, Csr):
        X = X.tocsr()
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    yield slice(None), Csr(_finite_floats(X.data, "X"), X.indices, X.indptr, X.shape)


def _finite_floats(values: NDArray[Any], name: str) -> NDArray[np.float64]:
    if values.dtype.kind not in "biufO":
        raise ValueError(f"a data file holds only real numbers, but {name} is {values.dtype}")
    try:
        floats = values.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"a data file holds only real numbers; in {name}: {error}") from None
    if not np.isfinite(floats).all():
        raise ValueError(f"{name} contains NaN or infinity")
    return floats
