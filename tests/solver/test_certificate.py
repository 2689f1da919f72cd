"""A fit that claims convergence has it, by a recomputation; one that falls short says so."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel

from oracles import (
    assert_certified,
    assert_feasible,
    coefficient_table,
    dual_objective,
    kernel_matrix,
    make_problem,
    model_gap,
)
from widemargin.core import Kernel, Parameters, Trainer
from widemargin.core.convergence import Stop, shortfall
from widemargin.core.parameters import KINDS


def fit_and_check(X, y, parameters, weights=None, dtype=np.float64, start=None):
    model = Trainer(X, y, parameters, weights).fit(start=start)
    assert_certified(model, kernel_matrix(X, X, model.kernel, dtype), y, weights)
    return model


@settings(max_examples=50)
@given(
    kind=st.sampled_from(KINDS),
    kernel=st.sampled_from(["poly", "rbf", "laplacian"]),
    n_rows=st.integers(12, 300),
    n_features=st.integers(8, 40),
    n_classes=st.integers(2, 3),
    C=st.floats(0.01, 100),
    nu=st.floats(0.2, 0.6),
    tol=st.sampled_from([1e-2, 1e-3, 1e-6]),
    shrinking=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_the_kkt_conditions_hold(kind, kernel, n_rows, n_features, n_classes, seed, **numbers):
    X, y = make_problem(kind, n_rows, n_features, seed=seed, n_classes=n_classes)
    weights = np.random.default_rng(seed).uniform(0.8, 1.2, n_rows)
    fit_and_check(X, y, Parameters(kind, kernel, coef0=1, **numbers), weights)


@pytest.mark.parametrize(("C", "tol"), [(1e4, 1e-3), (1, 1e-8), (1e4, 1e-8)])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("kind", ["c_svc", "epsilon_svr", "nu_svr"])
def test_large_c_and_tight_tolerance(kind, kernel, C, tol):
    X, y = make_problem(kind, 300)
    fit_and_check(X, y, Parameters(kind, kernel, C=C, tol=tol), dtype=np.longdouble)


DISTORTIONS = {
    "mixed units": lambda X: X * np.logspace(-3, 3, X.shape[1]),
    "far from the origin": lambda X: X + 1e6,
    "huge": lambda X: X * 1e30,
    "tiny": lambda X: X * 1e-30,
    "two distant clusters": lambda X: X + 1e4 * (np.arange(len(X)) % 2)[:, None],
    "repeated rows": lambda X: X[np.arange(len(X)) % 280],
}


@pytest.mark.parametrize("n_features", [5, 40])
@pytest.mark.parametrize("distortion", DISTORTIONS)
@pytest.mark.parametrize("kind", ["c_svc", "one_class", "epsilon_svr"])
def test_unscaled_data(kind, distortion, n_features):
    X, y = make_problem(kind, 300, n_features)
    gamma = 1 / n_features if distortion == "two distant clusters" else "scale"
    fit_and_check(DISTORTIONS[distortion](X), y, Parameters(kind, C=100, gamma=gamma, tol=1e-6))


@pytest.mark.parametrize("tol", [1e-3, 1e-8])
@pytest.mark.parametrize("distortion", ["mixed units", "far from the origin"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_reported_objective_is_as_accurate_as_tol_implies(kind, distortion, tol):
    X, y = make_problem(kind, 300)
    X = DISTORTIONS[distortion](X)
    model = Trainer(X, y, Parameters(kind, C=100, nu=0.8, tol=tol)).fit()
    a = coefficient_table(model)[:, 0]
    expected = dual_objective(kernel_matrix(X, X, model.kernel), y, a, model.parameters)
    # A gap of tol leaves the objective up to about tol · ‖a‖₁ above the optimum.
    assert abs(model.report.objectives[0] - expected) <= tol * np.abs(a).sum()


@pytest.mark.parametrize("kind", ["c_svc", "epsilon_svr", "nu_svr"])
def test_a_linear_model_on_unscaled_data(kind):
    X, y = make_problem(kind, 300)
    X = X * np.logspace(-1, 3, 5) + 1e3
    fit_and_check(X, y, Parameters(kind, "linear"), dtype=np.longdouble)


@pytest.mark.parametrize("n_rows", [60, 400])
@pytest.mark.parametrize("kind", ["c_svc", "one_class", "epsilon_svr", "nu_svr"])
def test_an_indefinite_kernel_reaches_a_kkt_point(kind, n_rows):
    X, y = make_problem(kind, n_rows)
    model = fit_and_check(X, y, Parameters(kind, "sigmoid", gamma=0.5, coef0=-1))
    assert np.linalg.eigvalsh(kernel_matrix(X, X, model.kernel))[0] < -1


@pytest.mark.parametrize("kind", ["epsilon_svr", "nu_svr"])
def test_small_targets_give_the_same_model_scaled(kind):
    X, y = make_problem(kind, 300)
    large = fit_and_check(X, y, Parameters(kind))
    small = fit_and_check(X, 1e-4 * y, Parameters(kind, C=1e-4, epsilon=1e-5))
    assert_allclose(1e4 * small.predict(X), large.predict(X), atol=1e-2)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("max_iter", [-1, 700])
def test_rows_that_arrive_in_several_batches(kind, max_iter):
    X, y = make_problem(kind, 4700, 2)
    model = Trainer(X, y, Parameters(kind, nu=0.6, max_iter=max_iter)).fit()
    K = rbf_kernel(X, gamma=model.kernel.gamma)
    if model.report.converged:
        assert_certified(model, K, y)
    else:
        assert max_iter > 0
        assert_feasible(model)
        excess = model.report.gaps[0] / model_gap(model, K, y) - 1
        # nu-SVC's gap also counts how far its margin is from ±1.
        assert excess > -1e-6 if kind == "nu_svc" else abs(excess) < 1e-6


@pytest.mark.parametrize("kind", KINDS)
def test_many_wide_support_vectors_share_their_values_in_the_check(kind):
    X, y = make_problem(kind, 2100, 100)
    model = Trainer(X, y, Parameters(kind, C=2, nu=0.4, gamma=0.04)).fit()
    assert len(model.support) > 1100
    assert_certified(model, rbf_kernel(X, gamma=0.04), y)


def test_a_tiny_nu_leaves_few_outliers():
    X, y = make_problem("one_class", 300)
    model = fit_and_check(X, y, Parameters("one_class", nu=1e-6))
    assert model.decision_values(X).min() >= -1e-3 * abs(model.intercept[0])
    assert (model.predict(X) == 1).mean() > 0.8


def test_nu_svc_measures_its_gap_after_rescaling():
    X, y = make_problem("nu_svc", 300)
    model = fit_and_check(X, y, Parameters("nu_svc", nu=0.1))
    assert np.abs(model.dual_coef).max() > 20  # the factor by which the rescaling widens the gap


@pytest.mark.parametrize("change", [{"C": 1.1, "nu": 0.52}, {"C": 0.9, "nu": 0.48}, {"tol": 1e-7}])
@pytest.mark.parametrize("kind", KINDS)
def test_a_warm_start_reaches_the_same_optimum(kind, change):
    X, y = make_problem(kind, 400)
    first = Parameters(kind, tol=1e-5)
    start, second = Trainer(X, y, first).fit(), replace(first, **change)
    warm, cold = fit_and_check(X, y, second, start=start), Trainer(X, y, second).fit()
    assert_allclose(warm.decision_values(X), cold.decision_values(X), atol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_a_start_at_the_optimum_needs_few_steps(kind):
    X, y = make_problem(kind, 400, n_classes=3)
    start = Trainer(X, y, Parameters(kind, tol=1e-7)).fit()
    again = fit_and_check(X, y, Parameters(kind), start=start)
    assert again.report.steps.sum() <= start.report.steps.sum() / 5


@pytest.mark.parametrize("n_rows", [200, 201])
@pytest.mark.parametrize("kind", KINDS)
def test_a_start_from_other_data_does_no_harm(kind, n_rows):
    start = Trainer(*make_problem(kind, n_rows, seed=1), Parameters(kind, C=50)).fit()
    fit_and_check(*make_problem(kind, 200), Parameters(kind), start=start)


@pytest.mark.parametrize("kind", KINDS)
def test_every_model_on_a_path_is_certified(kind):
    X, y = make_problem(kind, 300, 30)
    path = [Parameters(kind, C=C, nu=nu) for C, nu in [(0.1, 0.7), (1, 0.5), (30, 0.2)]]
    folds = [(np.arange(300) % 3 != fold).astype(float) for fold in range(2)]
    trainer = Trainer(X, y, path[0])
    K = kernel_matrix(X, X, trainer.kernel)
    for weights, fitted in zip(folds, trainer.fit_paths(path, folds), strict=True):
        for step in range(len(path)):
            assert_certified(fitted.model(step), K, y, weights)


@pytest.mark.parametrize("kind", ["c_svc", "one_class", "epsilon_svr"])
def test_max_iter_returns_the_model_so_far_with_its_true_gap(kind):
    X, y = make_problem(kind, 300)
    model = Trainer(X, y, Parameters(kind, max_iter=10)).fit()
    assert_feasible(model)
    assert (model.report.stops[0], model.report.steps[0]) == (Stop.STEP_LIMIT, 10)
    gap = model_gap(model, kernel_matrix(X, X, model.kernel), y)
    assert_allclose(model.report.gaps, gap, rtol=1e-6)
    assert f"max_iter=10. The KKT gap is {gap:.3g}" in shortfall(model.report, model.parameters)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
def test_steps_at_the_level_of_rounding_do_not_go_on_and_drift(kernel, seed):
    X, y = make_problem("one_class", 200, seed=seed)
    K = kernel_matrix(X, X, Kernel("rbf", 0.2))
    parameters = Parameters("one_class", kernel, gamma=0.2, tol=1e-20)
    model = Trainer(X if kernel == "rbf" else K, y, parameters).fit()
    assert model.report.steps[0] < 10_000
    assert model_gap(model, K, y) < 1e-12


@pytest.mark.parametrize("kind", KINDS)
def test_a_tolerance_below_rounding_ends_with_a_remedy(kind):
    X, y = make_problem(kind, 200)
    model = Trainer(X, y, Parameters(kind, tol=1e-20)).fit()
    assert "raise tol" in shortfall(model.report, model.parameters)
    assert model_gap(model, kernel_matrix(X, X, model.kernel), y) < 1e-9


def test_overflow_is_an_error_that_names_its_cause():
    X, y = make_problem("c_svc", 50)
    with pytest.raises(ValueError, match="overflow"):
        Trainer(X, y, Parameters(kernel="poly", degree=70, gamma=4000)).fit()
