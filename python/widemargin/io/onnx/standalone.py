"""One estimator as a whole ONNX model."""

from numpy.typing import DTypeLike
from onnx import ModelProto, helper

from widemargin import __version__
from widemargin.core.stored import StoredModel
from widemargin.io.onnx.graph import OPSET, Graph, describe
from widemargin.io.onnx.outputs import add_outputs


def standalone_model(stored: StoredModel, dtype: DTypeLike) -> ModelProto:
    graph = Graph()
    outputs = add_outputs(graph, "X", stored)
    for name, output in outputs.items():
        graph.name(output.value, name)
    proto = graph.to_proto(
        stored.model.parameters.kind,
        [describe("X", dtype, ["rows", stored.model.training_shape[1]])],
        [describe(name, each.dtype, ["rows", *each.row_shape]) for name, each in outputs.items()],
    )
    # The oldest file version that has these operators, so that older runtimes open it.
    return helper.make_model_gen_version(
        proto,
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="widemargin",
        producer_version=__version__,
    )
