"""What svm-train prints about each problem that it solved."""

from collections.abc import Iterator

import numpy as np

from widemargin.cli.training_set import TrainingSet
from widemargin.core import Model
from widemargin.core.inputs import Floats
from widemargin.core.pairs import class_blocks, pair_classes, pairs_of_class

# A coefficient this close to its bound, as a share of it, is at the bound but for rounding.
_AT_BOUND = 1 - 1e-9
# Any row on the edge of the tube gives its width to within tol; a mean of some is closer.
_EDGE_ROWS = 64


def summary_lines(model: Model, data: TrainingSet) -> Iterator[str]:
    if model.n_classes != 1:
        yield from _problem_lines(model, data)
    if model.n_classes:
        yield f"Total nSV = {len(model.support)}"


def _problem_lines(model: Model, data: TrainingSet) -> Iterator[str]:
    report, kind, C = model.report, model.parameters.kind, model.parameters.C
    assert report is not None
    factors, pair_weights, one_bound = np.ones(1), np.full(1, float(len(data.y))), np.array([True])
    if model.n_classes:
        factors = data.class_factors
        totals = factors * np.unique(data.y, return_counts=True)[1]
        first, second = pair_classes(model.n_classes)
        pair_weights, one_bound = totals[first] + totals[second], factors[first] == factors[second]

    sizes = np.abs(model.dual_coef)
    mean_sizes = _pair_sums(model, sizes) / np.where(pair_weights > 0, pair_weights, 1)
    bounds = np.full(len(mean_sizes), 1.0 if kind == "one_class" else C)
    if kind == "nu_svc":
        bounds = mean_sizes / model.parameters.nu
    at_bound = sizes > 0
    for factor, (run, pairs) in zip(factors.tolist(), class_blocks(model.n_support), strict=True):
        at_bound[:, run] &= sizes[:, run] / (factor or 1) >= _AT_BOUND * bounds[pairs, np.newaxis]
    n_support, n_bounded = _pair_sums(model, sizes > 0), _pair_sums(model, at_bound)

    for pair, rho in _pairs_in_file_order(model, data):
        yield f"optimization finished, #iter = {report.steps[pair]}"
        if kind == "nu_svc":
            yield f"C = {bounds[pair]:f}"
        elif kind == "nu_svr":
            yield f"epsilon = {_tube_width(model, data, at_bound[0]):f}"
        elif kind != "one_class" and one_bound[pair]:
            yield f"nu = {mean_sizes[pair] / C:f}"
        yield f"obj = {report.objectives[pair]:f}, rho = {rho + 0.0:f}"
        yield f"nSV = {n_support[pair]:.0f}, nBSV = {n_bounded[pair]:.0f}"


def _pairs_in_file_order(model: Model, data: TrainingSet) -> Iterator[tuple[int, float]]:
    """Each pair's number in the model, and the ρ of LIBSVM's f = Σ − ρ for its first label."""
    # Our f favours a pair's smaller label, except when there is only the one pair.
    rhos = model.intercept if model.n_classes == 2 else -model.intercept
    if data.label_order is None:
        yield 0, rhos[0]
        return
    for place, own in enumerate(data.label_order):
        pairs = pairs_of_class(own, model.n_classes)
        for other in data.label_order[place + 1 :]:
            pair = pairs[other - (other > own)]
            yield pair, rhos[pair] if own < other else -rhos[pair]


def _pair_sums(model: Model, values: np.ndarray) -> Floats:
    """Add up an array laid out like `dual_coef`, for each pair of classes."""
    sums = np.zeros(len(model.intercept))
    for run, pairs in class_blocks(model.n_support):
        sums[pairs] += values[:, run].sum(axis=1)
    return sums


def _tube_width(model: Model, data: TrainingSet, at_bound: np.ndarray) -> float:
    """The ε that ν-SVR found: the error of its free support vectors, else the least of any."""
    if len(model.support) == 0:
        return 0.0
    rows = model.support if at_bound.all() else model.support[~at_bound][:_EDGE_ROWS]
    errors = np.abs(data.y[rows] - model.predict(data.X[rows], model.parameters.n_jobs))
    return float(errors.min() if at_bound.all() else errors.mean())
