"""Threads and the cache change how long a fit takes, and not one bit of its result."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from oracles import assert_certified, make_problem
from widemargin import _native
from widemargin.core import Parameters, Trainer
from widemargin.core.parameters import KINDS


def bits(model):
    arrays = [model.support, model.dual_coef, model.intercept, *vars(model.report).values()]
    return [array.tobytes() for array in arrays]


def wide_problem(kind, n_rows=2500, n_classes=2):
    """Wide enough to be worth caching, of low rank so that rows are shrunk and revisited."""
    X, y = make_problem(kind, n_rows, 4, n_classes=n_classes)
    return X @ np.random.default_rng(0).normal(size=(4, 120)), y


def assert_reproducible(X, y, parameters):
    first = Trainer(X, y, replace(parameters, n_jobs=1)).fit()
    assert first.report.converged
    for n_jobs, cache_size in [(2, 200), (3, 2), (1, 1e-3)]:
        again = Trainer(X, y, replace(parameters, n_jobs=n_jobs, cache_size=cache_size)).fit()
        assert bits(again) == bits(first), f"n_jobs={n_jobs}, cache_size={cache_size}"
    return first


@pytest.mark.parametrize("kind", KINDS)
def test_every_formulation(kind):
    assert_reproducible(*wide_problem(kind), Parameters(kind, nu=0.4))


def test_folds_that_lack_the_memory_to_run_side_by_side():
    X, y = make_problem("c_svc", 9000, 4)
    folds = np.arange(9000, dtype=np.int32) % 5
    roomy, cramped = (
        Trainer(X, y, Parameters(n_jobs=5, cache_size=size)).fit_with_held_out(folds)[1]
        for size in (200, 1)
    )
    assert roomy.all()
    assert roomy.tobytes() == cramped.tobytes()


@pytest.mark.parametrize("kind", KINDS)
def test_batches_that_are_prepared_beside_the_descent(kind):
    assert_reproducible(*make_problem(kind, 9000, 4), Parameters(kind, nu=0.4))


def test_batches_that_arrive_through_the_cache():
    assert_reproducible(*wide_problem("one_class", 17000), Parameters("one_class", nu=0.03))


def test_several_classes():
    assert_reproducible(*wide_problem("c_svc", n_classes=4), Parameters())


@pytest.mark.parametrize("n_classes", [4, 13])
def test_pairs_that_share_their_classes_values(n_classes):
    assert_reproducible(*make_problem("c_svc", 700, 130, n_classes=n_classes), Parameters())


def test_a_tolerance_that_needs_float64():
    assert_reproducible(*wide_problem("c_svc", 1500), Parameters(C=10, tol=1e-9))


@pytest.mark.parametrize("C", [0.02, 10])
def test_a_linear_kernel(C):
    assert_reproducible(*make_problem("c_svc", 2000, 120), Parameters(kernel="linear", C=C))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_sparse_rows(kernel):
    X, y = make_problem("c_svc", 1500, 500)
    assert_reproducible(csr_array(X * (X > 1.3)), y, Parameters(kernel=kernel, C=0.05))


def test_a_tiny_cache_and_shrinking_leave_the_optimum_alone():
    X, y = wide_problem("c_svc")
    parameters = Parameters(C=10, tol=1e-6, cache_size=0.1)
    shrunk, whole = (Trainer(X, y, replace(parameters, shrinking=s)).fit() for s in (True, False))
    norms = (X * X).sum(axis=1)
    K = np.exp(-shrunk.kernel.gamma * (norms[:, None] + norms - 2 * X @ X.T))
    assert_certified(shrunk, K, y)
    assert_certified(whole, K, y)
    assert_allclose(shrunk.report.objectives, whole.report.objectives, rtol=1e-8)


@given(st.integers(1, 8), st.lists(st.integers(0, 12), min_size=20, max_size=200))
def test_the_cache_evicts_as_a_naive_lru_does(capacity, keys):
    oldest_first, holders = [], {}
    for key, (found, slot) in zip(keys, _native.replay_lru(capacity, keys), strict=True):
        assert found == (key in oldest_first)
        oldest_first = [*(other for other in oldest_first if other != key), key][-capacity:]
        assert not found or holders[slot] == key
        assert 0 <= slot < capacity
        holders[slot] = key
        assert sorted(holders.values()) == sorted(oldest_first)
