"""One-versus-one bookkeeping, in the layout of scikit-learn's `dual_coef_`."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray


def count_pairs(n_classes: int) -> int:
    """The number of problems: one for each pair of classes, or else a single one."""
    return max(1, n_classes * (n_classes - 1) // 2)


def pair_classes(n_classes: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each pair's first and second class, in the order (0, 1), (0, 2), … (1, 2), ….

    A positive decision value favours the first class, except when there are only two classes.
    """
    numbers = np.arange(n_classes)
    first, second = (numbers[:, None] < numbers).nonzero()
    return first, second


def pairs_of_class(own: int, n_classes: int) -> NDArray[np.intp]:
    """The pair that each row of the coefficients belongs to, for a vector of this class."""
    if n_classes < 2:
        return np.zeros(1, np.intp)
    others = np.delete(np.arange(n_classes), own)
    first, second = np.minimum(own, others), np.maximum(own, others)
    return first * (2 * n_classes - first - 3) // 2 + second - 1


def class_blocks(n_support: NDArray[np.integer]) -> Iterator[tuple[slice, NDArray[np.intp]]]:
    """For each class: its run of support vectors, and the pairs that its coefficients serve."""
    ends = np.cumsum(n_support)
    for own, end in enumerate(ends):
        yield slice(end - n_support[own], end), pairs_of_class(own, len(n_support))
