"""Fitting and applying estimators on Dask arrays."""

import copy
import time
import warnings
from typing import Any

import dask
import dask.array as da
import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from widemargin.core import Parameters
from widemargin.core.convergence import shortfall
from widemargin.core.progress import progress_bar
from widemargin.dask.arrays import Partition, require_matrix
from widemargin.dask.chunks import join_blocks
from widemargin.dask.driver import Driver
from widemargin.estimators import SVC, SVCCV, SVR, SVRCV, BaseSVM


def _name(value: Any) -> str:
    return f"{type(value).__module__.partition('.')[0]}.{type(value).__name__}"


def _supported_parameters(estimator: SVC | SVR) -> Parameters:
    # Not a subclass either, whose own way of fitting would be passed over.
    if type(estimator) not in (SVC, SVR):
        raise TypeError(
            f"widemargin.dask.fit trains widemargin.SVC and widemargin.SVR, not {_name(estimator)}."
        )
    parameters = estimator._parameters()
    if callable(parameters.kernel) or parameters.kernel == "precomputed":
        raise ValueError(
            "widemargin.dask.fit needs a built-in kernel, not a precomputed or callable one."
        )
    if isinstance(estimator, SVC) and estimator._wants_probabilities():
        raise ValueError(
            "widemargin.dask.fit does not support probability=True. Fit without it, and calibrate "
            "on held-out rows with CalibratedClassifierCV(FrozenEstimator(model))."
        )
    if estimator.warm_start:
        raise ValueError("widemargin.dask.fit does not support warm_start=True.")
    return parameters


def fit[Estimator: SVC | SVR](
    estimator: Estimator, X: Any, y: Any, sample_weight: Any = None
) -> Estimator:
    """Fit the estimator to the optimum that its own `fit` would reach, and return it.

    Only the rows near or inside the margin come to this process. If the fit fails or is
    interrupted, the estimator stays as it was.

    Parameters
    ----------
    estimator : SVC or SVR
        With a built-in kernel, and without `probability` or `warm_start`.
    X : Dask array of shape (n_samples, n_features)
        With dense or sparse chunks. It is computed once, and kept on the workers during the fit.
    y : Dask array or array-like of shape (n_samples,)
        Class labels or regression targets, chunked in any way.
    sample_weight : Dask array or array-like of shape (n_samples,), default=None
        A row of weight k counts as k copies of it.
    """
    started = time.monotonic()
    parameters = _supported_parameters(estimator)
    data = Partition(X, y, sample_weight, parameters.classifies)
    driver = Driver(data, parameters, getattr(estimator, "class_weight", None), started)
    with progress_bar(bool(estimator.verbose), parameters.tol, type(estimator).__name__) as bar:
        model = driver.fit(bar)
    estimator.__dict__.pop("feature_names_in_", None)
    estimator._adopt(model)
    if isinstance(estimator, SVC):
        estimator.class_weight_ = driver.class_factors
    if model.report and (message := shortfall(model.report, parameters)):
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return estimator


def _predict_rows(blocks: list[Any], estimator: BaseSVM, dtype: Any) -> NDArray[Any]:
    if blocks[0].shape[0] == 0:
        return np.empty(0, dtype)
    return estimator.predict(join_blocks(blocks, axis=1))


def predict(model: BaseSVM | SVCCV | SVRCV, X: Any) -> da.Array:
    """The fitted estimator's predictions, as a lazy Dask array chunked like the rows of X."""
    if isinstance(model, (SVCCV, SVRCV)):
        check_is_fitted(model, "best_estimator_")
        model = model.best_estimator_
    if not isinstance(model, BaseSVM):
        raise TypeError(
            f"widemargin.dask.predict needs a widemargin estimator, not {_name(model)}."
        )
    core = model.to_model()
    require_matrix(X)
    width = getattr(model, "n_features_in_", X.shape[1])
    if X.shape[1] != width and not np.isnan(X.shape[1]):
        raise ValueError(f"X has {X.shape[1]} features, but the model is expecting {width}.")
    dtype: Any = np.float64 if core.parameters.regresses else np.intp
    if core.classes is not None:
        dtype = core.classes.dtype

    # A copy, which a later fit cannot change; with one thread, since there is a task for each core.
    snapshot = copy.copy(model)
    snapshot.n_jobs = 1
    node = dask.delayed(snapshot, traverse=False)
    meta = np.empty(0, dtype)
    return da.blockwise(
        _predict_rows, "i", X, "ij", node, None, dtype, None, meta=meta, align_arrays=False
    )
