"""Writing a file so that it is either wholly old or wholly new."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import BinaryIO


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of `path` if the block ends without an exception.

    Symbolic links are followed and permissions are kept. Devices, pipes and open descriptors
    (`/dev/stdout`, `/dev/fd/3`) are written directly.
    """
    path = os.fspath(path)
    try:
        with _open_destination(path) as file:
            yield file
    except OSError as error:
        if error.errno is not None and error.filename is None:  # as from a full disk
            error.filename = path
        raise


def _open_destination(path: str) -> AbstractContextManager[BinaryIO]:
    try:
        old = os.stat(path)
    except FileNotFoundError:
        if not os.path.basename(path):
            raise
        return _replace(path, None)
    descriptor = _descriptor_behind(path)
    if descriptor is not None:
        # Reopening a redirected /dev/stdout would truncate its file and lose the position in it.
        sys.stdout.flush()
        return open(descriptor, "wb", closefd=False)
    if not stat.S_ISREG(old.st_mode):
        return open(path, "wb")
    if not os.access(path, os.W_OK):  # a rename would ignore the file's write protection
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
    return _replace(path, old)


def _descriptor_behind(path: str) -> int | None:
    """The descriptor of this process that an existing path names, perhaps through links."""
    while True:
        folder, name = os.path.split(path)
        if name.isdecimal() and os.path.realpath(folder) == os.path.realpath("/dev/fd"):
            return int(name)
        if not os.path.islink(path):
            return None
        path = os.path.join(folder, os.readlink(path))


@contextmanager
def _replace(path: str, old: os.stat_result | None) -> Iterator[BinaryIO]:
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".widemargin-{os.urandom(8).hex()}.tmp")
    mode = 0o666 if old is None else stat.S_IMODE(old.st_mode)
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if old is not None:
                _copy_access(old, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(draft)
        if isinstance(error, OSError) and error.filename == draft:
            raise OSError(error.errno, error.strerror, path) from None
        raise


def _copy_access(old: os.stat_result, path: str) -> None:
    """Copy what we may: only root gives files away, and some file systems have no modes."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(path, -1, old.st_gid)
            os.chown(path, old.st_uid, -1)
    with suppress(OSError):
        os.chmod(path, stat.S_IMODE(old.st_mode))
