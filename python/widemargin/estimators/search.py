"""Estimators that choose their kernel, C and γ by cross-validation."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from widemargin.core.grid import DEFAULT_CS, DEFAULT_GAMMAS, Axis, Kernels
from widemargin.core.inputs import Floats
from widemargin.core.weights import ClassWeight
from widemargin.estimators.base_search import BaseSearch, SearchScore, refitted_has
from widemargin.estimators.classifiers import SVC
from widemargin.estimators.regressors import SVR


class SVCCV(SearchScore, ClassifierMixin, BaseSearch):
    """`SVC` with its kernel, C and γ chosen by cross-validation, as `GridSearchCV` would.

    The folds and the values of C share kernel values, and each fit starts from the last.

    Parameters
    ----------
    Cs : int or sequence of float, default=7
        The values of C, or how many to spread over a range that follows the data's scale.
    gammas : int or sequence of float, "scale" or "auto", default=6
        Likewise for γ. Kernels that have none ignore it.
    kernels : kernel or sequence of kernels, default="rbf"
        Any that `SVC` takes.
    cv : int, splitter or iterable of (train, test), default=None
        None is five folds. Numbered folds are stratified, and not shuffled.
    scoring : str, callable, list or dict, default=None
        None is accuracy.
    refit : bool, str or callable, default=True
        Whether to fit the best setting to all rows; with several scores, the one that decides; or
        a function from `cv_results_` to `best_index_`.
    error_score : float or "raise", default=np.nan
        The score of a fit that fails.
    return_train_score : bool, default=False
        Whether `cv_results_` also scores the training rows.
    n_jobs : int, default=None
        Threads, or workers under a joblib backend other than the default. The other parameters
        are those of `SVC`.

    Attributes
    ----------
    best_estimator_ : SVC
        The refitted model, which makes the predictions.
    best_params_, best_score_, best_index_, cv_results_, n_splits_, refit_time_
        As in `GridSearchCV`.
    """

    _base = SVC

    def __init__(
        self,
        *,
        Cs: Axis = DEFAULT_CS,
        gammas: Axis = DEFAULT_GAMMAS,
        kernels: Kernels = "rbf",
        cv: Any = None,
        scoring: Any = None,
        refit: bool | str | Callable[[dict[str, Any]], int] = True,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        degree: int = 3,
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: ClassWeight = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | np.random.RandomState | None = None,
        max_time: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    @property
    def classes_(self) -> NDArray[Any]:
        return self._refitted().classes_

    @property
    def margin_(self) -> float | Floats:
        return self._refitted().margin_

    @available_if(refitted_has("decision_function"))
    def decision_function(self, X: Any) -> Floats:
        """The decision values of `best_estimator_`."""
        return self._refitted().decision_function(X)

    @available_if(refitted_has("predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        """The probabilities of `best_estimator_`, with `probability=True`."""
        return self._refitted().predict_proba(X)

    @available_if(refitted_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        return self._refitted().predict_log_proba(X)

    @available_if(refitted_has("slack"))
    def slack(self, X: Any, y: ArrayLike) -> Floats:
        """The rows' slack under `best_estimator_`."""
        return self._refitted().slack(X, y)


class SVRCV(SearchScore, RegressorMixin, BaseSearch):
    """`SVR` with its kernel, C and γ chosen by cross-validation.

    The parameters and attributes are those of `SVCCV` and `SVR`. The default score is R², and the
    default values of C follow the standard deviation of y.
    """

    _base = SVR

    def __init__(
        self,
        *,
        Cs: Axis = DEFAULT_CS,
        gammas: Axis = DEFAULT_GAMMAS,
        kernels: Kernels = "rbf",
        cv: Any = None,
        scoring: Any = None,
        refit: bool | str | Callable[[dict[str, Any]], int] = True,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        epsilon: float = 0.1,
        degree: int = 3,
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        max_time: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())
