import numpy as np
from numpy.typing import NDArray

class RowParser:
    leading: bytearray  # float64
    data: bytearray  # float64
    indices: bytearray  # int32
    indptr: bytearray  # int64
    width: int
    line_number: int
    bad_line: bytes
    def __init__(
        self, n_leading: int, first_line: int, first_index: int, last_index: int
    ) -> None: ...
    def feed(self, block: bytes) -> None: ...

def format_rows(
    leading: NDArray[np.float64],
    data: NDArray[np.float64],
    indices: NDArray[np.int64],
    indptr: NDArray[np.int64],
    leading_digits: int,
    value_digits: int,
    trailing_space: bool,
) -> bytes: ...
