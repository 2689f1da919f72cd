"""Wide rows of several classes, whose pairs share the kernel values within each class."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oracles import assert_certified, kernel_matrix
from widemargin.core import Parameters, Trainer
from widemargin.core.convergence import Stop

# Of 110 features: classes up to 128 rows get a table, those up to 173 may, and larger ones do not.
SIZES = [[40, 33, 1, 50, 64, 70], [150, 140, 160, 131], [17, 150, 300, 129, 16]]


def classes_of(sizes):
    rng = np.random.default_rng(len(sizes))
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return rng.normal(size=(len(y), 110)) + 0.15 * rng.normal(size=(len(sizes), 110))[y], y


@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "laplacian"])
@pytest.mark.parametrize("kind", ["c_svc", "nu_svc"])
def test_every_pair_is_optimal_with_copies_and_dropped_rows(kind, kernel, sizes):
    X, y = classes_of(sizes)
    X[:40] = X[[np.flatnonzero(y == label)[-1] for label in y[:40]]]
    weights = np.random.default_rng(0).choice([0, 1, 2.5], len(y))
    weights[np.unique(y, return_index=True)[1]] = 2.5
    lightest = np.bincount(y, weights).min()
    parameters = Parameters(kind, kernel, nu=3 * lightest / weights.sum() / 2, C=0.5)
    model = Trainer(X, y, parameters, weights).fit()
    assert_certified(model, kernel_matrix(X, X, model.kernel), y, weights)


@pytest.mark.parametrize("sizes", SIZES)
def test_held_out_values_are_those_of_a_precomputed_kernel(sizes):
    X, y = classes_of(sizes)
    folds = np.arange(len(y), dtype=np.int32) % 3
    parameters = Parameters(C=10, tol=1e-8)
    model, values = Trainer(X, y, parameters).fit_with_held_out(folds)
    given = Trainer(kernel_matrix(X, X, model.kernel), y, replace(parameters, kernel="precomputed"))
    # Pairs without tables leave float32's rounding in these values.
    assert_allclose(values, given.fit_with_held_out(folds)[1], atol=1e-5)


@pytest.mark.parametrize("kind", ["c_svc", "nu_svc"])
def test_a_fit_that_has_no_time_for_tables_still_gives_a_model(kind):
    X, y = classes_of(SIZES[1])
    model = Trainer(X, y, Parameters(kind, max_time=1e-9)).fit()
    assert (model.report.stops == Stop.TIME_LIMIT).all()
    assert np.isfinite(model.decision_values(X)).all()
