"""The linear kernel's starts, on rows that are long enough to reach each of them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from oracles import assert_certified, make_problem
from widemargin.core import Parameters, Trainer
from widemargin.core.parameters import KINDS

LAYOUTS = {
    "plain": lambda X: X,
    "float32": lambda X: X.astype(np.float32),
    "off centre": lambda X: X + 3,
    "unscaled": lambda X: X * np.geomspace(0.1, 30, X.shape[1]),
    "unit rows": lambda X: X / np.linalg.norm(X, axis=1, keepdims=True),
    "sparse": lambda X: csr_array(np.where(X > 0.6, X, 0)),
}


@pytest.mark.parametrize(("n_rows", "n_features"), [(700, 37), (900, 67), (800, 211)])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("kind", KINDS)
def test_the_gap_holds_and_the_weights_predict(kind, layout, n_rows, n_features):
    X, y = make_problem(kind, n_rows, n_features, noise=1)
    rows = LAYOUTS[layout](X + (kind == "one_class"))
    model = Trainer(rows, y, Parameters(kind, "linear", nu=0.7)).fit()
    X = rows.toarray() if layout == "sparse" else rows.astype(float)
    K = X @ X.T
    assert_certified(model, K, y)
    expected = K[:, model.support] @ model.dual_coef[0] + model.intercept
    assert_allclose(model.decision_values(rows)[:, 0], expected, atol=1e-8 * np.abs(K).max())


@pytest.mark.parametrize("kind", ["c_svc", "epsilon_svr"])
def test_noisy_wide_rows_are_not_left_to_working_sets(kind):
    """Without Newton's method these take over 40 steps for each row."""
    X, y = make_problem(kind, 4000, 300, noise=1)
    report = Trainer(X, y, Parameters(kind, "linear")).fit().report
    assert report.converged
    assert report.steps.max() < 25 * len(X)


@pytest.mark.parametrize(("n_rows", "n_features"), [(280, 100), (600, 250)])
def test_one_huge_feature_among_few_rows_is_left_to_newton(n_rows, n_features):
    """Working sets take hundreds of thousands of steps."""
    X, y = make_problem("epsilon_svr", n_rows, n_features)
    X[:, 0] *= 1e4
    report = Trainer(X, y, Parameters("epsilon_svr", "linear", C=10)).fit().report
    assert report.converged
    assert report.steps.max() < 20_000
