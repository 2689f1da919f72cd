"""Renumbering the columns of very wide sparse data, so that memory follows the non-zeros."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from widemargin.core.inputs import Rows
from widemargin.core.sparse import Csr

# A table with an entry for each of this many columns costs too little to avoid.
_SMALL_WIDTH = 2**16


class ColumnMap:
    """Numbers the columns that some rows use 0, 1, …, if those rows leave most columns empty."""

    def __init__(self, rows: Rows) -> None:
        self.width = rows.shape[1]
        self.used: NDArray[np.integer] | None = None
        if isinstance(rows, Csr) and self.width > max(_SMALL_WIDTH, len(rows.data)):
            self.used = np.unique(rows.indices)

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
        places = np.searchsorted(self.used, rows.indices)
        known = np.append(self.used, -1)[places] == rows.indices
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
