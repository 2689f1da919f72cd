"""The first problems of the stress run; `python tests/stress.py --seed N` repeats one."""

import pytest

import stress

# Problems at the edge of float64: drifting sums, linear weights far from the origin, scores too
# large to hold the tolerance, saturated sigmoids, and sparse rows whose norms cancel.
AT_THE_EDGE = [183, 194, 400, 455, 773, 923, 1115, 1873, 2099, 2226, 2413, 3959, 4162, 4278, 4287]


@pytest.mark.parametrize("seed", [*range(40), *AT_THE_EDGE])
def test_a_random_problem(seed):
    verdict, details, _ = stress.judge(stress.random_problem(seed))
    assert verdict in stress.ACCEPTABLE, details
