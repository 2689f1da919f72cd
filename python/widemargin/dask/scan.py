"""The KKT test on one chunk.

With a row's signed coefficient a in [low, high] and its target t (±1 for a class), its score is
t − f(x) ∓ ε: the negative gradient of the dual, less the intercept. The model is optimal when no
row whose a can rise scores above one whose a can fall. The gap is the most by which one does.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from widemargin.core import Model
from widemargin.core.inputs import Floats
from widemargin.core.pairs import pairs_of_class
from widemargin.dask.chunks import Chunk

# Features and decision values are taken this many at a time, which bounds the temporaries.
_BLOCK_VALUES = 2**20
# The share of a quota that may go to rows that pass the test narrowly, and may fail the next.
_NEAR_MISSES = 0.25


@dataclass(frozen=True)
class Query:
    """What every chunk is asked in a round."""

    model: Model  # whose support numbers the rows of the whole training set
    class_factors: Floats  # a single 1 for regression
    tolerance: float  # of the gap
    stride: int  # only every so many rows are tested


@dataclass(frozen=True)
class Findings:
    """The arrays have a row for each side (rise, fall) and a column for each pair of classes."""

    extremes: Floats  # the highest score that can rise, and the lowest that can fall, negated
    violators: NDArray[np.intp]  # how many rows that the driver lacks are off by half the tolerance
    rows: Chunk  # the most extreme of the rows that the driver lacks


def _groups(chunk: Chunk, query: Query) -> Iterator[tuple[int, NDArray[np.intp], Floats]]:
    """Each class's number, its rows that have weight, and their targets in each of its pairs."""
    classes = query.model.classes
    if classes is None:
        rows = np.flatnonzero(chunk.weights)[:: query.stride]
        yield 0, rows, chunk.y[rows, None]
        return
    codes = np.where(chunk.weights > 0, classes.searchsorted(chunk.y), -1)
    for own in np.flatnonzero(query.class_factors).tolist():
        signs = np.where(np.arange(len(classes) - 1) >= own, 1.0, -1.0)
        rows = np.flatnonzero(codes == own)[:: query.stride]
        yield own, rows, -signs if len(classes) == 2 else signs


def _decisions(
    chunk: Chunk, model: Model, rows: NDArray[np.intp], pairs: NDArray[np.intp]
) -> Floats:
    row_values = len(model.intercept) + chunk.X.data.nbytes // (8 * len(chunk))
    step = max(1, _BLOCK_VALUES // row_values)
    blocks = (chunk.X[rows[start : start + step]] for start in range(0, len(rows), step))
    # One thread, since the scheduler runs as many tasks as there are cores.
    return np.concatenate([model.decision_values(block, 1)[:, pairs] for block in blocks])


def _coefficients(model: Model, numbers: NDArray[np.intp]) -> Floats:
    """Of the rows with these ascending numbers, with a column for each of their pairs."""
    places = numbers.searchsorted(model.support).clip(max=len(numbers) - 1)
    present = numbers[places] == model.support
    coefficients = np.zeros((len(numbers), len(model.dual_coef)))
    coefficients[places[present]] = model.dual_coef.T[present]
    return coefficients


def _sides(model: Model, a: Floats, bounds: Floats, targets: Floats, f: Floats) -> list[Floats]:
    """The scores of the rows that can rise, and the negated ones of those that can fall; or −∞."""
    regresses = model.parameters.regresses
    epsilon = model.parameters.epsilon if regresses else 0.0
    sides = []
    for sign in (1, -1):
        limits = bounds if regresses else np.where(sign * targets > 0, bounds, 0)
        scores = sign * (targets - f) - np.where(sign * a >= 0, epsilon, -epsilon)
        sides.append(np.where(sign * a < limits, scores, -np.inf))
    return sides


def scan(chunk: Chunk, query: Query, held: NDArray[np.intp], quotas: Floats) -> Findings:
    """Test the chunk, of which the driver has the rows `held`, and pick up to `quotas` more."""
    model = query.model
    extremes = np.full(quotas.shape, -np.inf)
    violators = np.zeros(quotas.shape, np.intp)
    is_new = np.ones(len(chunk), bool)
    is_new[chunk.numbers.searchsorted(held)] = False
    is_picked = np.zeros(len(chunk), bool)
    for own, rows, targets in _groups(chunk, query):
        if len(rows) == 0:
            continue
        pairs = pairs_of_class(own, model.n_classes)
        bounds = model.parameters.C * (chunk.weights[rows, None] * query.class_factors[own])
        a = _coefficients(model, chunk.numbers[rows])
        sides = _sides(model, a, bounds, targets, _decisions(chunk, model, rows, pairs))
        new = is_new[rows]
        for side, table in enumerate(sides):
            for pair, scores in zip(pairs, table.T, strict=True):
                highest, so_far = scores.max(), extremes[side, pair]
                extremes[side, pair] = np.maximum(so_far, highest)
                candidates = np.flatnonzero(new & (scores > -np.inf))
                scores, quota = scores[candidates], quotas[side, pair]
                found = int(np.count_nonzero(scores > query.tolerance / 2))
                violators[side, pair] += found
                count = min(len(scores), int(np.ceil(quota)), found + int(_NEAR_MISSES * quota))
                if count:
                    is_picked[rows[candidates[scores.argpartition(-count)[-count:]]]] = True
    return Findings(extremes, violators, chunk.take(np.flatnonzero(is_picked)))
