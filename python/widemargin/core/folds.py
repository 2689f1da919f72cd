"""The seeded splitter behind Platt scaling and cross-validation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def assign_folds(
    n_rows: int, n_folds: int, seed: int | None = 0, labels: NDArray[Any] | None = None
) -> NDArray[np.int32]:
    """Each row's fold number, at random; the folds' sizes differ by at most one.

    Given `labels`, so do the numbers of rows that they get from each class.
    """
    if not 2 <= n_folds <= n_rows:
        raise ValueError(
            f"The number of folds must be from 2 to the number of rows, {n_rows}. Got {n_folds}."
        )
    order = np.random.default_rng(seed).permutation(n_rows)
    if labels is not None:
        order = order[labels[order].argsort(kind="stable")]
    folds = np.empty(n_rows, np.int32)
    folds[order] = np.arange(n_rows) % n_folds
    return folds
