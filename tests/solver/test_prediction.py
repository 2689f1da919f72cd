"""`predict` takes a float32 short cut, yet always agrees with the float64 decision values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from oracles import coefficient_table, elect, kernel_matrix, make_problem
from widemargin.core import Parameters, Trainer

KERNELS = ["linear", "poly", "rbf", "laplacian", "sigmoid"]


def fitted(kernel, n_classes, n_features, C=10):
    """A model and its training rows. One class stands for the one-class formulation."""
    kind = "c_svc" if n_classes > 1 else "one_class"
    X, y = make_problem(kind, 300, n_features, n_classes=n_classes)
    X = X + 0.5
    return Trainer(X, y, Parameters(kind, kernel, C=C)).fit(), X


def winners(model, X):
    values = model.decision_values(X)
    return elect(values, model.n_classes) if model.n_classes else np.where(values[:, 0] > 0, 1, -1)


def rows_at_the_boundary(model, X):
    """Bisects between rows of different labels, keeping every midpoint down to the last bit."""
    labels = winners(model, X)
    one, other = X[labels == labels[0]][:12], X[labels != labels[0]][:12]
    midpoints = []
    for _ in range(54):
        middle = (one + other) / 2
        same = (winners(model, middle) == labels[0])[:, None]
        one, other = np.where(same, middle, one), np.where(same, other, middle)
        midpoints.append(middle)
    return np.vstack(midpoints)


@pytest.mark.parametrize("n_classes", [1, 2, 5])
@pytest.mark.parametrize("kernel", KERNELS)
def test_decision_values_are_the_kernel_expansion(kernel, n_classes):
    model, X = fitted(kernel, n_classes, 30)
    new = np.random.default_rng(1).normal(size=(101, 30))
    expected = kernel_matrix(new, X, model.kernel) @ coefficient_table(model) + model.intercept
    assert_allclose(model.decision_values(new), expected, atol=1e-9)


@pytest.mark.parametrize("n_features", [4, 30])
@pytest.mark.parametrize("n_classes", [1, 2, 5])
@pytest.mark.parametrize("kernel", KERNELS)
def test_predictions_follow_float64_right_up_to_the_boundary(kernel, n_classes, n_features):
    model, X = fitted(kernel, n_classes, n_features)
    near = rows_at_the_boundary(model, X)
    assert np.abs(model.decision_values(near)).min() < 1e-12
    for rows in (near, csr_array(near), near.astype(np.float32), 1e4 * X, 1e25 * X, 1e-30 * X):
        assert_array_equal(model.predict(rows), winners(model, rows))


@pytest.mark.parametrize("gamma", [0.01, 0.3, 5])
@pytest.mark.parametrize("n_features", [3, 30])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
def test_the_bounds_hold_where_huge_coefficients_meet_small_values(kernel, n_features, gamma):
    X, y = make_problem("c_svc", 300, n_features, noise=2)
    X[150:] = X[:150] + 1e-5  # near twins of either class, which take coefficients up to C
    model = Trainer(X, y, Parameters(kernel=kernel, C=1e5, gamma=gamma / n_features)).fit()
    near = rows_at_the_boundary(model, X)
    values, bounds = model._machine.estimate(near)
    assert (np.abs(values - model.decision_values(near)) <= bounds).all()
    assert_array_equal(model.predict(near), winners(model, near))
    if gamma == 5 and n_features == 30:  # where most values are tiny
        assert np.median(bounds) < 2**-24 * 8 * np.abs(model.dual_coef).sum()


@pytest.mark.parametrize("container", [np.asarray, csr_array])
@pytest.mark.parametrize(("n_features", "floor"), [(4, -9), (40, -9), (200, 1.5)])
@pytest.mark.parametrize("kernel", KERNELS)
def test_a_rows_result_does_not_depend_on_its_neighbours(kernel, n_features, floor, container):
    X, y = make_problem("c_svc", 700, n_features, n_classes=3)
    X = X * (floor < X)
    model = Trainer(container(X[:200]), y[:200], Parameters(kernel=kernel)).fit()
    X[3] = 1e6
    values, labels = model.decision_values(container(X), 1), model.predict(container(X), 1)
    order = np.random.default_rng(0).permutation(700)
    for rows in (order, order[:1], order[:15], order[:67], [3]):
        assert_array_equal(model.decision_values(container(X[rows]), 3), values[rows])
        assert_array_equal(model.predict(container(X[rows]), 3), labels[rows])


def test_nor_does_it_with_a_precomputed_kernel():
    X, y = make_problem("c_svc", 200, n_classes=3)
    K = X @ X.T
    model = Trainer(K, y, Parameters(kernel="precomputed")).fit()
    one_by_one = np.vstack([model.decision_values(row[None]) for row in K])
    assert_array_equal(one_by_one, model.decision_values(K))
    assert_array_equal(model.predict(K), elect(one_by_one, 3))


def test_rows_that_overflow_the_kernel_are_an_error():
    model, X = fitted("poly", 2, 4)
    for method in (model.predict, model.decision_values):
        with pytest.raises(ValueError, match="overflow"):
            method(1e200 * X)
