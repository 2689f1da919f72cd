"""From decision values to an estimator's answers, as ONNX nodes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from widemargin.core.model import Model
from widemargin.core.pairs import pair_classes
from widemargin.core.probability import LEAST_PROBABILITY
from widemargin.core.stored import StoredModel
from widemargin.io.onnx.decision import decision_values, scaled_rows
from widemargin.io.onnx.graph import Graph


class Output(NamedTuple):
    value: str
    dtype: np.dtype[Any]
    row_shape: tuple[int, ...] = ()


_FLOAT = np.dtype(np.float64)


def add_outputs(
    graph: Graph, X: str, stored: StoredModel, *, score_each_class: bool = False
) -> dict[str, Output]:
    """The prediction first; then a model's probabilities and decision function, if it has them.

    With `score_each_class`, a classifier's decision function always has a column for each class.
    """
    model = stored.model
    if model.kernel.name == "callable":
        raise ValueError("ONNX cannot hold a callable kernel. Use kernel='precomputed'.")
    if model.n_classes == 1:
        raise ValueError("This model has a single class, so there is nothing to compute in ONNX.")
    X = graph.cast(X, np.float64)
    if stored.scaling is not None:
        X = scaled_rows(graph, X, stored.scaling, model.training_shape[1])
    values = decision_values(graph, X, model)
    if model.classes is not None:
        options = stored.estimator["parameters"] if stored.estimator else {}
        return _classify(graph, values, model, options, score_each_class)
    value = Output(graph.add("Squeeze", values, [1]), _FLOAT)
    if model.parameters.kind != "one_class":
        return {"prediction": value}
    inside = graph.cast(graph.add("Greater", value.value, 0.0), np.int64)
    return {"prediction": _label(graph, inside, np.array([-1, 1])), "decision_function": value}


def _classify(
    graph: Graph, values: str, model: Model, options: dict[str, Any], score_each_class: bool
) -> dict[str, Output]:
    assert model.classes is not None
    k, classes = model.n_classes, model.classes
    if k == 2:
        decision = Output(graph.add("Squeeze", values, [1]), _FLOAT)
        for_second, values = values, graph.add("Neg", values)  # now positive favours the first
        if score_each_class:
            decision = Output(graph.add("Concat", values, for_second, axis=1), _FLOAT, (2,))
    elif options.get("decision_function_shape") == "ovo" and not score_each_class:
        decision = Output(values, _FLOAT, model.intercept.shape)
    else:
        decision = Output(_class_scores(graph, values, k), _FLOAT, (k,))
    if k > 2 and options.get("break_ties"):
        ranking = _class_scores(graph, values, k)
    else:
        order = np.arange(k) if model.label_order is None else model.label_order
        ranking, classes = _votes(graph, values, order), classes[order]
    winners = graph.add("ArgMax", ranking, axis=1, keepdims=0)
    outputs = {"prediction": _label(graph, winners, classes)}
    if model.prob_a is not None:
        outputs["probabilities"] = Output(_probabilities(graph, values, model), _FLOAT, (k,))
    return {**outputs, "decision_function": decision}


def _label(graph: Graph, places: str, labels: NDArray[Any]) -> Output:
    labels = np.array(labels.tolist()) if labels.dtype == object else labels
    if labels.dtype.kind == "U":
        labels = labels.astype(object)
    elif labels.dtype.kind in "iu" and labels.max() <= np.iinfo(np.int64).max:
        labels = labels.astype(np.int64)
    elif labels.dtype.kind not in "buf":
        raise ValueError(f"ONNX cannot hold labels of type {labels.dtype}, only numbers and text.")
    return Output(graph.add("Gather", labels, places), labels.dtype)


def _table(graph: Graph, upper: str, lower: str, k: int, among: NDArray[np.integer]) -> str:
    """For each row, the part `among` of a k × k matrix with a zero diagonal.

    The pair i < j has its entry of `upper` at (i, j) and its entry of `lower` at (j, i).
    """
    first, second = pair_classes(k)
    places = np.full((k, k), 2 * len(first), np.int64)
    places[first, second] = np.arange(len(first))
    places[second, first] = np.arange(len(first)) + len(first)
    entries = graph.add("Pad", graph.add("Concat", upper, lower, axis=1), [0, 0, 0, 1])
    return graph.add("Gather", entries, places[np.ix_(among, among)], axis=1)


def _count_wins(graph: Graph, first_wins: str, order: NDArray[np.integer]) -> str:
    won = graph.cast(first_wins, np.float64)
    return graph.sum(_table(graph, won, graph.add("Sub", 1.0, won), len(order), order), 2)


def _votes(graph: Graph, values: str, order: NDArray[np.integer]) -> str:
    """The votes of the classes in this order. A value of zero goes to the later class in it."""
    first, second = (np.argsort(order)[side] for side in pair_classes(len(order)))
    zero_wins = graph.add("And", graph.add("Equal", values, 0.0), first > second)
    return _count_wins(graph, graph.add("Or", graph.add("Greater", values, 0.0), zero_wins), order)


def _class_scores(graph: Graph, values: str, k: int) -> str:
    """Votes, plus the summed decision values squeezed into (−⅓, ⅓)."""
    votes = _count_wins(graph, graph.add("GreaterOrEqual", values, 0.0), np.arange(k))
    confidence = graph.sum(_table(graph, values, graph.add("Neg", values), k, np.arange(k)), 2)
    scale = graph.add("Mul", graph.add("Add", graph.add("Abs", confidence), 1.0), 3.0)
    return graph.add("Add", votes, graph.add("Div", confidence, scale))


def _probabilities(graph: Graph, values: str, model: Model) -> str:
    """The steps of `core.probability.probabilities_from_decisions`."""
    k = model.n_classes
    odds = graph.add("Exp", graph.add("Add", graph.add("Mul", values, model.prob_a), model.prob_b))
    wins = graph.add("Reciprocal", graph.add("Add", odds, 1.0))
    wins = graph.add("Min", graph.add("Max", wins, LEAST_PROBABILITY), 1 - LEAST_PROBABILITY)
    losses = graph.add("Sub", 1.0, wins)
    if k == 2:
        return graph.add("Concat", wins, losses, axis=1)
    present = np.flatnonzero(model.n_support) if model.n_support.any() else np.arange(k)
    losing = _table(graph, losses, wins, k, present)
    squares = graph.sum(graph.add("Mul", losing, losing), 2, keep=True)
    products = graph.add("Mul", losing, graph.add("Transpose", losing, perm=[0, 2, 1]))
    diagonal = graph.add("Mul", squares, np.eye(len(present)))
    system = graph.add("Add", graph.add("Sub", 1.0, products), diagonal)
    solution = graph.add("Max", _solve_for_ones(graph, system, len(present)), 0.0)
    shares = graph.add("Div", solution, graph.sum(solution, 1, keep=True))
    return graph.add("MatMul", shares, np.eye(k)[present])


def _solve_for_ones(graph: Graph, system: str, size: int) -> str:
    """Gauss–Jordan elimination, as ONNX has no solver. Positive definite, so without pivoting."""

    def eliminate(body: Graph, matrix: str, place: str, unit: str) -> tuple[str]:
        row = body.add("Gather", matrix, place, axis=1)
        row = body.add("Div", row, body.add("Gather", row, place, axis=2))
        factors = body.add("Sub", body.add("Gather", matrix, place, axis=2), unit)
        return (body.add("Sub", matrix, body.add("Mul", factors, row)),)

    augmented = graph.add("Pad", system, [0, 0, 0, 0, 0, 1], 1.0)
    places, units = np.arange(size, dtype=np.int64), np.eye(size)
    (reduced,) = graph.scan(
        eliminate, augmented, places[..., np.newaxis], units[..., np.newaxis], rank=3
    )
    return graph.add("Gather", reduced, size, axis=2)
