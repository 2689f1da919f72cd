"""Class probabilities: a sigmoid for each pair of classes, then pairwise coupling.

As in LIBSVM, a pair's sigmoid gives its first class's probability, 1 / (1 + exp(A f + B)), from
the f that is positive for that class: with two classes, minus the decision function.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widemargin import _native
from widemargin.core.folds import assign_folds
from widemargin.core.inputs import Floats, map_blocks
from widemargin.core.model import Model
from widemargin.core.pairs import pair_classes
from widemargin.core.parameters import Parameters
from widemargin.core.training import Progress, Trainer

_FOLDS = 5
# A pair's probability keeps this far from 0 and 1, as in LIBSVM.
LEAST_PROBABILITY = 1e-7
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
    weights = np.zeros(trainer.n_rows)
    weights[rows] = trainer.sample_weight[rows]
    doubts = _target_doubts(labels, weights[rows], counts)
    prob_a, prob_b = _native.fit_sigmoids(held_out, trainer.y, weights, doubts, trainer.threads)
    return replace(model, prob_a=prob_a, prob_b=prob_b)


def _target_doubts(labels: NDArray[np.intp], weights: Floats, counts: NDArray[np.intp]) -> Floats:
    """Platt's targets are 1 / (N + 2) away from 0 and 1, for a class of N rows.

    N is the class's total weight. Small weights, such as those that sum to one, are not counts,
    so N is at least the effective number of rows, (Σw)² / Σw².
    """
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
    exponents = model.prob_a * (-decisions if model.n_classes == 2 else decisions) + model.prob_b
    odds = np.exp(np.minimum(exponents, 700.0))  # short of overflow
    pairwise = (1 / (1 + odds)).clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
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
