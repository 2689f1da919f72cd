"""LIBSVM's probability outputs for regression and one-class models."""

import math

import numpy as np

from widemargin.core.inputs import Floats

MARKS_PER_SIDE = 5
_OUTLIER_DEVIATIONS = 5
_BIN_PROBABILITIES = np.concatenate([[0.001], np.arange(1, 10) / 10, [0.999]])


def laplace_scale(residuals: Floats) -> float:
    """The σ of a density exp(−|z|/σ) / 2σ for held-out errors, leaving out the wildest."""
    sizes = np.abs(residuals)
    deviation = math.sqrt(2) * sizes.mean()
    return float(sizes[sizes <= _OUTLIER_DEVIATIONS * deviation].mean())


def density_marks(values: Floats) -> Floats | None:
    """Ten thresholds on a one-class model's decision values, from those of its training rows.

    Each side of zero is cut into five bins of equally many rows, and a mark is the middle of a
    bin. None if a side has too few rows for that.
    """
    ordered = np.sort(values)
    outside, inside = np.split(ordered, [np.searchsorted(ordered, 0)])
    if min(len(outside), len(inside)) < MARKS_PER_SIDE:
        return None
    steps = np.arange(MARKS_PER_SIDE)
    starts = outside[steps * len(outside) // MARKS_PER_SIDE]
    ends = inside[(steps + 1) * len(inside) // MARKS_PER_SIDE - 1]
    edges = np.concatenate([starts, [0], ends])
    return (edges[:-1] + edges[1:]) / 2


def normal_probabilities(values: Floats, marks: Floats) -> Floats:
    """The chance that a row is no outlier: a tenth for each mark at or below its decision value."""
    return _BIN_PROBABILITIES[np.searchsorted(marks, values, side="right")]
