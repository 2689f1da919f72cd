"""Checks on the files that a command names, made before any long work."""

import os


def check_inputs(*paths: str | None) -> None:
    if paths.count("-") > 1:
        raise ValueError("only one of the files can come from standard input")


def check_output(path: str, *others: str | None) -> None:
    """Refuse an output that could not be written, or that would replace another of the files."""
    if path == "-":
        return
    if not path or os.path.isdir(path) or not os.path.isdir(os.path.dirname(path) or "."):
        raise ValueError(f"cannot write {path!r}: it must name a file in an existing folder")
    for other in others:
        if other is not None and other != "-" and _same_regular_file(path, other):
            raise ValueError(f"writing {path} would overwrite {other}, which is also in use")


def _same_regular_file(first: str, second: str) -> bool:
    if os.path.realpath(first) != os.path.realpath(second):
        return False
    return os.path.isfile(first) or not os.path.exists(first)


def default_model_path(data: str) -> str:
    """As in svm-train: the data file's name with .model added, in the current folder."""
    if data == "-":
        raise ValueError("name the model file when the data come from standard input")
    return os.path.basename(data) + ".model"
