"""Applying scikit-learn's scorers to the core's fold models."""

import copy
import inspect
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError
from sklearn.metrics import check_scoring

from widemargin.core import Trainer
from widemargin.core.grid import searched_values
from widemargin.core.inputs import count_rows, take_rows
from widemargin.core.probability import fit_with_probabilities
from widemargin.core.scores import FittedFold, Fold
from widemargin.estimators.base import BaseSVM
from widemargin.estimators.classifiers import BaseSVC
from widemargin.estimators.validation import checked_features

Scorers = dict[str, Callable[..., Any]]


def _own_score(estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    return estimator.score(X, y, sample_weight)


def named_scorers(estimator: BaseSVM, scoring: Any) -> Scorers:
    """Whatever `GridSearchCV` takes as `scoring`, by name; a lone scorer's is "score"."""
    if scoring is None:
        return {"score": _own_score}
    check_scoring(estimator, scoring)
    if isinstance(scoring, (list, tuple, set)):
        scoring = {name: name for name in scoring}
    elif not isinstance(scoring, Mapping):
        scoring = {"score": scoring}
    return {name: check_scoring(estimator, each) for name, each in scoring.items()}


def weights_for(scorer: Callable[..., Any], sample_weight: Any) -> dict[str, Any]:
    """The keyword that gives a scorer the weights, if there are any and it takes them."""
    if sample_weight is None:
        return {}
    if "sample_weight" in inspect.signature(getattr(scorer, "_score_func", scorer)).parameters:
        return {"sample_weight": sample_weight}
    message = f"The scoring {scorer!r} does not support sample_weight, so its score is unweighted."
    warnings.warn(message, UserWarning, stacklevel=2)
    return {}


@dataclass(frozen=True)
class FoldScorer:
    """Shows each fold's model to the scorers as an ordinary fitted estimator."""

    template: BaseSVM
    scorers: Scorers
    keywords: dict[str, dict[str, Any]]  # for each scorer; those with a value per row are sliced
    X: Any  # in the caller's own container
    with_training_rows: bool

    def __call__(self, fold: FittedFold, step: int) -> dict[str, float]:
        model = fold.path.model(step)
        estimator = copy.copy(self.template).set_params(**searched_values(model.parameters))
        estimator.n_jobs = model.parameters.n_jobs
        if callable(self.template.kernel) and model.kernel.is_built_in:
            checked_features(estimator, self.X, reset=True)  # which the template left unnamed
        estimator._adopt(model)
        try:
            return self._score_both(estimator, fold)
        except NotFittedError:
            if not (isinstance(estimator, BaseSVC) and estimator._wants_probabilities()):
                raise
        # Sigmoids cost five more fits, so they wait until a scorer has asked for probabilities.
        weights, class_weight = fold.training_weights(), estimator.get_params()["class_weight"]
        trainer = Trainer(fold.X, fold.y, model.parameters, weights, class_weight)
        estimator._adopt(fit_with_probabilities(trainer, estimator._seed(), start=model))
        return self._score_both(estimator, fold)

    def _score_both(self, estimator: BaseSVM, fold: Fold) -> dict[str, float]:
        scores = self._score(estimator, fold.y, fold.test, "test")
        if self.with_training_rows:
            scores |= self._score(estimator, fold.y, fold.train, "train")
        return scores

    def _score(
        self, estimator: BaseSVM, y: NDArray[Any], rows: NDArray[np.intp], side: str
    ) -> dict[str, float]:
        X = take_rows(self.X, rows)
        scores: dict[str, Any] = {}
        for name, scorer in self.scorers.items():
            keywords = {
                key: take_rows(value, rows) if _has_rows(value, len(y)) else value
                for key, value in self.keywords[name].items()
            }
            result = scorer(estimator, X, y[rows], **keywords)
            scores |= result if isinstance(result, Mapping) else {name: result}
        return {f"{side}_{name}": float(score) for name, score in scores.items()}


def _has_rows(value: Any, n_rows: int) -> bool:
    is_container = isinstance(value, (list, tuple)) or bool(getattr(value, "shape", ()))
    return is_container and count_rows(value) == n_rows
