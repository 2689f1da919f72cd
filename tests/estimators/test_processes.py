"""Threads, forks, signals and memory."""

import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_info, threadpool_limits

from widemargin import SVC
from widemargin.core.runtime import default_threads

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, signals and /proc")

PRELUDE = """
import os, resource, signal, threading, time
import numpy as np
import widemargin

rng = np.random.default_rng(0)

def noise(n_rows, n_features):
    return rng.random((n_rows, n_features)), rng.integers(2, size=n_rows)

def memory(column):
    with open("/proc/self/statm") as file:
        return int(file.read().split()[column]) * resource.getpagesize()
"""


def run(script, prelude=PRELUDE):
    command = [sys.executable, "-c", prelude + textwrap.dedent(script)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def test_the_package_imports_neither_scikit_learn_nor_scipy():
    script = "import sys, widemargin; print(*{name.split('.')[0] for name in sys.modules})"
    assert not {"sklearn", "scipy", "tqdm"} & set(run(script, prelude=""))


def test_fits_in_python_threads_equal_fits_in_turn():
    X, y = make_classification(1000, random_state=0)

    def fit(C):
        return SVC(C=C, probability=True, random_state=0).fit(X, y).predict_proba(X)

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(fit, range(1, 5))), list(map(fit, range(1, 5))))


def test_threadpool_limits_apply_and_lift(monkeypatch):
    before = default_threads()
    with threadpool_limits(1):
        assert default_threads() == 1
        (ours,) = [info for info in threadpool_info() if info["user_api"] == "widemargin"]
        assert ours["num_threads"] == 1
    assert default_threads() == before
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert default_threads() == 1


def test_joblib_workers_share_the_cores(iris):
    parallel = joblib.Parallel(2)
    (threads,) = parallel([joblib.delayed(default_threads)()])
    assert threads <= max(1, joblib.cpu_count() // 2)
    (fitted,) = parallel([joblib.delayed(SVC().fit)(*iris)])
    assert_array_equal(
        fitted.decision_function(iris[0]), SVC().fit(*iris).decision_function(iris[0])
    )


@on_linux
def test_a_fit_after_fork():
    script = """
        X, y = noise(2000, 10)
        expected = widemargin.SVC(n_jobs=2).fit(X, y).dual_coef_
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(0 if (widemargin.SVC(n_jobs=2).fit(X, y).dual_coef_ == expected).all() else 1)
        print(os.wait()[1])
    """
    assert run(script) == ["0"]


@on_linux
def test_ctrl_c_stops_fits_and_predictions():
    # Each job takes many seconds, and Python itself would raise only once it had ended.
    script = """
        signal.signal(signal.SIGINT, signal.default_int_handler)

        def interrupt(job, *arguments):
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            start = time.monotonic()
            try:
                job(*arguments)
            except KeyboardInterrupt:
                print(time.monotonic() - start - 0.3)

        X, y = noise(200_000, 20)
        for estimator in widemargin.SVC(), widemargin.NuSVC(probability=True), widemargin.SVR():
            interrupt(estimator.fit, X, y)
            assert vars(estimator).keys() == estimator.get_params().keys()
        fitted = widemargin.SVC(kernel="laplacian", gamma=50).fit(X[:10_000], y[:10_000])
        interrupt(fitted.decision_function, np.tile(X.astype(np.float32), (5, 1)))
    """
    delays = [float(delay) for delay in run(script)]
    assert len(delays) == 4
    assert max(delays) < 2


@on_linux
def test_a_failed_allocation_is_a_memory_error():
    script = """
        X, y = noise(20_000, 500)
        estimator = widemargin.SVC(max_iter=10)
        resource.setrlimit(resource.RLIMIT_AS, (memory(0) + 2**24, resource.RLIM_INFINITY))
        try:
            estimator.fit(X, y)
        except MemoryError:
            print(hasattr(estimator, "n_features_in_"))
            print(len(estimator.fit(np.eye(2), [0, 1]).support_))
    """
    assert run(script) == ["False", "2"]


@on_linux
def test_memory_is_flat_over_thousands_of_fits():
    script = """
        X, y = noise(60, 20)
        for repeats in 200, 3000:
            for _ in range(repeats):
                widemargin.SVC().fit(X, y).predict(X)
            print(memory(1))
    """
    before, after = map(int, run(script))
    assert after - before < 2**20
