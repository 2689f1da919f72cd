"""Support vector classifiers, one-versus-one for more than two classes."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from widemargin.core import Model, Trainer
from widemargin.core.geometry import margins, slacks
from widemargin.core.inputs import Floats
from widemargin.core.parameters import KernelFunction
from widemargin.core.probability import class_probabilities, fit_with_probabilities
from widemargin.core.training import Progress
from widemargin.core.weights import ClassWeight, is_feasible_nu, largest_nu
from widemargin.estimators.base import BaseSVM, one_or_each
from widemargin.estimators.validation import as_column, checked_labels


def _offers_probabilities(classifier: BaseSVC) -> bool:
    if not classifier._wants_probabilities():
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class BaseSVC(ClassifierMixin, BaseSVM):
    """Votes, probabilities and geometry."""

    probability: bool
    decision_function_shape: str
    break_ties: bool
    random_state: int | np.random.RandomState | None

    classes_: NDArray[Any]
    class_weight_: Floats
    probA_: Floats
    probB_: Floats

    @classmethod
    def from_model(cls, model: Model) -> Self:
        """A fitted classifier around a core model, with probabilities if that has them."""
        classifier = super().from_model(model)
        classifier.probability = model.prob_a is not None
        classifier.class_weight_ = np.ones(model.n_classes)
        return classifier

    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the most votes; a tie goes to the first, unless `break_ties` is set."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        model, X = self._query(X)
        if self.break_ties and model.n_classes > 2:
            return self.classes_[model.class_scores(X, self.n_jobs).argmax(axis=1)]
        return model.predict(X, self.n_jobs)

    def decision_function(self, X: Any) -> Floats:
        """For two classes f(x), positive for `classes_[1]`.

        For more, a column for each class ("ovr": its votes plus a confidence within ±1/3), or for
        each pair ("ovo": positive for the pair's first class).
        """
        model, X = self._query(X)
        if model.n_classes > 2 and self.decision_function_shape == "ovr":
            return model.class_scores(X, self.n_jobs)
        values = model.decision_values(X, self.n_jobs)
        return values[:, 0] if model.n_classes == 2 else values

    @available_if(_offers_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        """Probabilities in the order of `classes_`. The likeliest need not be `predict`'s class."""
        model, X = self._query(X)
        if model.prob_a is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return class_probabilities(model, X, self.n_jobs)

    @available_if(_offers_probabilities)
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`: −∞ for a class of weight zero."""
        probabilities = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return np.log(probabilities)

    @property
    def margin_(self) -> float | Floats:
        """1/‖β‖, the distance from the boundary to f = ±1: a float, or one for each pair."""
        return one_or_each(margins(self.to_model()))

    def slack(self, X: Any, y: ArrayLike) -> Floats:
        """max(0, 1 − y f(x)): 0 on or outside the margin, up to 1 inside it, above 1 misclassified.

        For more than two classes there is a column for each pair, which is 0 for the rows of
        other classes.
        """
        model, X = self._query(X)
        values = slacks(model, X, as_column(y), self.n_jobs)
        return values[:, 0] if model.n_classes == 2 else values

    def _wants_probabilities(self) -> bool:
        return bool(self.probability) and self.probability != "deprecated"

    def _checked_targets(self, y: Any) -> NDArray[Any]:
        return checked_labels(y)

    def _trainer(self, X: Any, y: Any, sample_weight: ArrayLike | None) -> Trainer:
        trainer = super()._trainer(X, y, sample_weight)
        self.class_weight_ = trainer.class_factors(trainer.sample_weight)
        if 2 * len(self.class_weight_) > trainer.n_rows:
            check_classification_targets(trainer.y)  # warns that y may be a regression target
        return trainer

    def _train(self, trainer: Trainer, progress: Progress | None) -> Model:
        if not self._wants_probabilities():
            return super()._train(trainer, progress)
        return fit_with_probabilities(trainer, self._seed(), start=self._start(), progress=progress)

    def _seed(self) -> int:
        if isinstance(self.random_state, (int, Integral)):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _views(self, model: Model) -> dict[str, Any]:
        return super()._views(model) | {
            "classes_": model.classes,
            "probA_": np.empty(0) if model.prob_a is None else model.prob_a,
            "probB_": np.empty(0) if model.prob_b is None else model.prob_b,
        }


class SVC(BaseSVC):
    """C-support vector classification: minimise ½‖β‖² + C Σ max(0, 1 − yᵢ f(xᵢ)).

    Parameters
    ----------
    C : float, default=1.0
        The penalty on slack. `np.inf` asks for the maximal margin classifier, and raises
        `NotSeparableError` if there is none.
    kernel : {"linear", "poly", "rbf", "laplacian", "sigmoid", "precomputed"} or callable
        A callable takes two containers of rows and returns their kernel matrix.
    degree : int, default=3
        Of the polynomial kernel.
    gamma : {"scale", "auto"} or float, default="scale"
        "scale" is 1 / (n_features · X.var()), and "auto" is 1 / n_features.
    coef0 : float, default=0.0
        The constant in the polynomial and sigmoid kernels.
    shrinking : bool, default=True
        Whether to set settled rows aside while solving.
    probability : bool, default=False
        Whether to fit Platt's sigmoids, for `predict_proba`.
    tol : float, default=1e-3
        The largest KKT violation allowed, in units of the decision function.
    cache_size : float, default=200
        Megabytes for kernel values.
    class_weight : dict or "balanced", default=None
        Multiplies the weight of each class's rows.
    verbose : bool, default=False
        Whether to show a progress bar.
    max_iter : int, default=-1
        The most pair updates for each pair of classes, or -1 for no limit.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        A column for each class, or for each pair.
    break_ties : bool, default=False
        Whether `predict` settles tied votes by confidence.
    random_state : int or RandomState, default=None
        Seeds the folds of `probability=True`; nothing else is random.
    max_time : float, default=None
        Seconds after which `fit` returns the model so far, with a warning.
    warm_start : bool, default=False
        Whether `fit` resumes from the last solution.
    n_jobs : int, default=None
        Threads; None and -1 mean all available cores.

    Attributes
    ----------
    kkt_gap_ : float
        The largest KKT violation over all rows and pairs, in float64.
    dual_objective_ : float or ndarray of shape (n_pairs,)
        The dual's value, written as a minimisation.
    margin_ : float or ndarray of shape (n_pairs,)
        1/‖β‖.
    gamma_ : float
        The γ used. The other attributes are those of `sklearn.svm.SVC`.
    """

    _kind = "c_svc"

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | KernelFunction = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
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
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())


class NuSVC(BaseSVC):
    """ν-support vector classification: `SVC` with `nu` in place of `C`.

    Parameters
    ----------
    nu : float in (0, 1], default=0.5
        At most this share of the weight violates the margin, and at least this share is on
        support vectors. If `class_weight` alone makes it infeasible, `fit` warns and weights the
        equivalent C instead. The other parameters and the attributes are those of `SVC`.
    """

    _kind = "nu_svc"
    _fallback_kind = "c_svc"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: str | KernelFunction = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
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
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _train(self, trainer: Trainer, progress: Progress | None) -> Model:
        # scikit-learn ignores class weights here, so code that runs there may have any at all.
        nu, totals = trainer.parameters.nu, trainer.class_totals(trainer.sample_weight)
        weighted = totals * self.class_weight_
        if weighted.any() and not is_feasible_nu(nu, weighted) and is_feasible_nu(nu, totals):
            C = _equivalent_penalty(trainer)
            warnings.warn(
                f"nu={nu:g} is infeasible with this class_weight, which allows up to "
                f"{largest_nu(weighted):.3g}. The class weights multiply C={C:.3g} instead, the "
                "penalty that this nu gives without them. Lower nu, or use SVC, to avoid this.",
                stacklevel=3,
            )
            trainer.parameters = replace(trainer.parameters, kind="c_svc", C=C)
        return super()._train(trainer, progress)


def _equivalent_penalty(trainer: Trainer) -> float:
    """The C of a ν fit without class weights: a pair of weight W has Σ|coefficient| = C ν W."""
    weights = trainer.sample_weight
    model = Trainer(trainer.X, trainer.y, trainer.parameters, weights).fit()
    weight_of_pairs = (np.count_nonzero(trainer.class_totals(weights)) - 1) * weights.sum()
    return float(np.abs(model.dual_coef).sum() / (trainer.parameters.nu * weight_of_pairs))
