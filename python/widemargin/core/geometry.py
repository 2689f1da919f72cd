"""A classifier's margins and slacks, with f scaled so that the margin lies at ±1."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from widemargin.core.inputs import Floats, require_one_per_row
from widemargin.core.model import Model
from widemargin.core.pairs import class_blocks, pair_classes


def _squared_norms(model: Model) -> Floats:
    """‖β‖² = Σ coefficient · (f(support vector) − intercept), for each pair."""
    if model.report is not None:
        return model.report.squared_norms
    if model.kernel.name == "precomputed":
        return np.full(len(model.intercept), np.nan)
    norms = np.zeros(len(model.intercept))
    if model.dual_coef.size:
        sums = model.decision_values(model.support_vectors) - model.intercept
        for run, pairs in class_blocks(model.n_support):
            norms[pairs] += np.einsum("ps,sp->p", model.dual_coef[:, run], sums[run, pairs])
    return norms


def margins(model: Model) -> Floats:
    """1 / ‖β‖ for each pair: infinite if β = 0, and NaN if an indefinite kernel gives no norm."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return 1 / np.sqrt(_squared_norms(model) + 0.0)  # adding zero turns −0 into 0


def slacks(model: Model, X: Any, y: ArrayLike, n_jobs: int | None = None) -> Floats:
    """max(0, 1 − y f(x)) with a column for each pair; 0 in the pairs without the row's class."""
    assert model.classes is not None
    decisions = model.decision_values(X, n_jobs)
    labels = np.asarray(y)
    require_one_per_row(labels, len(decisions), "y")
    is_own = labels[:, None] == model.classes
    for unknown in labels[~is_own.any(axis=1)][:1].tolist():
        raise ValueError(f"y contains the label {unknown!r}, which is not among the classes.")
    first, second = pair_classes(model.n_classes)
    signs = is_own[:, first].astype(np.int8) - is_own[:, second]
    if model.n_classes == 2:
        signs = -signs
    # In place, since with many classes one such array is large already.
    decisions *= signs
    np.subtract(np.abs(signs), decisions, out=decisions)
    return np.maximum(0, decisions, out=decisions)
