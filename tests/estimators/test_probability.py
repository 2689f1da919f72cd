"""Platt scaling, pairwise coupling and the folds, against general optimisers."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.datasets import make_blobs

from oracles import make_problem
from widemargin import SVC, NuSVC, _native
from widemargin.core import Parameters, Trainer
from widemargin.core.folds import assign_folds
from widemargin.core.probability import couple


def reference_sigmoid(values, targets, weights):
    def loss(point):
        z = point[0] * values + point[1]
        return np.average(np.logaddexp(0, z) - (1 - targets) * z, weights=weights)

    return minimize(loss, [-1, 0], method="Nelder-Mead", tol=1e-10).x


def fit_sigmoid(values, is_first, weights, doubts):
    return np.concatenate(_native.fit_sigmoids(-values, ~is_first, weights, doubts, 1))


@pytest.mark.parametrize(
    ("size", "share", "gap"), [(8, 0.5, 3), (300, 0.5, 0.5), (500, 0.03, 2), (200, 0.5, 30)]
)
def test_sigmoids_minimise_the_cross_entropy(size, share, gap):
    rng = np.random.default_rng(0)
    is_first = np.arange(size) < share * size
    values, weights = rng.normal(gap * is_first), rng.uniform(0.1, 3, size)
    doubts = np.array([1, 2]) / size
    fitted = fit_sigmoid(values, is_first, weights, doubts)
    targets = np.where(is_first, 1 - doubts[0], doubts[1])
    assert_allclose(fitted, reference_sigmoid(values, targets, weights), atol=1e-4)
    squeezed = fit_sigmoid(1 + 1e-8 * values, is_first, weights, doubts)
    assert_allclose(1e-8 * squeezed[0], fitted[0], 1e-4)


@pytest.mark.parametrize("values", [[1.0, 1.0, 1.0, 1.0], [-1.0, 1.0, 2.0, 1.0]])
def test_useless_values_give_the_prior(values):
    a, b = fit_sigmoid(np.array(values), np.arange(4) == 0, np.ones(4), [0.3, 0.1])
    assert a == 0
    assert expit(-b) == pytest.approx(0.25)


def test_each_pair_reads_its_own_rows_and_an_absent_class_always_loses():
    rng = np.random.default_rng(0)
    labels = rng.integers(4, size=200)
    weights = rng.uniform(1, 2, 200) * (labels != 1)
    held_out = rng.normal(size=(3, 200)) + np.where(np.arange(3)[:, None] >= labels, 1, -1)
    doubts = np.array([0.01, 0.5, 0.02, 0.03])
    fitted = np.transpose(_native.fit_sigmoids(held_out, labels, weights, doubts, 2))
    for pair, (i, j) in zip(fitted, np.transpose(np.triu_indices(4, 1)), strict=True):
        if 1 in (i, j):
            assert expit(-pair[1]) == pytest.approx(float(j == 1))
            continue
        rows = np.isin(labels, [i, j])
        values = np.where(labels == i, held_out[j - 1], held_out[i])[rows]
        targets = np.where(labels[rows] == i, 1 - doubts[i], doubts[j])
        assert_allclose(pair, reference_sigmoid(values, targets, weights[rows]), atol=1e-4)


@pytest.mark.parametrize(("n_rows", "n_features"), [(400, 6), (1200, 6), (700, 120)])
@pytest.mark.parametrize("kind", ["c_svc", "nu_svc"])
def test_held_out_values_are_those_of_separate_fits(kind, n_rows, n_features):
    X, y = make_problem(kind, n_rows, n_features)
    parameters = Parameters(kind, C=3, nu=0.4, gamma=1 / n_features)
    folds = assign_folds(n_rows, 5, 0, y)
    _, held_out = Trainer(X, y, parameters).fit_with_held_out(folds)
    for held in folds == np.arange(5)[:, None]:
        separate = Trainer(X[~held], y[~held], replace(parameters, tol=1e-8)).fit()
        assert_allclose(held_out[0, held], separate.decision_values(X[held])[:, 0], atol=5e-3)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_prob_a_and_prob_b_come_from_held_out_values(n_classes):
    X, y = make_blobs(40 * n_classes, centers=n_classes, cluster_std=3, random_state=0)
    weights = np.random.default_rng(0).uniform(1, 3, len(y))
    settings = {"gamma": 0.1, "tol": 1e-8, "class_weight": {0: 3}, "decision_function_shape": "ovo"}
    fitted = SVC(**settings, probability=True, random_state=7).fit(X, y, weights)
    folds = assign_folds(len(y), 5, 7, y)
    values = np.empty((len(y), len(fitted.probA_)))
    for held in folds == np.arange(5)[:, None]:
        model = SVC(**settings).fit(X[~held], y[~held], weights[~held])
        values[held] = model.decision_function(X[held]).reshape(held.sum(), -1)
    values *= -1 if n_classes == 2 else 1
    doubt = 1 / (np.bincount(y, weights) + 2)
    for pair, (i, j) in enumerate(zip(*np.triu_indices(n_classes, 1), strict=True)):
        rows = np.isin(y, [i, j])
        targets = np.where(y[rows] == i, 1 - doubt[i], doubt[j])
        expected = reference_sigmoid(values[rows, pair], targets, weights[rows])
        assert_allclose([fitted.probA_[pair], fitted.probB_[pair]], expected, atol=0.03)
    if n_classes == 2:
        first = expit(fitted.probA_ * fitted.decision_function(X) - fitted.probB_)
        assert_allclose(fitted.predict_proba(X)[:, 0], first)


def test_coupling_minimises_its_objective():
    first, second = np.triu_indices(5, 1)
    r = np.random.default_rng(0).uniform(0.01, 0.99, 10)
    best = minimize(
        lambda p: np.sum(((1 - r) * p[first] - r * p[second]) ** 2),
        np.full(5, 0.2),
        constraints={"type": "eq", "fun": lambda p: p.sum() - 1},
        tol=1e-14,
    )
    assert_allclose(couple(r[None], 5)[0], best.x, atol=1e-6)


def test_many_classes_in_blocks():
    X, y = make_blobs(1200, 8, centers=30, random_state=0)
    fitted = SVC(probability=True, random_state=0).fit(X, y)
    probabilities = fitted.predict_proba(X)
    assert (probabilities.argmax(axis=1) == y).mean() > 0.99
    assert_allclose(probabilities[::50], fitted.predict_proba(X[::50]), rtol=1e-12)


@pytest.mark.parametrize("cls", [SVC, NuSVC])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_three_rows_in_a_class(cls, n_classes):
    X, y = make_blobs(3 * n_classes, centers=10 * np.eye(n_classes), random_state=0)
    for seed in range(5):
        fitted = cls(probability=True, random_state=seed).fit(X, y)
        assert_array_equal(fitted.predict_proba(X).argmax(axis=1), y)


def test_one_row_in_a_class():
    fitted = SVC(probability=True).fit([[0.0], [1.0]], [0, 1])
    assert_allclose(fitted.predict_proba([[0.0]]), 0.5)


def test_weights_that_sum_to_one_do_not_flatten_the_sigmoid(noisy):
    X, y = noisy
    scaled = SVC(C=128, probability=True, random_state=0).fit(X, y, np.full(len(y), 1 / 128))
    plain = SVC(probability=True, random_state=0).fit(X, y)
    assert_allclose(scaled.predict_proba(X), plain.predict_proba(X), atol=0.01)


def test_the_seed_decides_the_probabilities_and_nothing_else(iris):
    states = 0, 0, 1, np.random.RandomState(0)
    fits = [SVC(probability=True, random_state=state).fit(*iris) for state in states]
    assert_array_equal(fits[0].probA_, fits[1].probA_)
    assert (fits[0].probA_ != fits[2].probA_).any()
    for fitted in fits:
        assert_array_equal(fitted.dual_coef_, SVC().fit(*iris).dual_coef_)
    assert not hasattr(SVC(), "predict_proba")


def test_folds_are_even_within_each_class():
    labels = np.random.default_rng(0).choice(["a", "b", "c"], 103, p=[0.8, 0.17, 0.03])
    folds = assign_folds(103, 4, 1, labels)
    for rows in labels == "a", labels == "b", labels == "c", slice(None):
        assert np.ptp(np.bincount(folds[rows], minlength=4)) <= 1
    assert (assign_folds(103, 4, 1) != assign_folds(103, 4, 2)).any()
    with pytest.raises(ValueError, match="number of folds"):
        assign_folds(3, 4)
