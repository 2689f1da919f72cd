"""The support vector classifier with a budget for slack in place of a penalty on it."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import Tags

from widemargin.core import Model, Trainer
from widemargin.core.budget import fit_budget, total_slack, total_weight
from widemargin.core.parameters import KernelFunction, ParameterError, Parameters, is_size
from widemargin.core.probability import fit_with_probabilities
from widemargin.core.training import Progress
from widemargin.core.weights import ClassWeight
from widemargin.estimators.classifiers import BaseSVC
from widemargin.estimators.validation import OPTIONS

_BUDGET = (lambda v: v is None or is_size(v), "None or a finite number, at least 0")


class BudgetSVC(BaseSVC):
    """The widest margin M with yᵢ f(xᵢ) ≥ M(1 − εᵢ), εᵢ ≥ 0, ‖β‖ = 1 and Σ εᵢ ≤ B; two classes.

    A larger budget widens the margin, which is the opposite of a larger C in `SVC`.

    Parameters
    ----------
    budget : float, default=None
        B, the total slack allowed, with each row's multiplied by its sample and class weights.
        0 is the hard margin. One that no boundary can meet, or that reaches twice the lighter
        class's weight, raises a `ValueError` that gives the usable range.
    budget_per_row : float, default=None
        B as a share of the total weight, which carries over from a fold to the whole data.
        With neither budget, B is what `SVC(C=1)` spends.
    tol : float, default=1e-3
        As in `SVC`; the total slack is also within tol × B of B. The other parameters are those
        of `SVC`, with `max_iter` applying to each value of C that is tried.

    Attributes
    ----------
    budget_ : float
        B.
    C_ : float
        A penalty with which `SVC` finds the same boundary. The other attributes are those of `SVC`.
    """

    _kind = "c_svc"
    _options = OPTIONS | {"budget": _BUDGET, "budget_per_row": _BUDGET}

    budget: float | None
    budget_per_row: float | None

    budget_: float
    C_: float

    def __init__(
        self,
        *,
        budget: float | None = None,
        budget_per_row: float | None = None,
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _parameters(self) -> Parameters:
        if self.budget is not None and self.budget_per_row is not None:
            raise ParameterError("Give either 'budget' or 'budget_per_row', not both.")
        return super()._parameters()

    def _train(self, trainer: Trainer, progress: Progress | None) -> Model:
        if (n_classes := len(self.class_weight_)) > 2:
            raise ValueError(
                f"Only binary classification is supported, but y has {n_classes} classes. Use SVC, "
                f"or wrap {type(self).__name__} in OneVsOneClassifier with a budget_per_row."
            )
        budget = self.budget
        if self.budget_per_row is not None:
            budget = float(self.budget_per_row) * total_weight(trainer)
        if budget is None:
            model = super()._train(trainer, progress)
            self.budget_ = total_slack(trainer, model)
            return model
        self.budget_ = float(budget)
        model = fit_budget(trainer, self.budget_, self._start(), progress)
        if self._wants_probabilities():
            platt = fit_with_probabilities(trainer, self._seed(), model.parameters, start=model)
            model = replace(model, prob_a=platt.prob_a, prob_b=platt.prob_b)
        return model

    def _views(self, model: Model) -> dict[str, Any]:
        return super()._views(model) | {"C_": model.parameters.C}
