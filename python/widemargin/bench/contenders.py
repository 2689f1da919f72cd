"""Who takes part, and the estimator that each one brings to a workload."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from typing import Any

from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from widemargin.bench.workloads import Workload

FOLDS = 5
# Enough for LIBLINEAR to converge; its default of 1,000 passes stops it early.
LIBLINEAR_PASSES = 100_000


@dataclass(frozen=True)
class Contender:
    """A library, and the way in which it is run."""

    name: str
    module: str
    dtype: str = "float64"
    params: dict[str, Any] = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)

    @property
    def is_ours(self) -> bool:
        return self.module == "widemargin"


OURS = Contender("widemargin", "widemargin")
AVX2 = Contender("avx2", "widemargin", environment={"WIDEMARGIN_SIMD": "avx2"})
ONE_THREAD = Contender("one-thread", "widemargin", params={"n_jobs": 1})
PLAIN_FIT = Contender("no-probability", "widemargin", params={"probability": False})
GRID_SEARCH = Contender("grid-search", "widemargin")
LIBSVM = Contender("scikit-learn", "sklearn.svm")
LIBLINEAR = Contender("liblinear", "sklearn.svm")
INTELEX = [
    Contender(f"intelex-{dtype}", "sklearnex.svm", dtype) for dtype in ("float32", "float64")
]

PEERS = {peer.name: peer for peer in (*INTELEX, LIBSVM, LIBLINEAR)}
ON_REQUEST = {variant.name: variant for variant in (AVX2, ONE_THREAD)}


class UnsupportedError(Exception):
    """The contender's library has no code of its own for this job."""


def base_estimator(contender: Contender, workload: Workload) -> Any:
    """The contender's estimator, without a search or a wrapper around it."""
    params = workload.params | contender.params
    if contender == LIBLINEAR:
        if workload.kernel != "linear" or workload.estimator != "SVC":
            raise UnsupportedError("LIBLINEAR stands in for a linear SVC only")
        C = params.get("C", 1)
        return LinearSVC(C=C, loss="hinge", max_iter=LIBLINEAR_PASSES, random_state=0)
    if workload.kernel == "callable":
        params["kernel"] = partial(rbf_kernel, gamma=params["gamma"])
    if workload.kernel == "laplacian" and not contender.is_ours:
        params["kernel"] = partial(laplacian_kernel, gamma=params["gamma"])
    module = import_module(contender.module)
    if not hasattr(module, workload.estimator):
        raise UnsupportedError(f"{contender.module} has no {workload.estimator}")
    return getattr(module, workload.estimator)(**params)


def build_estimator(contender: Contender, workload: Workload) -> Any:
    """What the contender's users would write for this workload."""
    estimator = base_estimator(contender, workload)
    if workload.one_vs_rest and contender != LIBLINEAR:
        return OneVsRestClassifier(estimator)
    if not workload.grid:
        return estimator
    folds = (StratifiedKFold if workload.classifies else KFold)(FOLDS)
    if contender.is_ours and contender != GRID_SEARCH:
        search = getattr(import_module(contender.module), f"{workload.estimator}CV")
        params = {k: v for k, v in workload.params.items() if k != "gamma"} | contender.params
        return search(Cs=workload.grid["C"], gammas=workload.grid["gamma"], cv=folds, **params)
    # LIBSVM has no threads of its own, so its users run several fits at once.
    n_jobs = -1 if contender == LIBSVM else None
    return GridSearchCV(estimator, workload.grid, cv=folds, n_jobs=n_jobs, error_score="raise")


@contextmanager
def refusing_fallback() -> Iterator[None]:
    """Raise where intelex would hand an SVM to scikit-learn, which it only logs."""

    def inspect(record: logging.LogRecord) -> bool:
        message = record.getMessage()
        if ".svm." in message and "fallback" in message:
            raise UnsupportedError("intelex hands this job to scikit-learn")
        return False

    logger = logging.getLogger("sklearnex")
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addFilter(inspect)
    try:
        yield
    finally:
        logger.removeFilter(inspect)
        logger.setLevel(level)
