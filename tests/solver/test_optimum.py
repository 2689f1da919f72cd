"""Every formulation reaches the optimum that a general QP solver finds."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm

import oracles
from oracles import assert_certified, kernel_matrix, make_problem, reference_solution
from widemargin.core import NotSeparableError, Parameters, Trainer
from widemargin.core.parameters import KINDS

DEFINITE_KERNELS = ["linear", "poly", "rbf", "laplacian"]
# Up to 128 rows are solved in float64 alone; more start in float32.
SIZES = [40, 140]


def assert_optimal(model, X, y, weights=None):
    K = kernel_matrix(X, X, model.kernel)
    expected = reference_solution(K, y, model.parameters, weights)
    assert_certified(model, K, y, weights)
    values = K @ expected.coefficients + expected.intercept
    tolerance = 1e-4 * max(1, np.abs(values).max())
    assert_allclose(model.report.objectives, expected.objective, rtol=1e-6, atol=1e-9)
    assert_allclose(model.intercept, expected.intercept, atol=tolerance)
    assert_allclose(model.decision_values(X)[:, 0], values, atol=tolerance)


def problem_and_parameters(kind, kernel, n_rows):
    X, y = make_problem(kind, n_rows, seed=n_rows)
    # Rows round the origin would leave a linear one-class model no weight vector.
    X = X + 1 if kind == "one_class" else X
    return X, y, Parameters(kind, kernel, C=2, nu=0.73, coef0=1, tol=1e-8)


@pytest.mark.parametrize("n_rows", SIZES)
@pytest.mark.parametrize("kernel", DEFINITE_KERNELS)
@pytest.mark.parametrize("kind", KINDS)
def test_matches_the_reference_qp(kind, kernel, n_rows):
    X, y, parameters = problem_and_parameters(kind, kernel, n_rows)
    assert_optimal(Trainer(X, y, parameters).fit(), X, y)


@pytest.mark.parametrize("n_rows", SIZES)
@pytest.mark.parametrize("kind", KINDS)
def test_weights_match_the_reference_qp(kind, n_rows):
    X, y, parameters = problem_and_parameters(kind, "rbf", n_rows)
    weights = np.random.default_rng(1).uniform(0.2, 3, n_rows)
    weights[::7] = 0
    model = Trainer(X, y, parameters, weights, {0: 1.0, 1: 1.3}).fit()
    assert_optimal(model, X, y, weights * (1 + 0.3 * y) if parameters.classifies else weights)


@pytest.mark.parametrize("kind", KINDS)
def test_a_weight_counts_as_that_many_copies(kind):
    X, y, parameters = problem_and_parameters(kind, "rbf", 150)
    copies = np.random.default_rng(2).integers(0, 4, len(X))
    weighted = Trainer(X, y, parameters, copies, "balanced").fit()
    repeated = Trainer(X.repeat(copies, 0), y.repeat(copies), parameters, None, "balanced").fit()
    assert_allclose(weighted.decision_values(X), repeated.decision_values(X), atol=1e-5)


@pytest.mark.parametrize("n_rows", SIZES)
def test_nu_svr_whose_tube_has_no_width(n_rows):
    X, y = make_problem("nu_svr", n_rows)
    parameters = Parameters("nu_svr", C=20, nu=0.99, gamma=1.0, tol=1e-8)
    model = Trainer(X, y, parameters).fit()
    assert np.abs(model.dual_coef).sum() < 0.9 * parameters.C * parameters.nu * n_rows
    assert_optimal(model, X, y)
    no_tube = Trainer(X, y, replace(parameters, kind="epsilon_svr", epsilon=0)).fit()
    assert_allclose(model.decision_values(X), no_tube.decision_values(X), atol=1e-6)


def test_a_tube_that_holds_every_row_gives_a_constant():
    X, y = make_problem("epsilon_svr", 150)
    model = Trainer(X, y, Parameters("epsilon_svr", epsilon=100)).fit()
    assert len(model.support) == 0
    assert_allclose(model.predict(X), (y.min() + y.max()) / 2)


@pytest.mark.parametrize("kind", ["c_svc", "nu_svc"])
def test_each_pair_of_classes_is_its_own_problem(kind):
    X, y = make_problem(kind, 280, n_classes=4)
    parameters = Parameters(kind, nu=0.43, gamma=0.3, tol=1e-8)
    model = Trainer(X, y, parameters).fit()
    K, values = kernel_matrix(X, X, model.kernel), model.decision_values(X)
    assert_certified(model, K, y)
    for pair, classes in enumerate(combinations(range(4), 2)):
        rows = np.isin(y, classes)
        best = reference_solution(K[rows][:, rows], y[rows] == classes[0], parameters)
        assert_allclose(values[:, pair], K[:, rows] @ best.coefficients + best.intercept, atol=1e-4)
        assert_allclose(model.report.objectives[pair], best.objective, rtol=1e-6)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("kind", KINDS)
def test_predicts_as_scikit_learn_does(kind, kernel):
    X, y = make_problem(kind, 500, n_classes=3)
    X = X + (kind == "one_class")
    theirs = getattr(svm, oracles.ESTIMATOR_NAMES[kind])(kernel=kernel, coef0=1, tol=1e-6)
    theirs.nu = 0.81
    parameters = Parameters(kind, kernel, nu=theirs.nu, coef0=1, tol=1e-6)
    ours = Trainer(X[:300], y[:300], parameters).fit()
    assert_allclose(ours.predict(X[300:]), theirs.fit(X[:300], y[:300]).predict(X[300:]), atol=1e-3)


def separable(n_rows, margin):
    X = np.random.default_rng(n_rows).normal(size=(n_rows, 4))
    signs = np.sign(X[:, 0])
    X[:, 0] += margin * signs
    return X + 3, signs


@pytest.mark.parametrize("margin", [1, 1e-3])
@pytest.mark.parametrize("n_rows", [40, 600])
def test_the_hard_margin_matches_its_primal(n_rows, margin):
    X, signs = separable(n_rows, margin)
    model = Trainer(X, signs, Parameters(kernel="linear", C=np.inf, tol=1e-7)).fit()
    beta, intercept = oracles.widest_margin(X, signs)
    assert_certified(model, X @ X.T, signs)
    assert_allclose(model.coef[0], beta, atol=1e-5 * np.linalg.norm(beta))
    assert_allclose(model.intercept, intercept, rtol=1e-5)
    assert_allclose(model.report.objectives, -beta @ beta / 2, rtol=1e-6)
    assert_allclose(model.report.squared_norms, beta @ beta, rtol=1e-6)


@pytest.mark.parametrize("n_rows", SIZES)
def test_the_hard_margin_in_a_kernels_feature_space(n_rows):
    X, y = make_problem("c_svc", n_rows)
    model = Trainer(X, y, Parameters(C=np.inf, gamma=0.5, tol=1e-7)).fit()
    features, signs = np.linalg.cholesky(kernel_matrix(X, X, model.kernel)), 2.0 * y - 1
    beta, intercept = oracles.widest_margin(features, signs)
    assert_allclose(model.decision_values(X)[:, 0], features @ beta + intercept, atol=1e-4)
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("n_rows", [40, 600])
def test_overlapping_classes_have_no_hard_margin(n_rows):
    X, y = make_problem("c_svc", n_rows, 2, noise=2)
    with pytest.raises(NotSeparableError, match="Classes 0 and 1"):
        Trainer(X, y, Parameters(kernel="linear", C=np.inf)).fit()


@pytest.mark.parametrize("n_rows", SIZES)
def test_one_row_with_two_labels_has_no_hard_margin_unless_one_has_no_weight(n_rows):
    X, signs = separable(n_rows, 1)
    X, signs = np.vstack([X, X[0]]), np.append(signs, -signs[0])
    with pytest.raises(NotSeparableError):
        Trainer(X, signs, Parameters(C=np.inf)).fit()
    weights = np.append(np.ones(n_rows), 0)
    model = Trainer(X, signs, Parameters(C=np.inf), weights).fit()
    assert_certified(model, kernel_matrix(X, X, model.kernel), signs, weights)
