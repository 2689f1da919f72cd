"""Export to ONNX, which needs the `onnx` extra."""

from __future__ import annotations  # so that inspect.signature does not need onnx

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

if TYPE_CHECKING:
    from onnx import ModelProto


def to_onnx(model: Any, *, dtype: DTypeLike = np.float64) -> ModelProto:
    """An ONNX model with the input "X", whose first output is the prediction.

    Parameters
    ----------
    model : fitted estimator
        One of widemargin's, or a pipeline of steps that skl2onnx can convert.
    dtype : {numpy.float64, numpy.float32}
        The input's type. widemargin's estimators compute in float64 either way.

    Returns
    -------
    onnx.ModelProto
        `onnx.save` writes it. An estimator's outputs are "prediction", then "probabilities" and
        "decision_function" if it has them. skl2onnx names those of a pipeline.
    """
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float64 or float32, got {np.dtype(dtype)}")
    from widemargin.estimators.storage import is_storable, to_stored

    with _needing_the_extra():
        if is_storable(model):
            from widemargin.io.onnx.standalone import standalone_model

            return standalone_model(to_stored(model), dtype)
        from widemargin.io.onnx.pipelines import pipeline_model

        return pipeline_model(model, dtype)


def register_onnx_converters() -> None:
    """Teach skl2onnx's own functions to convert widemargin's estimators."""
    with _needing_the_extra():
        from widemargin.io.onnx.pipelines import register

    register()


@contextmanager
def _needing_the_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ImportError(
            f"Export to ONNX needs {error.name}: pip install 'widemargin[onnx]'"
        ) from error
