"""Seeded classification data of any shape, for the workloads that need no download."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.preprocessing import normalize

LATENT_FEATURES = 10
CLUSTERS_PER_CLASS = 4


def clusters(
    rng: np.random.Generator, y: NDArray[np.integer], features: int, spread: float
) -> NDArray[np.float64]:
    """Gaussian clusters in a few dimensions, mapped into `features` with a little noise."""
    latent = min(features, LATENT_FEATURES)
    # The centres have their own stream, so the number of rows does not change the problem.
    shape = np.random.default_rng(features)
    centres = shape.standard_normal((y.max() + 1, CLUSTERS_PER_CLASS, latent))
    X = centres[y, rng.integers(CLUSTERS_PER_CLASS, size=len(y))]
    X += spread * rng.standard_normal(X.shape)
    if features > latent:
        X = X @ shape.standard_normal((latent, features)) / np.sqrt(latent)
        X += spread * rng.standard_normal(X.shape)
    return X


def documents(
    rng: np.random.Generator, y: NDArray[np.integer], features: int, density: float
) -> csr_array:
    """Sparse unit rows. Low columns are the most frequent, and each class has its favourites."""
    frequency = 1 / (np.arange(features) + 0.02 * features)
    length = max(1, round(density * features))
    # Longer rows need less difference in taste to be told apart equally well.
    taste = frequency * rng.lognormal(sigma=2 / np.sqrt(length), size=(y.max() + 1, features))
    taste /= taste.sum(axis=1, keepdims=True)
    rows = [np.sort(rng.choice(features, length, replace=False, p=taste[label])) for label in y]
    columns = np.concatenate(rows).astype(np.int32)
    indptr = np.arange(len(y) + 1, dtype=np.int32) * length
    values = rng.uniform(0.5, 1.5, len(columns))
    return normalize(csr_array((values, columns, indptr), shape=(len(y), features)))


def generate(
    rows: int,
    features: int,
    classes: int = 2,
    spread: float = 0.8,
    density: float | None = None,
    imbalance: float = 1,
    copies: int = 1,
    binary: bool = False,
) -> tuple[Any, NDArray[np.integer]]:
    """Rows and labels, in random order.

    `spread` is a cluster's deviation and sets how far the classes overlap. A `density` makes the
    rows sparse, and `binary` makes their values 1. The first class is `imbalance` times as frequent
    as each other, and each distinct row appears about `copies` times.
    """
    rng = np.random.default_rng(0)
    shares = np.r_[imbalance, np.ones(classes - 1)]
    y = rng.choice(classes, rows // copies, p=shares / shares.sum())
    X = documents(rng, y, features, density) if density else clusters(rng, y, features, spread)
    if binary:
        X = (X > 0).astype(np.float64)
    if copies > 1:
        picks = rng.integers(len(y), size=rows)
        return X[picks], y[picks]
    return X, y
