"""Compressed sparse rows as plain NumPy arrays, so that the core needs no SciPy."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Csr:
    """A sparse matrix whose column indices strictly increase within each row."""

    data: NDArray[np.floating]
    indices: NDArray[np.integer]
    indptr: NDArray[np.integer]
    shape: tuple[int, int]

    def __getitem__(self, rows: NDArray[np.integer] | slice) -> Csr:
        """Copy the given rows."""
        starts = self.indptr[:-1][rows]
        lengths = self.indptr[1:][rows] - starts
        indptr = np.zeros(len(starts) + 1, np.int64)
        np.cumsum(lengths, out=indptr[1:])
        entries = np.repeat(starts - indptr[:-1], lengths) + np.arange(indptr[-1])
        return Csr(self.data[entries], self.indices[entries], indptr, (len(starts), self.shape[1]))

    @classmethod
    def from_dense(cls, dense: NDArray[np.floating]) -> Csr:
        rows, columns = np.nonzero(dense)
        indptr = np.searchsorted(rows, np.arange(len(dense) + 1))
        return cls(dense[rows, columns], columns, indptr, (dense.shape[0], dense.shape[1]))

    def entry_rows(self) -> NDArray[np.intp]:
        """The row of each stored entry."""
        return np.repeat(np.arange(self.shape[0]), np.diff(self.indptr))

    def toarray(self) -> NDArray[np.floating]:
        dense = np.zeros(self.shape, self.data.dtype)
        dense[self.entry_rows(), self.indices] = self.data
        return dense

    def to_scipy(self) -> Any:
        """The same arrays as a `scipy.sparse.csr_array`."""
        from scipy.sparse import csr_array

        return csr_array((self.data, self.indices, self.indptr), shape=self.shape)
