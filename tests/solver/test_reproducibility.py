"""Threads and the cache change how long a fit takes, and not one bit of its result."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.metrics.pairwise import rbf_kernel

from oracles import assert_certified, bits, make_problem
from widemargin.core import Parameters, Trainer
from widemargin.core.parameters import KINDS


def wide_problem(kind, n_rows=2500, n_classes=2):
    """Wide enough to be worth caching, of low rank so that rows are shrunk and revisited."""
    X, y = make_problem(kind, n_rows, 4, n_classes=n_classes)
    return X @ np.random.default_rng(0).normal(size=(4, 120)), y


def assert_reproducible(X, y, parameters):
    first = Trainer(X, y, replace(parameters, n_jobs=1)).fit()
    assert first.report.converged
    for n_jobs, cache_size in [(2, 200), (2, 6), (3, 1), (1, 1e-3)]:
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


def test_batches_that_arrive_before_the_cache_is_used():
    assert_reproducible(*wide_problem("one_class", 12500), Parameters("one_class", nu=0.125))


@pytest.mark.parametrize("kind", KINDS)
def test_so_many_support_vectors_that_the_cache_takes_the_whole_matrix(kind):
    X, y = make_problem(kind, 1500, 120, noise=3)
    model = assert_reproducible(X, y, Parameters(kind))
    assert len(model.support) > 700
    assert_certified(model, rbf_kernel(X, gamma=model.kernel.gamma), y)


def test_several_classes():
    assert_reproducible(*wide_problem("c_svc", n_classes=4), Parameters())


@pytest.mark.parametrize("n_classes", [4, 13])
def test_pairs_that_share_their_classes_values(n_classes):
    assert_reproducible(*make_problem("c_svc", 700, 130, n_classes=n_classes), Parameters())


def test_sparse_classes_whose_tables_depend_on_the_caches_size():
    X, y = make_problem("c_svc", 2100, 900, n_classes=7)
    X = X * (X > 1.6)
    model = assert_reproducible(csr_array(X), y, Parameters(C=5))
    assert_certified(model, rbf_kernel(X, gamma=model.kernel.gamma), y)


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
    K = rbf_kernel(X, gamma=shrunk.kernel.gamma)
    assert_certified(shrunk, K, y)
    assert_certified(whole, K, y)
    assert_allclose(shrunk.report.objectives, whole.report.objectives, rtol=1e-8)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rank", [3, 400])
def test_rows_wide_enough_for_a_trial_of_the_whole_matrix(kind, rank):
    X, y = make_problem(kind, 600, rank)
    X = X @ np.random.default_rng(0).normal(size=(rank, 400))
    model = assert_reproducible(X, y, Parameters(kind, C=3))
    assert bits(Trainer(X, y, Parameters(kind, C=3, max_time=1e4)).fit()) == bits(model)
    assert_certified(model, rbf_kernel(X, gamma=model.kernel.gamma), y)


@pytest.mark.parametrize("rare", [1, 2, 5, 9, 30])
def test_a_trial_whose_sample_lacks_a_class_or_cannot_meet_nu(rare):
    X, _ = make_problem("nu_svc", 600, 400)
    y = (np.arange(600) >= 600 - rare).astype(int)
    model = assert_reproducible(X, y, Parameters("nu_svc", nu=1.9 * rare / 600))
    assert_certified(model, rbf_kernel(X, gamma=model.kernel.gamma), y)
