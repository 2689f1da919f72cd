"""A workload's rows: from a folder, a LIBSVM file, scikit-learn's bundled sets or a generator."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse
from sklearn import datasets
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler

from widemargin.bench.generate import generate
from widemargin.bench.workloads import Workload
from widemargin.io import load_data

BUNDLED = ("iris", "wine", "breast_cancer", "diabetes", "digits", "digits_shifted")
GENERATED_TEST_ROWS = 2000
# Beyond this many columns the empty ones are dropped: the peers would spend memory on each.
WIDEST = 2**22
# Every library is faster on a dense array than on a sparse matrix this full.
DENSE_FROM = 0.25


@dataclass(frozen=True)
class Dataset:
    """Training and test rows, as NumPy arrays or SciPy CSR arrays."""

    X_train: Any
    y_train: NDArray[Any]
    X_test: Any
    y_test: NDArray[Any]
    weights: NDArray[np.float64] | None = None

    def map(self, change: Any) -> Dataset:
        """Apply `change` to both matrices."""
        return replace(self, X_train=change(self.X_train), X_test=change(self.X_test))

    @property
    def train_bytes(self) -> int:
        X = self.X_train
        return X.data.nbytes + X.indices.nbytes + X.indptr.nbytes if issparse(X) else X.nbytes


def require_files(workload: Workload, folder: Path | None) -> list[Path]:
    """The files that the workload reads, all of which exist."""
    if not isinstance(workload.data, str) or workload.data in BUNDLED:
        return []
    if folder is None and not Path(workload.data).is_absolute():
        raise ValueError(f"{workload.name} needs --data, a folder that holds {workload.data}")
    paths = [Path(folder or "", name) for name in (workload.data, workload.test) if name]
    for path in paths:
        if not path.is_file():
            raise FileNotFoundError(f"{workload.name} needs {path}, which is not a file")
    return paths


def hold_out(X: Any, y: NDArray[Any]) -> Dataset:
    """Keep a random fifth of the rows for testing."""
    if len(y) < 5:
        raise ValueError(f"{len(y)} rows are too few to hold some out; give --test")
    test, train = np.split(np.random.default_rng(0).permutation(len(y)), [len(y) // 5])
    return Dataset(X[train], y[train], X[test], y[test])


def read_bundled(name: str) -> Dataset:
    if name != "digits_shifted":
        return hold_out(*getattr(datasets, f"load_{name}")(return_X_y=True))
    # Each training image also appears moved by one pixel in each of the eight directions.
    data = read_bundled("digits")
    framed = np.pad(data.X_train.reshape(-1, 8, 8), ((0, 0), (1, 1), (1, 1)))
    moved = [framed[:, i : i + 8, j : j + 8].reshape(-1, 64) for i, j in np.ndindex(3, 3)]
    return replace(data, X_train=np.vstack(moved), y_train=np.tile(data.y_train, len(moved)))


def read_npz(path: Path) -> Dataset:
    def matrix(name: str) -> Any:
        if name in arrays:
            return arrays[name]
        parts = tuple(arrays[f"{name}_{part}"] for part in ("data", "indices", "indptr"))
        return csr_array(parts, shape=tuple(arrays[f"{name}_shape"]))

    with np.load(path) as arrays:
        try:
            return Dataset(matrix("X_train"), arrays["y_train"], matrix("X_test"), arrays["y_test"])
        except KeyError as error:
            raise ValueError(f"{path}: {error.args[0]}") from None


def read_libsvm(paths: list[Path]) -> Dataset:
    loaded = [load_data(path) for path in paths]
    # Files that count from 1 leave column 0 empty, which would change the default γ.
    first = int(all(X.indices.all() for X, _ in loaded))
    features = max(X.shape[1] for X, _ in loaded) - first
    if features < 1:
        raise ValueError(f"{paths[0]} has no features")
    columns = [X.indices - first for X, _ in loaded]
    if features > max(WIDEST, sum(map(len, columns))):
        used = np.unique(np.concatenate(columns))
        columns, features = [np.searchsorted(used, indices) for indices in columns], len(used)
    parts = []
    for (X, y), indices in zip(loaded, columns, strict=True):
        # LIBSVM, inside scikit-learn, takes 32-bit indices only.
        arrays = X.data, indices.astype(np.int32), X.indptr.astype(np.int32)
        parts += [csr_array(arrays, shape=(len(y), features)), y]
    data = Dataset(*parts) if len(paths) == 2 else hold_out(*parts)
    full = data.X_train.nnz >= DENSE_FROM * len(data.y_train) * features
    return data.map(csr_array.toarray) if full else data


def read(workload: Workload, folder: Path | None) -> Dataset:
    if isinstance(workload.data, dict):
        rows = workload.data["rows"]
        X, y = generate(**workload.data | {"rows": rows + GENERATED_TEST_ROWS})
        return Dataset(X[:rows], y[:rows], X[rows:], y[rows:])
    if workload.data in BUNDLED:
        return read_bundled(workload.data)
    paths = require_files(workload, folder)
    return read_npz(paths[0]) if paths[0].suffix == ".npz" else read_libsvm(paths)


def resolve_gamma(gamma: float | str, X: Any) -> float:
    """The number that scikit-learn's "scale" or "auto" stands for."""
    if gamma == "scale":
        variance = (X * X).mean() - X.mean() ** 2 if issparse(X) else X.var()
        return float(1 / (X.shape[1] * variance)) if variance > 0 else 1.0
    return 1 / X.shape[1] if gamma == "auto" else float(gamma)


def prepare(workload: Workload, folder: Path | None) -> tuple[Workload, Dataset]:
    """The workload with γ as a number, so that all solve one problem, and its float64 rows."""
    data = read(workload, folder)
    if workload.rows:
        first = slice(workload.rows)
        data = replace(data, X_train=data.X_train[first], y_train=data.y_train[first])
    data = data.map(lambda X: X.astype(np.float64, copy=False))
    if workload.dense:
        data = data.map(csr_array.toarray)
    if workload.standardize:
        data = data.map(StandardScaler().fit(data.X_train).transform)
    if workload.weighted:
        data = replace(data, weights=np.random.default_rng(0).uniform(0.2, 3, len(data.y_train)))
    if workload.estimator.endswith("SVC") and (data.y_train % 1).any():
        raise ValueError("the labels are not whole numbers; for regression use --estimator SVR")
    X = data.X_train
    gamma = resolve_gamma(workload.params.get("gamma", "scale"), X)
    if workload.kernel == "precomputed":
        data = data.map(lambda rows: rbf_kernel(rows, X, gamma))
    return replace(workload, params=workload.params | {"gamma": gamma}), data
