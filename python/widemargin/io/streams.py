"""Opening what a user names: a path, a compressed path, "-" or an open binary file."""

import bz2
import gzip
import io
import lzma
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from widemargin.io.atomic import atomic_write
from widemargin.io.errors import FormatError

type File = str | os.PathLike[str] | BinaryIO

_CODECS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def file_name(file: File) -> str:
    """What to call an input in messages."""
    if isinstance(file, str | os.PathLike):
        return "standard input" if file == "-" else os.fspath(file)
    return str(getattr(file, "name", "the stream"))


@contextmanager
def open_input(file: File) -> Iterator[BinaryIO]:
    """Read bytes, decompressed as the suffix says. A file that was already open stays open."""
    if not isinstance(file, str | os.PathLike):
        yield _require_binary(file)
    elif file == "-":
        yield sys.stdin.buffer
    elif codec := _codec(file):
        with codec(file, "rb") as stream:
            try:
                yield stream
            except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
                raise FormatError(file_name(file), None, f"cannot decompress: {error}") from None
    else:
        with open(file, "rb") as stream:
            yield stream


@contextmanager
def open_output(file: File) -> Iterator[BinaryIO]:
    """Write bytes, atomically if to a path, and compressed as the suffix says."""
    if not isinstance(file, str | os.PathLike):
        yield _require_binary(file)
    elif file == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif codec := _codec(file):
        with atomic_write(file) as raw, codec(raw, "wb") as stream:
            yield stream
    else:
        with atomic_write(file) as stream:
            yield stream


def _codec(path: str | os.PathLike[str]) -> Callable[..., Any] | None:
    return _CODECS.get(os.path.splitext(path)[1].lower())


def _require_binary(file: BinaryIO) -> BinaryIO:
    if isinstance(file, io.TextIOBase) or not (hasattr(file, "read") or hasattr(file, "write")):
        raise TypeError(f"expected a path or a file in binary mode, got {type(file).__name__}")
    return file
