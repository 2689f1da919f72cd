"""Class probabilities: a sigmoid for each pair of classes, then pairwise coupling.

As in LIBSVM, a pair's sigmoid gives its first class's probability, 1 / (1 + exp(A f + B)), from
the f that is positive for that class: with two classes, minus the decision function.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widemargin.core.folds import assign_folds
from widemargin.core.inputs import Floats, map_blocks
from widemargin.core.model import Model
from widemargin.core.pairs import pair_classes
from widemargin.core.parameters import Parameters
from widemargin.core.sigmoid import fit_sigmoids, sigmoid
from widemargin.core.training import Progress, Trainer

_FOLDS = 5
# A pair's probability keeps this far from 0 and 1, as in LIBSVM.
LEAST_PROBABILITY = 1e-7
# B for a pair that lacks one of its classes.
_CERTAIN = 100.0
# Sigmoids are fitted to about this many values at a time, which then stay in the processor's cache.
_SIGMOID_BLOCK = 2**14
# Rows are coupled in blocks whose matrices hold this many values.
_COUPLING_BLOCK = 2**19


def fit_with_probabilities(
    trainer: Trainer,
    seed: int | None = 0,
    parameters: Parameters | None = None,
    *,
    start: Model | None = None,
    progress: Progress | None = None,
) -> Model:
    """The model of `trainer.fit`, with sigmoids fitted to cross-validated decision values."""
    assert trainer.classes is not None
    rows = trainer.row_weights(trainer.sample_weight).nonzero()[0]
    labels = trainer.y[rows]
    counts = np.bincount(labels, minlength=len(trainer.classes))
    folds = np.zeros(trainer.n_rows, np.int32)
    if len(rows) > 1:
        # With no more folds than a class has rows, tiny classes stay balanced in every fold.
        n_folds = max(2, min(_FOLDS, int(counts.max())))
        folds[rows] = assign_folds(len(rows), n_folds, seed, labels)
    model, held_out = trainer.fit_with_held_out(folds, parameters, start=start, progress=progress)
    rows = rows[labels.argsort(kind="stable")]
    values = _favouring_first(held_out.take(rows, axis=1), len(counts))
    prob_a, prob_b = _pair_sigmoids(values, trainer.sample_weight[rows], counts)
    return replace(model, prob_a=prob_a, prob_b=prob_b)


def _favouring_first(values: Floats, n_classes: int) -> Floats:
    return -values if n_classes == 2 else values


def _pair_sigmoids(
    held_out: Floats, weights: Floats, counts: NDArray[np.intp]
) -> tuple[Floats, Floats]:
    """From values laid out like `dual_coef`, whose columns are sorted by class."""
    first, second = pair_classes(len(counts))
    present = np.sign(counts)
    prob_a, prob_b = np.zeros(len(first)), _CERTAIN * (present[second] - present[first])
    doubt = _target_doubt(weights, counts)
    class_starts = counts.cumsum() - counts
    pairs = (present[first] & present[second]).nonzero()[0]
    step = max(1, _SIGMOID_BLOCK * len(counts) // (2 * len(weights)))
    for begin in range(0, len(pairs), step):
        block = pairs[begin : begin + step]
        i, j = first[block], second[block]
        # Each pair has two runs of entries: its first class's columns, then its second's.
        own, value_rows = np.array([[i, j], [j - 1, i]]).transpose(0, 2, 1).reshape(2, -1)
        lengths = counts[own]
        ends = lengths.cumsum()
        columns = np.arange(ends[-1]) + (class_starts[own] - ends + lengths).repeat(lengths)
        targets = doubt[own]
        targets[::2] = 1 - targets[::2]
        prob_a[block], prob_b[block] = fit_sigmoids(
            held_out[value_rows.repeat(lengths), columns],
            targets.repeat(lengths),
            weights[columns],
            lengths[::2] + lengths[1::2],
        )
    return prob_a, prob_b


def _target_doubt(weights: Floats, counts: NDArray[np.intp]) -> Floats:
    """Platt's targets are 1 / (N + 2) away from 0 and 1, for a class of N rows.

    N is the class's total weight. Small weights, such as those that sum to one, are not counts,
    so N is at least the effective number of rows, (Σw)² / Σw².
    """
    labels = np.arange(len(counts)).repeat(counts)
    totals = np.bincount(labels, weights, len(counts))
    concentration = np.bincount(labels, (weights / totals[labels]) ** 2, len(counts))
    size = np.maximum(totals, 1 / np.where(counts, concentration, 1))
    return np.maximum(1 / (size + 2), 1e-12)


def class_probabilities(model: Model, X: Any, n_jobs: int | None = None) -> Floats:
    """A column for each class, from a model that has sigmoids."""
    return map_blocks(
        lambda rows: probabilities_from_decisions(model, model.decision_values(rows, n_jobs)),
        X,
        _COUPLING_BLOCK // model.n_classes**2,
    )


def probabilities_from_decisions(model: Model, decisions: Floats) -> Floats:
    """The same, from the result of `model.decision_values`."""
    if model.prob_a is None or model.prob_b is None:
        raise ValueError("The model was trained without probabilities.")
    exponents = model.prob_a * _favouring_first(decisions, model.n_classes) + model.prob_b
    pairwise = sigmoid(exponents).clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    if model.n_classes == 2:
        return np.concatenate([pairwise, 1 - pairwise], axis=1)
    # A class without support vectors had no weight, unless the fit stopped before it began.
    present = model.n_support > 0
    if present.all() or not present.any():
        return couple(pairwise, model.n_classes)
    first, second = pair_classes(model.n_classes)
    probabilities = np.zeros((len(pairwise), model.n_classes))
    contested = present[first] & present[second]
    probabilities[:, present] = couple(pairwise[:, contested], int(present.sum()))
    return probabilities


def couple(pairwise: Floats, n_classes: int) -> Floats:
    """The p that minimises Σ (rⱼᵢ pᵢ − rᵢⱼ pⱼ)² subject to Σ p = 1, where rᵢⱼ = P(i | i or j).

    This is the second method of Wu, Lin and Weng (2004). With the objective written pᵀQp, the
    optimum has Qp constant, so p is proportional to the solution of (Q + 11ᵀ) p = 1.
    """
    first, second = pair_classes(n_classes)
    losing = np.zeros((len(pairwise), n_classes, n_classes))
    losing[:, first, second] = 1 - pairwise
    losing[:, second, first] = pairwise
    system = 1 - losing * losing.transpose(0, 2, 1)
    diagonal = np.arange(n_classes)
    system[:, diagonal, diagonal] += np.einsum("rij,rij->ri", losing, losing)
    solution = np.linalg.solve(system, np.ones((1, n_classes, 1)))[..., 0]
    solution = np.maximum(solution, np.finfo(np.float64).tiny)  # only rounding can go below
    return solution / solution.sum(axis=1, keepdims=True)
