"""Lines of leading numbers and index:value pairs, as in LIBSVM's data and model files."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from widemargin.core.sparse import Csr
from widemargin.io._text import RowParser, format_rows
from widemargin.io.errors import FormatError

MAX_INDEX = 2**31 - 1  # LIBSVM holds an index in a C int

# Blocks are long enough to hide Python's overhead and short enough to stay in the cache.
BLOCK_BYTES = 1 << 18
BLOCK_NUMBERS = 1 << 15


@dataclass(frozen=True)
class Style:
    """How rows are written. Digits are as in printf's %.Ng; 0 is the shortest exact text."""

    leading_digits: int = 0
    value_digits: int = 0
    trailing_space: bool = False


EXACT = Style()


def read_rows(
    stream: BinaryIO,
    name: str,
    *,
    n_leading: int = 1,
    first_line: int = 1,
    first_index: int = 0,
    n_columns: int | None = None,
) -> tuple[Csr, NDArray[np.float64]]:
    """Read the rest of `stream`: the pairs, and an (n, n_leading) array of the numbers before them.

    Index i goes to column i - first_index. Errors cite `name` and count lines from `first_line`.
    """
    last_index = MAX_INDEX if n_columns is None else min(MAX_INDEX, first_index + n_columns - 1)
    parser = RowParser(n_leading, first_line, first_index, last_index)
    while block := stream.read(BLOCK_BYTES):
        block += stream.readline()
        if parser.line_number == 1:
            block = block.removeprefix(codecs.BOM_UTF8)
        try:
            parser.feed(block)
        except ValueError as error:
            cause = _other_format(parser.bad_line) or str(error)
            raise FormatError(name, parser.line_number, cause) from None
    indptr: NDArray[np.integer] = np.frombuffer(parser.indptr, np.int64)
    if indptr[-1] <= np.iinfo(np.int32).max:  # or SciPy would widen the indices to match
        indptr = indptr.astype(np.int32)
    shape = (len(indptr) - 1, parser.width if n_columns is None else n_columns)
    X = Csr(np.frombuffer(parser.data), np.frombuffer(parser.indices, np.int32), indptr, shape)
    return X, np.frombuffer(parser.leading).reshape(shape[0], n_leading)


def not_plain_text(line: bytes) -> str | None:
    """The cause and remedy, if these bytes are binary."""
    if re.search(rb"[\x00-\x08]|^\xff\xfe|^\xfe\xff|^BZh\d", line):
        return (
            "this is not plain text: save UTF-16 as UTF-8, "
            "and end a compressed file's name with .gz, .bz2 or .xz"
        )
    return None


def _other_format(line: bytes) -> str | None:
    """Say what a malformed line is, if it is a well-known kind of something else."""
    if cause := not_plain_text(line):
        return cause
    line = line.partition(b"#")[0].strip()
    has_pairs = re.search(rb"\s\d+:[^\s:]+(\s|$)", line)
    if not has_pairs and re.search(rb"[,;\t]", line):
        return "this looks like CSV; LIBSVM's format is 'label index:value index:value ...'"
    if re.search(rb":[-+]?\d+,\d+(\s|$)", line):
        return "a value contains a comma; write numbers as in 1234.5"
    if re.match(rb"[-+]?\d+,\d", line):
        return "the label contains a comma; a row has one label, written as in 1234.5"
    return None


def write_rows(
    stream: BinaryIO,
    X: Csr,
    leading: NDArray[np.floating],
    *,
    first_index: int = 0,
    style: Style = EXACT,
) -> None:
    """Write each row of the 2-D `leading`, then X's stored entries, column j as j + first_index."""
    for rows in row_blocks(X, leading.shape[1]):
        indptr = X.indptr[rows.start : rows.stop + 1].astype(np.int64)
        entries = slice(indptr[0], indptr[-1])
        text = format_rows(
            np.ascontiguousarray(leading[rows], np.float64),
            np.ascontiguousarray(X.data[entries], np.float64),
            X.indices[entries].astype(np.int64) + first_index,
            indptr - indptr[0],
            style.leading_digits,
            style.value_digits,
            style.trailing_space,
        )
        unwritten = memoryview(text)
        while unwritten:  # an unbuffered stream may take only a part
            unwritten = unwritten[stream.write(unwritten) :]


def row_blocks(X: Csr, extra_per_row: int) -> Iterator[slice]:
    """Runs of rows with about BLOCK_NUMBERS numbers: their entries, and `extra_per_row` each."""
    numbers_before = X.indptr + extra_per_row * np.arange(X.shape[0] + 1, dtype=np.int64)
    start = 0
    while start < X.shape[0]:
        stop = int(np.searchsorted(numbers_before, numbers_before[start] + BLOCK_NUMBERS))
        yield slice(start, min(stop, X.shape[0]))
        start = stop
