"""The row cache gives the kernel's own sums, whatever it has kept, moved or dropped."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from oracles import kernel_matrix, make_problem
from widemargin import _native
from widemargin.core import Kernel

ROWS = 400
X, _ = make_problem("c_svc", ROWS, 6)
KERNEL = Kernel("rbf", 0.2)
K = kernel_matrix(X, X, KERNEL)


def solver_turns(rng):
    """Moves within an active set that shrinks and is restored, with sums for the rows outside."""
    everyone = active = np.arange(ROWS)
    for action in rng.choice(["move", "shrink", "catch up", "restore"], 40, p=[0.5, 0.3, 0.1, 0.1]):
        if action in ("shrink", "restore"):
            pool = active if action == "shrink" else everyone
            active = rng.permutation(pool)[: int(len(pool) * rng.uniform(0.4, 1)) + 5]
        outside = np.setdiff1d(everyone, active)
        targets = outside if action == "catch up" and len(outside) else active
        sources = rng.permutation(active)[: rng.choice([1, 10, 40, 300])]
        forecast = ROWS if rng.random() < 0.1 else 0
        yield forecast, sources, rng.normal(size=len(sources)), targets


@given(st.integers(0, 2**32), st.sampled_from([3, 20, 70, 200, 2 * ROWS]))
def test_sums_do_not_depend_on_what_is_cached(seed, rows_that_fit):
    native = _native.TrainingKernel.of_rows(X, KERNEL.to_native(), False, 1)
    turns = list(solver_turns(np.random.default_rng(seed)))
    cached = _native.replay_cache(native, rows_that_fit * ROWS * 8, turns)
    assert cached == _native.replay_cache(native, 0, turns)
    for (_, sources, weights, targets), sums in zip(turns, cached, strict=True):
        assert_allclose(sums, weights @ K[np.ix_(sources, targets)], atol=1e-12)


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


def test_a_callable_sums_no_sources_to_zero():
    native = _native.TrainingKernel.of_callback(lambda a, b: K[np.ix_(a, b)], K.diagonal(), 2**20)
    assert _native.kernel_sums(native, [], [], [0, 1], False, 1).tolist() == [0, 0]
