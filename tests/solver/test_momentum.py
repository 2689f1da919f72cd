"""Leaps along the descent's path, which need thousands of free variables."""

from dataclasses import replace

import pytest
from sklearn.metrics.pairwise import rbf_kernel

from oracles import assert_certified, bits, make_problem
from widemargin.core import Parameters, Trainer

CASES = {
    "c_svc": Parameters(C=100, gamma=0.06),
    "nu_svc": Parameters("nu_svc", nu=0.2, gamma=0.06),
    "epsilon_svr": Parameters("epsilon_svr", C=30),
    "nu_svr": Parameters("nu_svr", C=30, nu=0.1),
}


@pytest.mark.parametrize("kind", CASES)
def test_the_optimum_has_the_same_bits_on_any_threads(kind):
    X, y = make_problem(kind, 3600, 24, noise=2 if "svc" in kind else 0.5)
    model, again = (Trainer(X, y, replace(CASES[kind], n_jobs=n)).fit() for n in (1, 2))
    assert_certified(model, rbf_kernel(X, gamma=model.kernel.gamma), y)
    assert bits(model) == bits(again)


def test_they_save_steps():
    X, y = make_problem("epsilon_svr", 3600, 24)
    model = Trainer(X, y, CASES["epsilon_svr"]).fit()
    assert model.report.converged
    assert model.report.steps.sum() < 45_000  # blocks alone take 58,000
