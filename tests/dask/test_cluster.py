"""On a real cluster of processes."""

import logging
import os
import signal

import dask.array as da
import joblib
import numpy as np
import pytest
from distributed import get_task_stream
from scipy import sparse

import widemargin.dask
from dask_checks import assert_optimal, estimator_for, fit_in_chunks, problem
from widemargin import SVC, SVCCV, SVRCV

pytestmark = pytest.mark.usefixtures("client")


@pytest.mark.parametrize("n_classes", [2, 4, 0])
def test_the_optimum_is_that_of_a_local_fit(n_classes):
    X, y = problem(n_classes)
    fitted = fit_in_chunks(estimator_for(n_classes, C=10), X, y)
    assert_optimal(fitted, X, y)
    predictions = widemargin.dask.predict(fitted, da.from_array(X, (250, 2)))
    np.testing.assert_array_equal(predictions.compute(), fitted.predict(X))


def test_scale_and_balanced_are_taken_over_all_chunks():
    X, y = problem(3)
    y = np.minimum(y, 1)
    order = np.lexsort((X[:, 0], y))  # no chunk resembles the whole
    X, y, weights = X[order], y[order], np.linspace(0, 3, len(y))
    fitted = fit_in_chunks(estimator_for(2, class_weight="balanced"), X, y, weights)
    assert_optimal(fitted, X, y, weights)


def test_filtered_sparse_rows_with_labels_chunked_otherwise():
    X, y = problem(3)
    X[abs(X) < 0.5] = 0
    y = np.array(["pear", "fig", "apple"])[y]
    keep = np.arange(len(y)) % 200 >= 110  # which empties every other chunk
    rows = da.from_array(X, (100, 2))[da.from_array(keep, 100)].map_blocks(sparse.csr_array)
    fitted = widemargin.dask.fit(estimator_for(3), rows, da.from_array(y[keep], 70))
    assert_optimal(fitted, X[keep], y[keep])


def test_nan_in_a_remote_chunk_is_named():
    X, y = problem()
    X[400, 1] = np.nan
    with pytest.raises(ValueError, match="starts at row 340: Input X contains NaN"):
        fit_in_chunks(SVC(), X, y)


def test_the_input_is_computed_once(tmp_path):
    def expensive(block):
        with open(tmp_path / "calls", "a") as calls:
            calls.write("x")
        return block

    X, y = problem()
    table = da.from_array(np.c_[X, y], (200, -1)).map_blocks(expensive, meta=np.empty((0, 0)))
    widemargin.dask.fit(SVC(), table[:, :-1], table[:, -1])
    assert (tmp_path / "calls").read_text() == "xxx"


@pytest.mark.parametrize(("search", "n_classes"), [(SVCCV, 3), (SVRCV, 0)])
def test_a_search_spreads_over_the_cluster(search, n_classes):
    X, y = problem(n_classes, 150)
    settings = {"Cs": [1, 10], "gammas": [0.1, 1], "cv": 3, "tol": 1e-6}
    local = search(**settings).fit(X, y)
    with get_task_stream() as stream, joblib.parallel_config(backend="dask"):
        spread = search(**settings).fit(X, y)
    assert len(stream.data) >= 2
    assert spread.best_params_ == local.best_params_
    scores = [each.cv_results_["mean_test_score"] for each in (spread, local)]
    np.testing.assert_allclose(*scores, atol=1e-4)


def test_a_worker_killed_midway_changes_nothing(client, caplog):
    X, y = problem(3)
    undisturbed = fit_in_chunks(estimator_for(3), X, y)
    killed = []

    def kill_a_holder_of_chunks(record):
        if record.args[0] == 2:
            holders = (at for key, at in client.who_has().items() if "checked_chunk" in str(key))
            address = next(at[0] for at in holders if at)
            killed.append(client.run(os.getpid, workers=[address])[address])
            os.kill(killed[0], signal.SIGKILL)
        return True

    caplog.set_level(logging.INFO, "widemargin.dask")
    logger = logging.getLogger("widemargin.dask")
    logger.addFilter(kill_a_holder_of_chunks)
    try:
        fitted = fit_in_chunks(estimator_for(3), X, y)
    finally:
        logger.removeFilter(kill_a_holder_of_chunks)
    assert killed
    assert max(record.args[0] for record in caplog.records if record.name == logger.name) > 2
    assert_optimal(fitted, X, y)
    np.testing.assert_array_equal(fitted.dual_coef_, undisturbed.dual_coef_)
    client.wait_for_workers(2)  # its replacement must have started before the cluster can close
