"""Settings shared by all the tests."""

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("oracles", "dask_checks")

# The same examples on every run, however busy the machine.
settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")
