"""Converters for skl2onnx, whose outputs have the shapes of its own for scikit-learn's SVMs."""

import itertools
import warnings
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from onnx import ModelProto
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators.scaler import RangeScaler
from widemargin.estimators.storage import estimator_classes, to_stored
from widemargin.io.onnx.decision import scaled_rows
from widemargin.io.onnx.graph import OPSET, Graph, tensor_type
from widemargin.io.onnx.outputs import add_outputs

with warnings.catch_warnings():
    # skl2onnx switches on an imputer that scikit-learn 1.10 has on already.
    warnings.filterwarnings("ignore", module="sklearn.experimental")
    import skl2onnx
    from skl2onnx.common import data_types

_CLASSIFIER_OPTIONS = {
    "zipmap": [True, False, "columns"],
    "nocl": [True, False],
    "output_class_labels": [False, True],
    "raw_scores": [True, False],
}


def register() -> None:
    for name, cls in estimator_classes().items():
        options = _CLASSIFIER_OPTIONS if is_classifier(cls()) else None
        skl2onnx.update_registered_converter(
            cls, f"Widemargin{name}", _declare_answers, _convert_estimator, options=options
        )
    skl2onnx.update_registered_converter(
        RangeScaler, "WidemarginRangeScaler", _declare_scaled, _convert_scaler
    )


def pipeline_model(pipeline: Any, dtype: DTypeLike) -> ModelProto:
    check_is_fitted(pipeline)
    register()
    rows = (
        data_types.DoubleTensorType if np.dtype(dtype) == np.float64 else data_types.FloatTensorType
    )
    return skl2onnx.convert_sklearn(
        pipeline,
        initial_types=[("X", rows([None, pipeline.n_features_in_]))],
        options={"zipmap": False} if is_classifier(pipeline) else None,
    )


def _float_type(operator: Any) -> Any:
    is_double = isinstance(operator.inputs[0].type, data_types.DoubleTensorType)
    return data_types.DoubleTensorType if is_double else data_types.FloatTensorType


def _declare_scaled(operator: Any) -> None:
    operator.outputs[0].type = _float_type(operator)([None, operator.raw_operator.n_features_in_])


def _declare_answers(operator: Any) -> None:
    estimator, floats = operator.raw_operator, _float_type(operator)
    if is_classifier(estimator):
        is_text = isinstance(estimator.classes_[0], str)
        labels = data_types.StringTensorType if is_text else data_types.Int64TensorType
        types = [labels([None]), floats([None, len(estimator.classes_)])]
    else:
        types = [data_types.Int64TensorType([None, 1]), floats([None, 1])][-len(operator.outputs) :]
    for output, declared in zip(operator.outputs, types, strict=True):
        output.type = declared


def _convert_scaler(scope: Any, operator: Any, container: Any) -> None:
    graph, scaler = _graph_in(scope, container), operator.raw_operator
    X = graph.cast(operator.inputs[0].full_name, np.float64)
    scaled = scaled_rows(graph, X, scaler.to_scaling(), scaler.n_features_in_)
    _emit(graph, [scaled], operator, container)


def _convert_estimator(scope: Any, operator: Any, container: Any) -> None:
    graph, estimator = _graph_in(scope, container), operator.raw_operator
    stored = to_stored(estimator)
    if not is_classifier(estimator):
        outputs = add_outputs(graph, operator.inputs[0].full_name, stored)
        columns = [graph.add("Unsqueeze", output.value, [1]) for output in outputs.values()]
        _emit(graph, columns, operator, container)
        return
    # The second output has a column for each class: probabilities, or else scores.
    outputs = add_outputs(graph, operator.inputs[0].full_name, stored, score_each_class=True)
    raw_scores = container.get_options(estimator, {"raw_scores": False})["raw_scores"]
    second = (
        "decision_function" if raw_scores or "probabilities" not in outputs else "probabilities"
    )
    _emit(graph, [outputs["prediction"].value, outputs[second].value], operator, container)


def _graph_in(scope: Any, container: Any) -> Graph:
    if container.target_opset < OPSET:
        raise ValueError(f"widemargin needs a target_opset of at least {OPSET}.")
    prefix = scope.get_unique_variable_name("widemargin")
    return Graph(f"{prefix}_{number}" for number in itertools.count())


def _emit(graph: Graph, values: list[str], operator: Any, container: Any) -> None:
    for value, output in zip(values, operator.outputs, strict=True):
        if not isinstance(output.type, data_types.StringTensorType):
            value = graph.cast(value, data_types.guess_numpy_type(output.type))
        graph.name(value, output.full_name)
    for name, array in graph.constants.items():
        container.add_initializer(name, tensor_type(array.dtype), array.shape, array.ravel())
    for kind, inputs, outputs, attributes in graph.nodes:
        container.add_node(kind, inputs, outputs, op_version=OPSET, **attributes)
