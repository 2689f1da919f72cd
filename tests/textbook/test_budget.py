"""The budget form against its own primal problem."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import widemargin
from oracles import kernel_matrix, make_problem
from primals import budget_primal, explicit_features, least_slack
from widemargin import SVC, BudgetSVC, NotSeparableError

X, y = make_problem("c_svc", 50, 3)
SIGNS, ONES = 2.0 * y - 1, np.ones(50)


def assert_solves_primal(model, X, y, weights, rtol=1e-4):
    features = explicit_features(kernel_matrix(X, X, model.to_model().kernel))
    beta, _ = budget_primal(features, 2.0 * y - 1, model.budget_, weights)
    assert model.margin_ == pytest.approx(1 / np.linalg.norm(beta), rel=rtol)
    assert weights @ model.slack(X, y) == pytest.approx(model.budget_, rel=model.tol)
    # The intercept need not be unique, and the slack has just shown that ours is a best one.
    expected = features @ beta
    assert_allclose(
        model.decision_function(X) - model.intercept_, expected, atol=10 * rtol * np.ptp(expected)
    )


def usable_range(error):
    return map(float, re.search(r"range is from (\S+) to below (\S+) ", str(error.value)).groups())


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "laplacian"])
@pytest.mark.parametrize("share", [0.01, 0.3, 0.9, 0.999])
@pytest.mark.parametrize("weighted", [False, True])
def test_matches_the_primal(kernel, share, weighted):
    weights = np.random.default_rng(0).integers(0, 4, 50) / 2 if weighted else ONES
    options = {"kernel": kernel, "degree": 2, "coef0": 1, "gamma": 0.5, "tol": 1e-6}
    K = kernel_matrix(X, X, SVC(**options).fit(X, y).to_model().kernel)
    least, most = (
        least_slack(explicit_features(K), SIGNS, weights),
        2 * np.bincount(y, weights).min(),
    )
    model = BudgetSVC(budget=least + share * (most - least), **options).fit(X, y, weights)
    assert_solves_primal(model, X, y, weights)
    penalised = SVC(C=model.C_, **options | {"tol": 1e-9}).fit(X, y, weights)
    assert penalised.margin_ == pytest.approx(model.margin_, rel=1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_default_tol_on_a_lattice_full_of_ties_and_flat_stretches(seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(-2, 3, (16, 2)).astype(float)
    labels = (rows[:, 0] + rng.normal(size=16) > 0).astype(int)
    ones = np.ones(16)
    least, most = least_slack(rows, 2.0 * labels - 1, ones), 2 * np.bincount(labels).min()
    for budget in np.linspace(max(least, 0.01), most, 6)[:-1]:
        model = BudgetSVC(budget=budget, kernel="linear").fit(rows, labels)
        assert_solves_primal(model, rows, labels, ones, rtol=3e-3)


def test_two_points_on_paper():
    # With f = βx each point has slack 1 − β, so β = 1 − B/2; both coefficients are C, so β = 2C.
    model = BudgetSVC(budget=0.5, kernel="linear", tol=1e-9).fit([[-1], [1]], [0, 1])
    assert model.margin_ == pytest.approx(4 / 3)
    assert pytest.approx(3 / 8) == model.C_


def test_a_long_flat_stretch_is_not_taken_for_the_end():
    # Only the tiny second feature separates the classes, and using it takes a huge C.
    rows = np.column_stack([X[:, 0], 1e-4 * SIGNS])
    model = BudgetSVC(budget=1.0, kernel="linear").fit(rows, y)
    assert model.slack(rows, y).sum() == pytest.approx(1.0, rel=1e-3)
    assert model.score(rows, y) == 1


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_units_of_features_and_weights_do_not_matter(unit):
    plain = BudgetSVC(budget_per_row=0.9, kernel="linear").fit(X, y)
    scaled = BudgetSVC(budget_per_row=0.9, kernel="linear").fit(X * unit, y, ONES / unit)
    assert scaled.margin_ == pytest.approx(plain.margin_ * unit, rel=2e-3)
    assert scaled.budget_ == pytest.approx(45 / unit)


def test_a_larger_budget_widens_the_margin_from_the_hard_one():
    margins = [BudgetSVC(budget=B, gamma=1).fit(X, y).margin_ for B in (0, 1e-12, 1, 5, 20, 45)]
    assert margins[0] == SVC(C=np.inf, gamma=1).fit(X, y).margin_
    assert margins[1] == pytest.approx(margins[0], rel=1e-3)
    assert (np.diff(margins[1:]) > 0).all()


@pytest.mark.parametrize(
    ("budget", "error", "cause"),
    [
        (0, NotSeparableError, "hard margin"),
        (1, ValueError, "too small"),
        (50, ValueError, "β = 0"),
        (1e9, ValueError, "β = 0"),
    ],
)
def test_an_unusable_budget_gives_the_usable_range(budget, error, cause):
    with pytest.raises(error, match=cause) as caught:
        BudgetSVC(budget=budget, kernel="linear").fit(X, y)
    least, most = usable_range(caught)
    assert least == pytest.approx(least_slack(X, SIGNS, ONES), rel=1e-3)
    assert most == 50
    assert_solves_primal(BudgetSVC(budget=least, kernel="linear").fit(X, y), X, y, ONES, rtol=1e-2)


def test_the_range_of_separable_classes_starts_at_zero():
    with pytest.raises(ValueError, match="from 0 to below 25 "):
        BudgetSVC(budget=25, gamma=1, class_weight={0: 0.5}).fit(X, y)


def test_no_budget_suits_a_line_through_exclusive_or():
    with pytest.raises(ValueError, match="No usable budget"):
        BudgetSVC(budget=3, kernel="linear").fit([[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1])


@pytest.mark.parametrize(
    "options",
    [
        {"budget": -1},
        {"budget": np.nan},
        {"budget_per_row": "1"},
        {"budget": 1, "budget_per_row": 1},
    ],
)
def test_bad_budgets_are_named(options):
    with pytest.raises(ValueError, match="'budget"):
        BudgetSVC(**options).fit(X, y)


def test_class_weights_count_towards_the_budget():
    model = BudgetSVC(budget_per_row=0.3, class_weight={0: 3}, tol=1e-6).fit(X, y)
    assert model.budget_ == pytest.approx(0.3 * 100)
    assert_solves_primal(model, X, y, np.where(y == 0, 3.0, 1.0))


def test_every_kind_of_input_gives_the_same_model():
    inputs = [("linear", sparse.csr_array(X)), ("precomputed", X @ X.T), (lambda A, B: A @ B.T, X)]
    expected = BudgetSVC(budget=45, kernel="linear", tol=1e-8).fit(X, y).decision_function(X)
    for kernel, data in inputs:
        model = BudgetSVC(budget=45, kernel=kernel, tol=1e-8).fit(data, y)
        assert_allclose(model.decision_function(data), expected, atol=1e-6)


def test_without_a_budget_it_spends_what_the_default_penalty_does():
    model = BudgetSVC().fit(X, y)
    assert model.budget_ == pytest.approx(SVC().fit(X, y).slack(X, y).sum())
    assert model.C_ == 1


def test_a_warm_start_finds_the_same_model_in_either_direction():
    model = BudgetSVC(warm_start=True, tol=1e-6)
    for budget in (20, 2, 45):
        assert_solves_primal(model.set_params(budget=budget).fit(X, y), X, y, ONES)


def test_probabilities_leave_the_boundary_alone_and_are_saved(tmp_path):
    widemargin.save(BudgetSVC(budget=15, probability=True).fit(X, y), tmp_path / "model")
    model, plain = widemargin.load(tmp_path / "model"), BudgetSVC(budget=15).fit(X, y)
    assert (model.budget, model.budget_, model.C_) == (15, 15, plain.C_)
    assert_array_equal(model.decision_function(X), plain.decision_function(X))
    assert np.corrcoef(model.predict_proba(X)[:, 1], plain.decision_function(X))[0, 1] > 0.9


def test_an_indefinite_kernel_meets_its_budget_or_says_why_not():
    refusals = []
    for seed in range(60):
        rows = np.random.default_rng(seed).normal(size=(20, 2))
        labels = rows[:, 0] > np.median(rows[:, 0])
        model = BudgetSVC(budget=8, kernel="sigmoid", gamma=0.7, coef0=1)
        try:
            assert model.fit(rows, labels).slack(rows, labels).sum() == pytest.approx(8, rel=1e-3)
        except ValueError as error:
            refusals.append(str(error))
    assert len(refusals) < 60
    assert any("not positive semi-definite" in text for text in refusals)
    assert all(re.search("usable|not positive semi-definite", text) for text in refusals)


def test_a_step_limit_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        BudgetSVC(budget=5, max_iter=1).fit(X, y)


def test_choosing_the_budget_per_row_by_grid_search():
    rows, labels = make_problem("c_svc", 120, 2, noise=0.2)
    search = GridSearchCV(BudgetSVC(), {"budget_per_row": [0.95, 0.2]}, cv=3).fit(rows, labels)
    assert search.best_params_ == {"budget_per_row": 0.2}
    assert search.best_estimator_.slack(rows, labels).sum() == pytest.approx(24, rel=1e-3)


@parametrize_with_checks([BudgetSVC(tol=1e-10)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
