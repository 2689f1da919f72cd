"""A model's decision values as ONNX nodes, in float64.

ONNX's own SVM operators hold their numbers in float32, which changes answers when C is large or the
features are unscaled. Constant factors are folded into the matrices, since onnxruntime fuses a
scalar next to a matrix product into a float32 attribute.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widemargin.core.inputs import Floats, Rows
from widemargin.core.kernels import Kernel
from widemargin.core.model import Model
from widemargin.core.pairs import class_blocks
from widemargin.core.scaling import Scaling
from widemargin.core.sparse import Csr
from widemargin.io.onnx.graph import Graph, require_room

# Support vectors are taken a block at a time, which bounds the temporaries for each input row.
_BLOCK_VALUES = 256

# The rows as a kernel needs them, one item for each support vector, and the kernel values of those
# rows with a block of items.
KernelPlan = tuple[str, NDArray[Any], Callable[[Graph, str, str], str]]


def scaled_rows(graph: Graph, X: str, scaling: Scaling, width: int) -> str:
    require_room(32 * width)
    minima, spans = np.zeros(width), np.ones(width)
    lower, reach = np.zeros(width), np.zeros(width)
    minima[scaling.columns] = scaling.minima
    spans[scaling.columns] = scaling.maxima - scaling.minima
    lower[scaling.columns] = scaling.lower
    reach[scaling.columns] = scaling.upper - scaling.lower
    stretched = graph.add("Mul", graph.add("Sub", X, minima), reach)
    return graph.add("Add", graph.add("Div", stretched, spans), lower)


def decision_values(graph: Graph, X: str, model: Model) -> str:
    """A column for each pair of classes, as from `Model.decision_values`."""
    if model.kernel.name == "linear":
        used, weights = _dense_columns(model.coef)
        sums = graph.add("MatMul", _take_columns(graph, X, used), weights.T)
    else:
        sums = _kernel_sums(graph, model, _plan_kernel(graph, X, model))
    return graph.add("Add", sums, model.intercept)


def _dense_columns(rows: Rows) -> tuple[NDArray[np.int64] | None, Floats]:
    """The columns that sparse rows use, and the rows in just those."""
    if not isinstance(rows, Csr):
        return None, rows.astype(np.float64)
    used = np.union1d(rows.indices, [0]).astype(np.int64)  # never empty
    shape = (rows.shape[0], len(used))
    require_room(8 * shape[0] * shape[1])
    places = np.searchsorted(used, rows.indices)
    return used, Csr(rows.data, places, rows.indptr, shape).toarray().astype(np.float64)


def _take_columns(graph: Graph, X: str, used: NDArray[np.int64] | None) -> str:
    return X if used is None else graph.add("Gather", X, used, axis=1)


def _plan_kernel(graph: Graph, X: str, model: Model) -> KernelPlan:
    kernel = model.kernel
    if kernel.name == "precomputed":
        return X, model.support.astype(np.int64), lambda g, K, at: g.add("Gather", K, at, axis=1)
    used, vectors = _dense_columns(model.support_vectors)
    rows = _take_columns(graph, X, used)
    if kernel.name in ("poly", "sigmoid"):
        return _plan_dot_product(rows, vectors, kernel)
    if used is not None and len(used) < model.training_shape[1]:
        # The other columns matter only through their norm, which becomes one more column.
        require_room(8 * model.training_shape[1])
        others = np.delete(np.arange(model.training_shape[1], dtype=np.int64), used)
        rest = _row_norms(graph, _take_columns(graph, X, others), 2 if kernel.name == "rbf" else 1)
        rows, vectors = graph.add("Concat", rows, rest, axis=1), np.pad(vectors, ((0, 0), (0, 1)))
    plan = _plan_rbf if kernel.name == "rbf" else _plan_laplacian
    return plan(graph, rows, vectors, kernel.gamma)


def _row_norms(graph: Graph, rows: str, order: int) -> str:
    if order == 1:
        return graph.sum(graph.add("Abs", rows), 1, keep=True)
    return graph.add("Sqrt", graph.sum(graph.add("Mul", rows, rows), 1, keep=True))


def _products(graph: Graph, rows: str, block: str) -> str:
    # Older onnxruntime fuses Transpose and MatMul into an operator that it lacks for float64.
    return graph.add("Gemm", rows, block, transB=1)


def _plan_dot_product(rows: str, vectors: Floats, kernel: Kernel) -> KernelPlan:
    def values(graph: Graph, rows: str, block: str) -> str:
        inner = graph.add("Add", _products(graph, rows, block), float(kernel.coef0))
        if kernel.name == "sigmoid":
            return graph.add("Tanh", inner)
        return graph.add("Pow", inner, float(kernel.degree))

    return rows, kernel.gamma * vectors, values


def _plan_rbf(graph: Graph, rows: str, vectors: Floats, gamma: float) -> KernelPlan:
    """−γ‖x − s‖² = (x, ‖x‖², 1)·γ(2s, −1, −‖s‖²), about a centre, so that little cancels."""
    centre = vectors.sum(0) / max(1, len(vectors))
    rows, vectors = graph.add("Sub", rows, centre), vectors - centre
    squares = graph.sum(graph.add("Mul", rows, rows), 1, keep=True)
    ones = graph.add("Expand", 1.0, graph.add("Shape", squares))
    items = np.column_stack([2 * vectors, -np.ones(len(vectors)), -np.square(vectors).sum(1)])
    return (
        graph.add("Concat", rows, squares, ones, axis=1),
        gamma * items,
        lambda g, rows, block: g.add("Exp", g.add("Min", _products(g, rows, block), 0.0)),
    )


def _plan_laplacian(graph: Graph, rows: str, vectors: Floats, gamma: float) -> KernelPlan:
    def values(graph: Graph, rows: str, block: str) -> str:
        differences = graph.add("Sub", graph.add("Unsqueeze", rows, [1]), block)
        distances = graph.sum(graph.add("Abs", differences), 2)
        return graph.add("Exp", graph.add("Mul", distances, -float(gamma)))

    return rows, vectors, values


def _kernel_sums(graph: Graph, model: Model, plan: KernelPlan) -> str:
    """Σ coefficient · kernel value, evaluating each support vector once for all its pairs."""
    rows, items, kernel_values = plan
    multiclass = model.n_classes > 2
    runs = list(class_blocks(model.n_support if multiclass else model.n_support.sum(keepdims=True)))
    size = _BLOCK_VALUES
    if model.kernel.name == "laplacian":  # its differences have a value for each feature
        size = max(16, size // items.shape[1])
    size = max(1, min(size, max(int(run.stop - run.start) for run, _ in runs)))

    # A block holds one class's vectors, and is filled up with a last one of zeros.
    blank = len(items)
    blocks, owners = [], []
    for owner, (run, _) in enumerate(runs):
        for start in range(run.start, max(run.stop, run.start + 1), size):
            places = np.arange(start, start + size)
            blocks.append(np.where(places < run.stop, places, blank))
            owners.append(owner)
    items = np.concatenate([items, np.zeros((1, *items.shape[1:]), items.dtype)])
    coefficients = np.pad(model.dual_coef.T, ((0, 1), (0, 0)))

    def step(body: Graph, rows: str, block: str, weights: str) -> tuple[str, str]:
        return rows, body.add("MatMul", kernel_values(body, rows, block), weights)

    layout = np.array(blocks)
    _, parts = graph.scan(
        step, rows, items[layout], coefficients[layout]
    )  # block, row, other class
    if not multiclass:
        return graph.sum(parts, 0)
    membership = np.equal.outer(owners, np.arange(len(runs))).astype(np.float64)
    by_class = graph.add("Einsum", parts, membership, equation="bro,bc->roc")
    # Each pair occurs twice among the sums (other class, own class).
    served = np.column_stack([pairs for _, pairs in runs])
    halves = np.argsort(served.ravel(), kind="stable").reshape(-1, 2).astype(np.int64)
    return graph.sum(graph.add("Gather", graph.add("Flatten", by_class), halves, axis=1), 2)
