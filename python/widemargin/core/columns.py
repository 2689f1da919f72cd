"""Renumbering the columns of very wide sparse data, so that memory follows the non-zeros."""

import numpy as np
from numpy.typing import NDArray

from widemargin.core.inputs import Rows
from widemargin.core.sparse import Csr

# A table with an entry for each of this many columns costs too little to avoid.
_SMALL_WIDTH = 2**16
# Indices are looked up this many at a time, since Ctrl-C has to wait for each NumPy call.
_LOOKUP_BLOCK = 2**18


def _distinct(indices: NDArray[np.integer]) -> NDArray[np.integer]:
    """Not `np.unique`, whose hash table takes seconds over millions of distinct values."""
    ordered = np.sort(indices)
    is_first = np.ones(len(ordered), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    return ordered[is_first]


def _find(used: NDArray[np.integer], indices: NDArray[np.integer]) -> NDArray[np.intp]:
    """Each index's place among the sorted `used`, or −1 if it has none."""
    places = np.full(len(indices), -1)
    for start in range(0, len(indices) if len(used) else 0, _LOOKUP_BLOCK):
        # In increasing order, one search leaves the next one's memory in the cache.
        entries = start + indices[start : start + _LOOKUP_BLOCK].argsort()
        wanted = indices[entries]
        found = used.searchsorted(wanted)
        places[entries] = np.where(used.take(found, mode="clip") == wanted, found, -1)
    return places


class ColumnMap:
    """Numbers the columns that some rows use 0, 1, …, if those rows leave most columns empty."""

    def __init__(self, rows: Rows) -> None:
        self.width = rows.shape[1]
        self.used: NDArray[np.integer] | None = None
        if isinstance(rows, Csr) and self.width > max(_SMALL_WIDTH, len(rows.data)):
            self.used = _distinct(rows.indices).astype(np.int64)

    def compact(self, rows: Rows, norm_order: int = 2) -> Rows:
        """Renumber any rows of the original width.

        Their other columns matter only to distances, through their norm of the given order, which
        goes into one last column.
        """
        if self.used is None:
            return rows
        if not isinstance(rows, Csr):
            rows = Csr.from_dense(rows)
        last = len(self.used)
        places = _find(self.used, rows.indices)
        known = places >= 0
        shape = (rows.shape[0], last + 1)
        if known.all():
            return Csr(rows.data, places, rows.indptr, shape)
        owners = rows.entry_rows()
        powers = np.abs(rows.data[~known], dtype=np.float64) ** norm_order
        rest = np.bincount(owners[~known], powers, shape[0]) ** (1 / norm_order)
        ends = np.cumsum(np.bincount(owners[known], minlength=shape[0]))
        return Csr(
            np.insert(rows.data[known].astype(np.float64), ends, rest),
            np.insert(places[known], ends, last),
            np.append(0, ends + np.arange(1, shape[0] + 1)),
            shape,
        )

    def expand(self, rows: Csr) -> Csr:
        """Undo `compact` for rows that use only the known columns."""
        if self.used is None:
            return rows
        return Csr(rows.data, self.used[rows.indices], rows.indptr, (rows.shape[0], self.width))
