"""Scoring a fold's model on its held-out rows. Higher is better; NaN means undefined."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widemargin.core.inputs import Floats, take_rows
from widemargin.core.path import FittedPath


@dataclass(frozen=True, eq=False)
class Fold:
    """One split of the whole data. Row numbers may repeat, and the two sides may overlap."""

    X: Any
    y: NDArray[Any]
    weights: Floats
    train: NDArray[np.intp]
    test: NDArray[np.intp]

    def training_weights(self) -> Floats:
        """Each row's weight times its number of appearances among the training rows."""
        return self.weights * np.bincount(self.train, minlength=len(self.weights))

    def mean(self, values: NDArray[Any]) -> float:
        """The weighted mean of a value for each held-out row."""
        weights = self.weights[self.test]
        total = weights.sum()
        return float((weights * values).sum() / total) if total > 0 else math.nan


@dataclass(frozen=True, eq=False)
class FittedFold(Fold):
    """A fold with its models, which are known by their steps on the path."""

    path: FittedPath

    def predict(self, step: int) -> NDArray[Any]:
        """One model's predictions for the held-out rows."""
        if step in self._predicted_together:
            return self._predicted_together[step]
        model = self.path.model(step)
        return model.predict(self._held_out, model.parameters.n_jobs)

    @cached_property
    def _held_out(self) -> Any:
        return take_rows(self.X, self.test)

    @cached_property
    def _predicted_together(self) -> dict[int, NDArray[Any]]:
        return self.path.predict_together(self._held_out)


# For a step of the path, one score or several by name.
Scorer = Callable[[FittedFold, int], float | Mapping[str, float]]


def accuracy(fold: FittedFold, step: int) -> float:
    return fold.mean(fold.predict(step) == fold.y[fold.test])


def negative_squared_error(fold: FittedFold, step: int) -> float:
    return -fold.mean(np.square(fold.predict(step) - fold.y[fold.test]))


def r_squared(fold: FittedFold, step: int) -> float:
    """As in scikit-learn: undefined for one row, and 1 or 0 for constant targets."""
    if len(fold.test) < 2:
        return math.nan
    targets = fold.y[fold.test]
    error = -negative_squared_error(fold, step)
    variance = fold.mean(np.square(targets - fold.mean(targets)))
    return float(error == 0) if variance == 0 else 1 - error / variance


def default_score(fold: FittedFold, step: int) -> float:
    """R² for regression, and otherwise accuracy."""
    return (r_squared if fold.path.outline(step).parameters.regresses else accuracy)(fold, step)
