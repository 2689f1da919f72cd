"""From Dask arrays to checked chunks that stay on the workers, and running tasks on those."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np
from numpy.typing import NDArray

from widemargin.core.inputs import MAX_ROWS
from widemargin.dask.chunks import checked_chunk


def require_matrix(X: Any) -> None:
    if not isinstance(X, da.Array):
        raise TypeError(
            f"X must be a Dask array, not {type(X).__name__}. Convert a Dask DataFrame with "
            "to_dask_array(); for data in memory, use the estimator's own method."
        )
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D array for X, got {X.ndim}D.")


def _as_vector(values: Any, name: str) -> Any:
    if hasattr(values, "to_dask_array"):
        values = values.to_dask_array()
    elif not isinstance(values, da.Array):
        values = da.from_array(np.asarray(values), chunks=-1, name=False)
    if values.ndim != 1:
        raise ValueError(f"{name} must have one value for each row, but has shape {values.shape}.")
    return values


def _edges(shapes: Iterable[tuple[int, ...]]) -> NDArray[np.intp]:
    """The row at which each block starts, and then the number of rows."""
    return np.cumsum([0, *(shape[0] for shape in shapes)])


def _runs(blocks: NDArray[Any], edges: NDArray[np.intp], start: int, stop: int) -> list[Any]:
    """The parts of a vector's blocks that make up [start, stop)."""
    overlapping = range(edges.searchsorted(start, "right") - 1, edges.searchsorted(stop))
    return [
        blocks[b][max(0, start - int(edges[b])) : stop - int(edges[b])]
        for b in overlapping
        if edges[b] < edges[b + 1]
    ]


class Partition:
    """A training set, computed once and kept by the scheduler as chunks that are not empty.

    The chunks keep their graphs, so a cluster recomputes those that a lost worker held.
    """

    def __init__(self, X: Any, y: Any, sample_weight: Any, classifies: bool) -> None:
        require_matrix(X)
        if y is None:
            raise ValueError("This model requires y to be passed, but the target y is None.")
        vectors = {"y": _as_vector(y, "y")}
        if np.isscalar(sample_weight):
            sample_weight = da.full_like(vectors["y"], sample_weight, dtype=np.float64)
        if sample_weight is not None:
            vectors["sample_weight"] = _as_vector(sample_weight, "sample_weight")

        # Together, so that what their graphs share is computed once. A cluster keeps the blocks
        # only while these arrays live, which must be until the chunks have been submitted.
        persisted = dask.persist(X, *vectors.values())
        grid, *columns = (array.to_delayed(optimize_graph=False) for array in persisted)
        # The blocks' own shapes, since Dask does not know them after a filter.
        shape = dask.delayed(np.shape)
        shapes = dask.compute(*(list(map(shape, blocks)) for blocks in (grid[:, 0], *columns)))
        edges, *column_edges = map(_edges, shapes)
        self.n_rows = int(edges[-1])
        if not 0 < self.n_rows <= MAX_ROWS:
            raise ValueError(f"X has {self.n_rows:,} rows; it must have from 1 to {MAX_ROWS:,}.")
        for name, own in zip(vectors, column_edges, strict=True):
            if own[-1] != self.n_rows:
                raise ValueError(
                    f"X and {name} have inconsistent numbers of samples: "
                    f"{self.n_rows:,} and {own[-1]:,}."
                )

        chunks = []
        for blocks, (start, stop) in zip(grid, pairwise(edges.tolist()), strict=True):
            if start < stop:
                runs = [
                    _runs(*each, start, stop) for each in zip(columns, column_edges, strict=True)
                ]
                weights = runs[1] if sample_weight is not None else []
                check = dask.delayed(checked_chunk)
                chunks.append(check(start, list(blocks), runs[0], weights, classifies))
        self._chunks = dask.persist(*chunks)
        self.edges = np.unique(edges)
        self.shares = np.diff(self.edges) / self.n_rows

    def map(self, function: Callable[..., Any], shared: Any, *own: Iterable[Any]) -> list[Any]:
        """function(chunk, shared, *own) for every chunk, where each of `own` has one entry each."""
        # In the graph, since scattered data would be lost with its worker. So its size is no slip.
        node = dask.delayed(shared, traverse=False)
        task = dask.delayed(function)
        tasks = [task(chunk, node, *rest) for chunk, *rest in zip(self._chunks, *own, strict=True)]
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            return list(dask.compute(*tasks))
