"""A list of ONNX nodes under construction, for a model of its own or a place in skl2onnx's."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray
from onnx import GraphProto, ValueInfoProto, helper, numpy_helper

# Every operator used here has had the same signature since this version.
OPSET = 14
MAX_BYTES = 2**31 - 2**20  # a protocol buffer holds 2 GiB


class Node(NamedTuple):
    operator: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]


def tensor_type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def describe(name: str, dtype: DTypeLike, shape: Sequence[Any]) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, tensor_type(dtype), shape)


def require_room(n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise ValueError(
            f"As dense float64 arrays this model takes at least {n_bytes / 2**30:.1f} GiB, "
            "but an ONNX model holds at most 2 GiB."
        )


class Graph:
    """Values are known by their names; an input that is not a name becomes a constant."""

    def __init__(self, names: Iterator[str] | None = None) -> None:
        self._names = names or (f"v{number}" for number in itertools.count())
        self.nodes: list[Node] = []
        self.constants: dict[str, NDArray[Any]] = {}

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        output = next(self._names)
        self.nodes.append(Node(operator, list(map(self._value, inputs)), [output], attributes))
        return output

    def cast(self, value: str, dtype: DTypeLike) -> str:
        return self.add("Cast", value, to=tensor_type(dtype))

    def sum(self, value: str, axis: int, *, keep: bool = False) -> str:
        return self.add("ReduceSum", value, [axis], keepdims=int(keep))

    def name(self, value: str, name: str) -> None:
        self.nodes.append(Node("Identity", [value], [name], {}))

    def scan(
        self,
        step: Callable[..., Sequence[str]],
        state: str,
        *sequences: NDArray[Any],
        rank: int = 2,
    ) -> list[str]:
        """Loop over the sequences' first axis, in float64.

        `step(graph, state, *items)` returns the next state and any other values. The result is the
        last state and each of those values stacked. All that `step` returns has this rank.
        """
        body = Graph(self._names)
        inputs = [describe(next(self._names), np.float64, [None] * rank)]
        inputs += [describe(next(self._names), each.dtype, each.shape[1:]) for each in sequences]
        results = [body.add("Identity", value) for value in step(body, *(i.name for i in inputs))]
        proto = body.to_proto(
            next(self._names),
            inputs,
            [describe(value, np.float64, [None] * rank) for value in results],
        )
        outputs = [next(self._names) for _ in results]
        attributes = {"body": proto, "num_scan_inputs": len(sequences)}
        self.nodes.append(Node("Scan", [state, *map(self._value, sequences)], outputs, attributes))
        return outputs

    def to_proto(
        self, name: str, inputs: list[ValueInfoProto], outputs: list[ValueInfoProto]
    ) -> GraphProto:
        nodes = [helper.make_node(*node[:3], **node.attributes) for node in self.nodes]
        constants = [numpy_helper.from_array(array, key) for key, array in self.constants.items()]
        return helper.make_graph(nodes, name, inputs, outputs, constants)

    def _value(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        name = next(self._names)
        self.constants[name] = np.asarray(value)
        require_room(sum(array.nbytes for array in self.constants.values()))
        return name
