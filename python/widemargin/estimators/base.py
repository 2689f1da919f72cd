"""What all the estimators share: fitting through the core, and showing a model as attributes."""

import inspect
import math
import warnings
from dataclasses import fields
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, csr_matrix, issparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from widemargin.core import Csr, Model, Parameters, Trainer
from widemargin.core.convergence import shortfall
from widemargin.core.inputs import Floats
from widemargin.core.parameters import KernelFunction, Kind, ParameterError, Rule, check_rules
from widemargin.core.progress import progress_bar
from widemargin.core.state import VERSION, check_version, model_state, restore_model
from widemargin.core.training import Progress
from widemargin.estimators.validation import OPTIONS, as_column, checked_features

_CORE_PARAMETERS = tuple(field.name for field in fields(Parameters) if field.name != "kind")


def _public(rows: Any) -> Any:
    """A `Csr` as the SciPy type that scikit-learn is set to return; anything else as it is."""
    if not isinstance(rows, Csr):
        return rows
    # The matrix class narrows indices to int32 where they fit, which much of scikit-learn needs.
    matrix = csr_matrix((rows.data, rows.indices, rows.indptr), shape=rows.shape)
    return csr_array(matrix) if get_config()["sparse_interface"] == "sparray" else matrix


def _is_unchanged(attribute: Any, view: Any) -> bool:
    if attribute is view or (issparse(attribute) and issparse(view)):
        return True
    floats = all(np.asarray(each).dtype.kind == "f" for each in (attribute, view))
    return np.array_equal(attribute, view, equal_nan=floats)


def one_or_each(values: Floats) -> float | Floats:
    """A float for a single problem, or else an array with an entry for each pair of classes."""
    return float(values[0]) if len(values) == 1 else values


class BaseSVM(BaseEstimator):
    """An estimator whose fitted state is one core `Model`.

    Beside it stand only `n_features_in_`, `feature_names_in_` and a classifier's `class_weight_`.
    The other fitted attributes are views of the model, which `_adopt` sets. A subclass names its
    `_kind` and stores its parameters; one that trains differently overrides `_train`.
    """

    _kind: ClassVar[Kind]
    _fallback_kind: ClassVar[Kind | None] = None  # one that `_train` may solve instead
    _options: ClassVar[dict[str, Rule]] = OPTIONS
    _model: Model
    _libsvm_extras: dict[str, Any] | None  # a loaded file's σ or density marks, until the next fit

    kernel: str | KernelFunction
    verbose: bool | int
    warm_start: bool
    n_jobs: int | None

    n_features_in_: int
    support_: NDArray[np.int32]
    support_vectors_: Any
    n_support_: NDArray[np.int32]
    dual_coef_: Any
    intercept_: Floats
    shape_fit_: tuple[int, ...]
    gamma_: float
    fit_status_: int
    n_iter_: Any
    kkt_gap_: float
    dual_objective_: float | Floats

    def fit(self, X: Any, y: ArrayLike | None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            For a precomputed kernel, its square matrix; for a callable, any container of rows.
        y : array-like of shape (n_samples,)
            Class labels or regression targets.
        sample_weight : array-like of shape (n_samples,), default=None
            A row of weight k counts as k copies of it.
        """
        before = vars(self).copy()
        try:
            trainer = self._trainer(X, y, sample_weight)
            tol = trainer.parameters.tol
            with progress_bar(bool(self.verbose), tol, type(self).__name__) as progress:
                model = self._train(trainer, progress)
            self._adopt(model)
        except BaseException:
            self.__dict__ = before
            raise
        if model.report and (message := shortfall(model.report, model.parameters)):
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    @classmethod
    def from_model(cls, model: Model) -> Self:
        """A fitted estimator around a core model, with that model's parameters."""
        if not cls._can_hold(model):
            raise ValueError(f"{cls.__name__} cannot hold a {model.parameters.kind} model.")
        names = set(_CORE_PARAMETERS).intersection(cls._get_param_names())
        estimator = cls(**{name: getattr(model.parameters, name) for name in names})
        estimator._adopt(model)
        return estimator

    def to_model(self) -> Model:
        """The fitted core model, which needs only NumPy."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._model

    @property
    def coef_(self) -> Any:
        """A linear kernel's weights, read-only, with a row for each pair of classes."""
        kernel = self._model.kernel.name if self.__sklearn_is_fitted__() else self.kernel
        if kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        coef = self.to_model().coef
        public: Any = _public(coef) if isinstance(coef, Csr) else coef.view()
        (public.data if isinstance(coef, Csr) else public).flags.writeable = False
        return public

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """The attributes, with the model as the versioned state that model files hold."""
        model = model_state(self._model) if hasattr(self, "_model") else None
        return {**self._own_attributes(), "_widemargin": {"version": VERSION, "model": model}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        attributes = dict(state)
        versioned = attributes.pop("_widemargin")
        check_version(versioned)
        # Parameters that were added since the pickle was made get their defaults.
        own = next(cls for cls in type(self).__mro__ if cls.__module__.startswith("widemargin."))
        for name, parameter in inspect.signature(own).parameters.items():
            if parameter.default is not parameter.empty:
                attributes.setdefault(name, parameter.default)
        self.__dict__.update(attributes)
        if versioned["model"] is not None:
            self._restore(restore_model(versioned["model"]), attributes)

    def _own_attributes(self) -> dict[str, Any]:
        """The attributes that do not follow from the model, with any that the user has replaced."""
        views = self._views(self._model) if hasattr(self, "_model") else {}
        return {
            name: value
            for name, value in vars(self).items()
            if name != "_model" and not (name in views and _is_unchanged(value, views[name]))
        }

    def _restore(self, model: Model, attributes: dict[str, Any]) -> None:
        self._adopt(model)
        self.__dict__.update(attributes)

    @classmethod
    def _can_hold(cls, model: Model) -> bool:
        return model.parameters.kind in (cls._kind, cls._fallback_kind)

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments, given as its `locals()`, under their own names."""
        for name, value in arguments.items():
            if name not in ("self", "__class__"):
                setattr(self, name, value)

    def _parameters(self) -> Parameters:
        """The checked parameters. Not from `get_params`, which a subclass may have narrowed."""
        given = {name: getattr(self, name) for name in _CORE_PARAMETERS if hasattr(self, name)}
        try:
            check_rules(self, self._options)
            return Parameters(self._kind, **given)
        except ParameterError as error:
            owned = f" parameter of {type(self).__name__} "
            raise ParameterError(str(error).replace(" parameter ", owned, 1)) from None

    def _checked_targets(self, y: Any) -> NDArray[Any]:
        return as_column(y)

    def _trainer(self, X: Any, y: Any, sample_weight: ArrayLike | None) -> Trainer:
        """Check the parameters and the data, and record the features' number and names."""
        parameters = self._parameters()
        if callable(parameters.kernel):
            for name in ("n_features_in_", "feature_names_in_"):
                self.__dict__.pop(name, None)
        else:
            X = checked_features(self, X, reset=True)
        return Trainer(
            X,
            None if y is None else self._checked_targets(y),
            parameters,
            None if sample_weight is None else np.asarray(sample_weight),
            getattr(self, "class_weight", None),
        )

    def _start(self) -> Model | None:
        return getattr(self, "_model", None) if self.warm_start else None

    def _train(self, trainer: Trainer, progress: Progress | None) -> Model:
        return trainer.fit(start=self._start(), progress=progress)

    def _adopt(self, model: Model) -> None:
        """Become fitted, with this model."""
        if model.kernel.name != "callable":
            self.n_features_in_ = model.training_shape[1]
        self.__dict__.update(self._views(model), _model=model)

    def _views(self, model: Model) -> dict[str, Any]:
        """The fitted attributes that follow from the model alone, and so need no saving."""
        report = model.report
        unknown = np.full(len(model.intercept), math.nan)
        steps = report.steps if report else np.zeros(len(unknown), np.int64)
        # Code written for scikit-learn may edit a two-class model's, since there it is a copy too.
        dual_coef: Floats | Csr = (
            model.dual_coef.copy() if model.n_classes == 2 else model.dual_coef
        )
        if isinstance(model.support_vectors, Csr):
            dual_coef = Csr.from_dense(model.dual_coef)
        return {
            "support_": model.support,
            "support_vectors_": _public(model.support_vectors),
            "n_support_": model.n_support,
            "dual_coef_": _public(dual_coef),
            "intercept_": model.intercept.copy(),
            "shape_fit_": model.training_shape,
            "gamma_": model.kernel.gamma,
            "_gamma": model.kernel.gamma,  # private in scikit-learn, but much code reads it
            "_libsvm_extras": None,
            "fit_status_": int(report is not None and not report.converged),
            "n_iter_": steps if model.n_classes else int(steps[0]),
            "kkt_gap_": float(report.gaps.max()) if report else math.nan,
            "dual_objective_": one_or_each(report.objectives if report else unknown),
        }

    def _query(self, X: Any) -> tuple[Model, Any]:
        """The fitted model, and X ready for its methods."""
        model = self.to_model()
        if model.kernel.name == "callable":
            return model, X
        return model, checked_features(self, X, reset=False)

    def predict(self, X: Any) -> NDArray[Any]:
        """A regression's values, or for one class +1 (inlier) and −1 (outlier)."""
        model, X = self._query(X)
        return model.predict(X, self.n_jobs)
