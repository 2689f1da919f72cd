"""The forms that textbooks show to be the same problem give the same decision function."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from oracles import kernel_matrix, make_problem, widest_margin
from primals import penalty_primal
from widemargin import SVC

X, y = make_problem("c_svc", 61, 2)
SIGNS = 2.0 * y - 1
NEW_ROWS = np.random.default_rng(1).normal(size=(20, 2))
TOL = 1e-9


@pytest.mark.parametrize("C", [0.05, 1, 40])
def test_the_penalty_form_is_hinge_loss_with_a_ridge(C):
    ridge = 1 / (2 * C)

    def loss(beta, intercept):
        return np.maximum(0, 1 - SIGNS * (X @ beta + intercept)).sum() + ridge * beta @ beta

    beta, intercept = penalty_primal(X, SIGNS, 2 * ridge * np.eye(2), slack_cost=1)
    model = SVC(C=C, kernel="linear", tol=TOL).fit(X, y)
    assert_allclose(model.coef_[0], beta, atol=1e-5)
    assert loss(model.coef_[0], model.intercept_) == pytest.approx(loss(beta, intercept), rel=1e-8)


def test_growing_c_reaches_the_hard_margin():
    apart = X + 2.5 * SIGNS[:, None] * [1, 0]
    beta, intercept = widest_margin(apart, SIGNS)
    models = [SVC(C=C, kernel="linear", tol=TOL).fit(apart, y) for C in (1e-3, 0.1, 1e3, np.inf)]
    assert models[0].margin_ > models[1].margin_ > models[2].margin_
    for model in models[2:]:
        assert model.margin_ == pytest.approx(1 / np.linalg.norm(beta))
        assert_allclose(model.decision_function(NEW_ROWS), NEW_ROWS @ beta + intercept, atol=1e-6)


def test_the_quadratic_kernel_is_a_line_through_quadratic_features():
    def lift(rows):
        a, b = rows.T
        return np.column_stack([2**0.5 * a, 2**0.5 * b, a**2, b**2, 2**0.5 * a * b])

    explicit = SVC(kernel="linear", tol=TOL).fit(lift(X), y)
    implicit = SVC(kernel="poly", degree=2, gamma=1, coef0=1, tol=TOL).fit(X, y)
    assert_allclose(
        implicit.decision_function(NEW_ROWS), explicit.decision_function(lift(NEW_ROWS)), atol=1e-6
    )
    assert implicit.margin_ == pytest.approx(explicit.margin_)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "laplacian"])
def test_the_kernel_primal_over_alpha_gives_the_decision_function(kernel):
    model = SVC(C=3, kernel=kernel, gamma=0.7, coef0=1, tol=TOL).fit(X, y)
    K, new = (kernel_matrix(rows, X, model.to_model().kernel) for rows in (X, NEW_ROWS))
    alpha, intercept = penalty_primal(K, SIGNS, K, slack_cost=3)
    assert_allclose(model.decision_function(NEW_ROWS), new @ alpha + intercept, atol=1e-4)
    assert model.margin_ == pytest.approx((alpha @ K @ alpha) ** -0.5, rel=1e-5)
