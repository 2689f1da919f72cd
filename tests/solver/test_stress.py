"""A slice of the stress run; `python tests/stress.py --seed N` repeats one problem."""

import numpy as np
import pytest

import stress
from widemargin.core import Parameters, Trainer

# Problems at the edge of float64.
DRIFTING_SUMS = [773, 1115, 1873, 4278]
LINEAR_FAR_FROM_THE_ORIGIN = [923, 4287]
ROUNDING_NEAR_TOL = [183, 400, 455, 2099, 2226, 2413, 3313]
SIGMOID = [194, 3959, 4162]


@pytest.mark.parametrize(
    "seed", [*range(40), *DRIFTING_SUMS, *LINEAR_FAR_FROM_THE_ORIGIN, *ROUNDING_NEAR_TOL, *SIGMOID]
)
def test_a_random_problem(seed):
    verdict, details, _ = stress.judge(stress.random_problem(seed))
    assert verdict in stress.ACCEPTABLE, details


def test_nu_svr_interpolates_targets_that_are_lost_in_the_rounding_of_c():
    X = np.random.default_rng(0).normal(size=(200, 5))
    y = 1e-5 * np.sin(X[:, 0])
    model = Trainer(X, y, Parameters("nu_svr", C=1e5, tol=1e-6)).fit()
    assert model.report.converged
    np.testing.assert_allclose(model.predict(X), y, rtol=0, atol=1e-6 * y.std())


def test_gains_within_rounding_do_not_keep_a_fit_going():
    """No margin is left here, and the last steps go round in circles, each seeming to gain."""
    report = stress.random_problem(4587).trainer().fit().report
    assert not report.converged
    assert report.steps.max() < 5_000_000
