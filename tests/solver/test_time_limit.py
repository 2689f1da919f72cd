"""A fit that runs out of time on large data returns without a pass over all the rows."""

from dataclasses import replace

import numpy as np
import pytest

from widemargin.core import Parameters, Trainer
from widemargin.core.convergence import Stop


@pytest.mark.parametrize("kind", ["nu_svc", "one_class", "nu_svr"])
def test_rows_that_never_arrived_have_no_part_in_the_model(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200_000, 4))
    y = X[:, 0] > 0 if kind == "nu_svc" else X[:, 0]
    model = Trainer(X, y, Parameters(kind, max_time=1e-9)).fit()
    assert model.report.stops.tolist() == [Stop.TIME_LIMIT]
    assert model.report.gaps[0] > model.parameters.tol
    assert 0 < len(model.support) <= 1024  # a finished fit has at least nu · 200,000
    assert np.isfinite(model.decision_values(X[:100])).all()


def test_a_stopped_fit_can_be_resumed():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(4000, 4))
    y = X[:, 0] + 0.5 * rng.normal(size=4000) > 0
    parameters = Parameters("nu_svc", tol=1e-6)
    stopped = Trainer(X, y, replace(parameters, max_time=1e-9)).fit()
    resumed, cold = (Trainer(X, y, parameters).fit(start=start) for start in (stopped, None))
    assert resumed.report.converged
    np.testing.assert_allclose(resumed.decision_values(X), cold.decision_values(X), atol=1e-4)


# One slow core would take 0.35 s, and many threads are no promise of many cores.
@pytest.mark.parametrize(("max_time", "has_table"), [(1e-9, False), (0.3, False), (1e4, True)])
def test_a_table_for_many_fits_is_begun_only_if_there_is_time(max_time, has_table):
    X = np.random.default_rng(2).normal(size=(4000, 600))
    trainer = Trainer(X, X[:, 0] > 0, Parameters(max_time=max_time, n_jobs=8))
    trainer.share_kernel_values()
    assert (trainer._table_bytes > 0) == has_table
