"""Measure one contender on one workload, in the calling process."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from time import perf_counter, sleep
from typing import Any

import numpy as np
from joblib import parallel_config
from scipy.sparse import csr_array, issparse
from sklearn.metrics import accuracy_score, r2_score

from widemargin import _native
from widemargin.bench.contenders import (
    LIBLINEAR,
    OURS,
    Contender,
    UnsupportedError,
    base_estimator,
    build_estimator,
    refusing_fallback,
)
from widemargin.bench.datasets import Dataset
from widemargin.bench.floor import kernel_pass_seconds
from widemargin.bench.kkt import Gram, kkt_gap, pair_coefficients
from widemargin.bench.machine import proc_field
from widemargin.bench.results import serial_share
from widemargin.bench.workloads import Workload
from widemargin.core import Csr, Kernel
from widemargin.core.runtime import default_threads

Figures = dict[str, Any]

# A call is made up to REPEATS times while they take under REPEAT_SECONDS in all, and a very short
# one until LEAST_SECONDS have passed.
REPEATS = 5
REPEAT_SECONDS = 1.0
LEAST_SECONDS = 0.05
# BLAS threads spin for a while after the data is prepared, and would take a short fit's cores.
SETTLE_SECONDS = 0.2
# Rows and columns timed for the floor: enough that packing and starting threads do not count.
FLOOR_SAMPLE = (32_768, 2048)


def timed(call: Callable[[], Any]) -> float:
    start = perf_counter()
    call()
    return perf_counter() - start


def best_time(call: Callable[[], Any], first: float) -> float:
    """The shortest of a few timings, of which the first is already made."""
    best, total, count = first, first, 1
    while total < LEAST_SECONDS or (count < REPEATS and total < REPEAT_SECONDS):
        seconds = timed(call)
        best, total, count = min(best, seconds), total + seconds, count + 1
    return best


def peak_megabytes() -> float | None:
    """The most resident memory since `reset_peak`, where the system reports it."""
    kilobytes = proc_field("self/status", "VmHWM")
    return int(kilobytes.split()[0]) / 1024 if kilobytes else None


def reset_peak() -> float | None:
    """Restart the peak from the memory now in use, and return that."""
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")
        return peak_megabytes()
    return None


def warm_up(contender: Contender, workload: Workload, sparse: bool) -> None:
    """Fit a toy problem, so that loading code counts as neither time nor memory."""
    X = np.eye(20, dtype=contender.dtype)
    with warnings.catch_warnings(action="ignore"):
        base_estimator(contender, workload).fit(csr_array(X) if sparse else X, np.arange(20) % 2)


def gram_of(model: Any, workload: Workload, X: Any) -> Gram:
    kernel = "rbf" if workload.kernel == "callable" else workload.kernel
    return Gram(X, kernel, model.gamma, model.degree, model.coef0)


def recompute_gap(model: Any, workload: Workload, data: Dataset, budget: float) -> Figures:
    problems = [(model, data.y_train)]
    if workload.one_vs_rest:
        positives = model.classes_[-len(model.estimators_) :]
        problems = [
            (part, (data.y_train == label).astype(int))
            for part, label in zip(model.estimators_, positives, strict=True)
        ]
    X = data.X_train.astype(np.float64, copy=False)
    gaps = [kkt_gap(m, gram_of(m, workload, X), y, data.weights, budget) for m, y in problems]
    return {"gap": max(gap for gap, _ in gaps), "gap_is_full": all(full for _, full in gaps)}


def floor_values(model: Any, y: Any) -> int:
    """One kernel value for each training row and support vector, summed over the class pairs."""
    if not hasattr(model, "classes_"):
        return len(y) * len(model.support_)
    labels = np.searchsorted(model.classes_, y)
    sizes = np.bincount(labels)
    pair_rows = sizes[labels[model.support_], None] + sizes
    return int(pair_rows[pair_coefficients(model, labels) > 0].sum())


def measure_floor(model: Any, workload: Workload, data: Dataset) -> Figures:
    """The time that the solver's fused loop needs for `floor_values`, scaled from a sample."""
    X = data.X_train
    rows = np.arange(min(X.shape[0], FLOOR_SAMPLE[0]))
    columns = np.random.default_rng(0).permutation(rows)[: FLOOR_SAMPLE[1]]
    X = X[: len(rows)]
    X = Csr(X.data, X.indices, X.indptr, X.shape) if issparse(X) else X
    kernel = Kernel(workload.kernel, model.gamma, model.degree, model.coef0)
    seconds = min(kernel_pass_seconds(X, rows, columns, kernel) or 0 for _ in range(REPEATS))
    values = floor_values(model, data.y_train)
    return {"floor_values": values, "floor": values * seconds / (len(rows) * len(columns)) or None}


def measure(
    contender: Contender,
    workload: Workload,
    data: Dataset,
    gap_budget: float = 0,
    fit_limit: Callable[[], AbstractContextManager[Any]] = nullcontext,
    predict_limit: Callable[[], AbstractContextManager[Any]] = nullcontext,
) -> Iterator[Figures]:
    """Yield the fields of a `Measurement` as they become known, so that a time-out loses none."""
    data = data.map(lambda X: X.astype(contender.dtype, copy=False))
    weights = {} if data.weights is None else {"sample_weight": data.weights}
    model = build_estimator(contender, workload)
    warm_up(contender, workload, issparse(data.X_train))
    sleep(SETTLE_SECONDS)

    fits: list[tuple[float, float]] = []  # each one's time, and the time that helpers gained it

    def fit() -> None:
        gained = _native.seconds_gained()
        seconds = timed(lambda: model.fit(data.X_train, data.y_train, **weights))
        fits.append((seconds, _native.seconds_gained() - gained))

    # With threads, a parallel search starts no processes and its memory is counted.
    backend = parallel_config(backend="threading") if workload.grid else nullcontext()
    with backend, warnings.catch_warnings(record=True, action="always") as caught:
        before = reset_peak()
        with fit_limit(), refusing_fallback():
            first = timed(fit)
        peak = peak_megabytes()
        yield {
            "fit": best_time(fit, first),
            "memory": peak - before if peak and before else None,
            "cv_score": float(model.best_score_) if workload.grid else None,
            "notes": sorted(
                {str(w.message) for w in caught or [] if "Convergence" in w.category.__name__}
            ),
        }
    if contender == OURS and default_threads() > 1:
        yield {"serial_share": serial_share(*min(fits), default_threads())}

    with suppress(UnsupportedError):
        yield from measure_prediction(model, workload, data, predict_limit)

    if contender == LIBLINEAR:  # It penalises the intercept, which is another problem.
        return
    model = model.best_estimator_ if workload.grid else model
    if gap_budget:
        yield recompute_gap(model, workload, data, gap_budget)
    if not workload.one_vs_rest:
        yield {"support_vectors": len(model.support_)}
        fused = workload.kernel not in ("linear", "precomputed", "callable")
        if contender == OURS and fused and not workload.grid:
            yield measure_floor(model, workload, data)


def measure_prediction(
    model: Any, workload: Workload, data: Dataset, limit: Callable[[], AbstractContextManager[Any]]
) -> Iterator[Figures]:
    answers = []
    with limit(), refusing_fallback():
        first = timed(lambda: answers.append(model.predict(data.X_test)))
    if workload.estimator == "OneClassSVM":
        score = np.mean(answers[0] == 1)
    else:
        score = (accuracy_score if workload.classifies else r2_score)(data.y_test, answers[0])
    yield {"predict": best_time(lambda: model.predict(data.X_test), first), "score": float(score)}
    if workload.one_row:
        row = data.X_test[:1]
        first = timed(lambda: model.predict(row))
        yield {"one_row": best_time(lambda: model.predict(row), first)}
