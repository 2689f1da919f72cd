"""The first problems of the stress run; `python tests/stress.py --seed N` repeats one."""

import pytest

import stress


@pytest.mark.parametrize("seed", range(40))
def test_a_random_problem(seed):
    verdict, details, _ = stress.judge(stress.random_problem(seed))
    assert verdict in stress.ACCEPTABLE, details
