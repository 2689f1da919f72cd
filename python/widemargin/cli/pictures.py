"""The picture files that `tune` and `bench` draw."""

import os
from importlib.util import find_spec
from typing import TYPE_CHECKING

from widemargin.cli.files import check_output
from widemargin.io.atomic import atomic_write

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def check_picture(path: str, *others: str | None) -> None:
    """Refuse, before any long work, a picture that could not be saved."""
    if _format(path) not in ("png", "svg", "pdf"):
        raise ValueError(f"a picture's name must end in .png, .svg or .pdf: {path}")
    check_output(path, *others)
    if find_spec("matplotlib") is None:
        raise ImportError('drawing needs matplotlib: pip install "widemargin[plot]"')


def save_picture(figure: Figure, path: str) -> None:
    with atomic_write(path) as stream:
        figure.savefig(stream, format=_format(path), dpi=130)


def _format(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()
