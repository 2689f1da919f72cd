"""Reading and writing model files of either format, without scikit-learn."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager

from widemargin.core.state import restore_stored, stored_state
from widemargin.core.stored import StoredModel
from widemargin.io.data import check_first_index
from widemargin.io.errors import FormatError
from widemargin.io.libsvm_model import KEYWORDS, read_libsvm, write_libsvm
from widemargin.io.rows import not_plain_text
from widemargin.io.streams import File, file_name, open_input, open_output

FORMATS = ("widemargin", "libsvm")

_HEAD_BYTES = 256


def read_model(file: File, *, first_index: int = 0) -> StoredModel:
    """Read either format, told apart by content. `first_index` concerns only LIBSVM's."""
    check_first_index(first_index)
    name = file_name(file)
    with open_input(file) as stream:
        head = stream.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8)
        format = _format_of(head, name)
        content = head + stream.read()
    if format == "libsvm":
        return read_libsvm(content, name, first_index)
    from widemargin.io.archive import read_archive  # zipfile is slow to import

    with blaming(name):
        return restore_stored(read_archive(content))


def write_model(
    file: File,
    stored: StoredModel,
    format: str = "widemargin",
    *,
    first_index: int = 0,
    keep_width: bool = False,
) -> None:
    """Write atomically. The keywords concern only LIBSVM's format; see `write_libsvm`."""
    if format not in FORMATS:
        raise ValueError(f"format must be one of {FORMATS}, got {format!r}")
    check_first_index(first_index)
    if stored.model.kernel.name == "callable":
        raise ValueError(
            "A model file holds no code, so it cannot hold a callable kernel. "
            "Use pickle, or kernel='precomputed'."
        )
    with open_output(file) as stream:
        if format == "libsvm":
            write_libsvm(stream, stored, first_index, keep_width)
        else:
            from widemargin.io.archive import write_archive

            write_archive(stream, stored_state(stored))


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Report a state that has the wrong entries, types or values as a fault of its file."""
    try:
        yield
    except KeyError as error:
        raise FormatError(name, None, f"the model is incomplete: it lacks {error}") from None
    except ValueError as error:
        raise FormatError(name, None, str(error)) from None
    except (TypeError, AttributeError, IndexError, OverflowError, RecursionError) as error:
        raise FormatError(name, None, f"the model is malformed: {error}") from None


def _format_of(head: bytes, name: str) -> str:
    if head.startswith(b"PK"):
        return "widemargin"
    if head.lstrip().decode("ascii", "replace").startswith(KEYWORDS):
        return "libsvm"
    if not head:
        cause = "the file is empty"
    elif head.startswith(b"\x80"):
        cause = "this looks like a pickle, which can run code; if you trust it, use pickle.load"
    elif head.startswith(b"solver_type"):
        cause = "this is a model of LIBLINEAR's, not of LIBSVM's"
    else:
        cause = not_plain_text(head) or "this is not a model file, either widemargin's or LIBSVM's"
    raise FormatError(name, None, cause)
