"""LIBSVM's precomputed kernel files, whose rows are "label 0:serial 1:K(x, x₁) 2:K(x, x₂) …"."""

import numpy as np
from numpy.typing import NDArray

from widemargin.core.inputs import Floats
from widemargin.core.sparse import Csr
from widemargin.io.errors import FormatError
from widemargin.io.rows import row_blocks


def serial_numbers(X: Csr, file: str, highest: int) -> NDArray[np.int64]:
    """Each row's serial number: the column that holds kernel values against that row."""
    starts = X.indptr[:-1]
    lacking = (np.diff(X.indptr) == 0) | (np.pad(X.indices, (0, 1))[starts] != 0)
    if lacking.any():
        cause = f"row {lacking.argmax() + 1} must begin with 0:serial for a precomputed kernel"
        raise FormatError(file, None, cause)
    serials = X.data[starts]
    invalid = (serials < 1) | (serials > highest) | (serials % 1 != 0)
    if invalid.any():
        cause = (
            f"row {invalid.argmax() + 1} has serial number {serials[invalid.argmax()]:g}, "
            f"but the kernel columns are 1 to {highest}"
        )
        raise FormatError(file, None, cause)
    return serials.astype(np.int64)


def kernel_columns(X: Csr, serials: NDArray[np.integer], file: str) -> Floats:
    """The columns with these serial numbers, in their order, as a dense table."""
    if len(serials) and serials.max() >= X.shape[1]:
        cause = f"the model needs kernel column {serials.max()}, but no row reaches it"
        raise FormatError(file, None, cause)
    wanted, order = np.unique(serials, return_inverse=True)
    table = np.empty((X.shape[0], len(serials)))
    for rows in row_blocks(X, len(serials) + 1):
        part = X[rows]
        slots = np.searchsorted(wanted, part.indices)
        kept = np.pad(wanted, (0, 1), constant_values=-1)[slots] == part.indices
        block = np.zeros((part.shape[0], len(wanted)))
        block[part.entry_rows()[kept], slots[kept]] = part.data[kept]
        table[rows] = block[:, order]
    return table
