"""Schedulers for the tests: a real cluster of processes, and the calling thread."""

import dask
import pytest
from distributed import Client, LocalCluster

from widemargin.dask import driver


@pytest.fixture(autouse=True)
def _small_rounds(monkeypatch):
    """So that a few hundred rows take several rounds, as millions would."""
    monkeypatch.setattr(driver, "BATCH_ROWS", 32)
    monkeypatch.setattr(driver, "FIRST_TESTED_ROWS", 128)


@pytest.fixture
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client
