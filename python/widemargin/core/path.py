"""The models that one set of weights gave along a path of settings."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widemargin.core.inputs import take_rows
from widemargin.core.model import Model


def with_vectors(model: Model, X: Any) -> Model:
    """The model with its support vectors, copied from the training rows."""
    if model.kernel.name == "precomputed":
        return model
    return replace(model, support_vectors=take_rows(X, model.support))


@dataclass(frozen=True, eq=False)
class FittedPath:
    """Each step's model, or why it failed. Support vectors are copied only when asked for."""

    X: Any
    steps: list[Model | ValueError]

    def outline(self, step: int) -> Model:
        """The model without its support vectors, for its parameters and its report."""
        model = self.steps[step]
        if isinstance(model, ValueError):
            raise model
        return model

    def model(self, step: int) -> Model:
        return with_vectors(self.outline(step), self.X)

    def predict_together(self, X: Any) -> dict[int, NDArray[Any]]:
        """The models' predictions by step, from one pass over all their support vectors.

        Empty unless that saves time: linear models have their weights, and with many classes the
        sums outweigh the kernel values.
        """
        models = {step: model for step, model in enumerate(self.steps) if isinstance(model, Model)}
        if len(models) < 2:
            return {}
        first = next(iter(models.values()))
        if first.n_classes > 2 or first.kernel.name == "linear" or not first.kernel.is_built_in:
            return {}
        coefficients = np.zeros((len(models), first.training_shape[0]))
        for row, model in zip(coefficients, models.values(), strict=True):
            row[model.support] = model.dual_coef[0]
        support = np.flatnonzero(coefficients.any(axis=0)).astype(np.int32)
        # Without classes, each row of coefficients gives a column of decision values.
        stack = replace(
            first,
            classes=None,
            support=support,
            n_support=np.array([len(support)], np.int32),
            dual_coef=coefficients[:, support],
            intercept=np.concatenate([model.intercept for model in models.values()]),
        )
        decisions = with_vectors(stack, self.X).decision_values(X, first.parameters.n_jobs)
        return {
            step: model.outcomes(decisions[:, [column]])
            for column, (step, model) in enumerate(models.items())
        }
