"""A model together with what its file carries besides."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widemargin.core.inputs import Floats
from widemargin.core.kernels import Kernel
from widemargin.core.model import Model
from widemargin.core.parameters import Parameters
from widemargin.core.scaling import Scaling

DENSITY_MARKS = 10


@dataclass(frozen=True, eq=False)
class StoredModel:
    """What either kind of model file holds. The model's classes are sorted."""

    model: Model
    sigma: float | None = None  # the scale of a Laplace distribution of regression residuals
    density_marks: Floats | None = None  # LIBSVM's quantiles of one-class decision values
    scaling: Scaling | None = None  # to be applied to rows before the model sees them
    feature_names: NDArray[Any] | None = None
    # The estimator's "class" (a name), "parameters" and other "attributes", as plain values.
    estimator: dict[str, Any] | None = None


def single_class_model(
    parameters: Parameters, kernel: Kernel, training_shape: tuple[int, int], label: float
) -> Model:
    """What LIBSVM makes of a training set with one class: no pairs, and always that label."""
    return Model(
        parameters=parameters,
        kernel=kernel,
        training_shape=training_shape,
        classes=np.array([label]),
        support=np.empty(0, np.int32),
        support_vectors=np.empty((0, training_shape[1] if kernel.is_built_in else 0)),
        n_support=np.zeros(1, np.int32),
        dual_coef=np.empty((0, 0)),
        intercept=np.empty(0),
    )
