"""Large batches of several classes get the same labels from a part of the kernel values."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

from oracles import coefficient_table, elect, kernel_matrix
from widemargin.core import Parameters, Trainer

CLASSES = 5


def ring(n_rows, n_features, seed):
    """Classes that overlap only with their neighbours, so that each pair uses few vectors."""
    rng = np.random.default_rng(seed)
    y = rng.integers(CLASSES, size=n_rows)
    angle = 2 * np.pi * (y + 0.6 * rng.normal(size=n_rows)) / CLASSES
    X = 0.2 * rng.normal(size=(n_rows, n_features))
    X[:, :2] += 2 * np.column_stack([np.cos(angle), np.sin(angle)])
    return X, y


@pytest.fixture(scope="module", params=["rbf", "poly", "laplacian", "sigmoid"])
def model(request):
    return Trainer(*ring(6000, 40, seed=0), Parameters(kernel=request.param, gamma=0.05)).fit()


def winners(model, X):
    return elect(model.decision_values(X), CLASSES)


def test_labels_are_those_of_the_kernel_expansion(model):
    X, _ = ring(400, 40, seed=1)
    K = kernel_matrix(X, ring(6000, 40, seed=0)[0], model.kernel)
    assert_array_equal(
        model.predict(X), elect(K @ coefficient_table(model) + model.intercept, CLASSES)
    )


def test_most_rows_never_get_all_their_values_and_the_rest_get_them_right(model):
    X, _ = ring(2000, 40, seed=6)
    values, bounds = model._machine.estimate(X)
    is_complete = ~np.isnan(values[:, 0])
    assert 0 < is_complete.mean() < 0.25
    assert (np.abs(values - model.decision_values(X)) <= bounds)[is_complete].all()


def test_several_batches_and_a_class_without_vectors():
    rng = np.random.default_rng(0)
    y = np.arange(12_000) % 30
    X = np.column_stack([y + rng.normal(size=len(y)), rng.normal(size=(len(y), 119))])
    parameters = Parameters(gamma=0.002)
    model = Trainer(X, y, parameters, 1.0 * (y != 7)).fit()
    rows = X[:5500] + 0.1
    assert np.isnan(model._machine.estimate(rows[:1000])[0]).any()
    assert_array_equal(model.predict(rows), elect(model.decision_values(rows), 30))


@pytest.mark.parametrize("threads", [1, 3])
def test_rows_without_an_outright_winner_get_the_whole_vote(model, threads):
    X, _ = ring(3000, 40, seed=2)
    X[:, :2] *= 0.1  # near the middle of the ring, where the pairs contradict each other
    expected = winners(model, X)
    for rows in (X, csr_array(X)):
        assert_array_equal(model.predict(rows, threads), expected)


def test_rows_on_a_boundary_follow_float64(model):
    one, other = ring(20, 40, seed=3)[0], ring(20, 40, seed=4)[0]
    side = winners(model, one)
    midpoints = []
    for _ in range(50):
        midpoints.append(middle := (one + other) / 2)
        same = (winners(model, middle) == side)[:, None]
        one, other = np.where(same, middle, one), np.where(same, other, middle)
    near = np.vstack(midpoints)
    assert np.abs(model.decision_values(near)).min() < 1e-10
    assert_array_equal(model.predict(near), winners(model, near))


def test_rows_that_are_not_finite_are_an_error(model):
    X, _ = ring(500, 40, seed=5)
    X[::2, 7] = np.nan
    with pytest.raises(ValueError, match="contains NaN"):
        model.predict(X)
