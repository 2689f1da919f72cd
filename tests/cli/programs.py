"""Running our commands and LIBSVM's, and making files for them."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

OURS = [sys.executable, "-m", "widemargin"]
NUMBER = r"-?\d+\.?\d*(?:e[-+]\d+)?"

needs_libsvm = pytest.mark.skipif(not shutil.which("svm-train"), reason="libsvm-tools is missing")


def attempt(arguments, **options):
    return subprocess.run(OURS + arguments.split(), capture_output=True, text=True, **options)


def ours(arguments, **options):
    """The output of a command that must succeed with no warning."""
    result = attempt(arguments, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def refusal(arguments, **options):
    """The one line with which a command must fail."""
    result = attempt(arguments, **options)
    assert result.returncode in (1, 2)
    (line,) = result.stderr.splitlines()
    return line


def theirs(arguments):
    """The output of svm-train or svm-predict, without its progress marks."""
    result = subprocess.run(f"svm-{arguments}".split(), capture_output=True, text=True, check=True)
    return re.sub(r"(?m)^[.*]*\n", "", result.stdout)


def numbers(text):
    return np.array(re.findall(NUMBER, text), float)


def wording(text):
    return re.sub(NUMBER, "#", text)


def header(model):
    lines = Path(model).read_text().partition("\nSV\n")[0].splitlines()
    return {key: value.strip() for key, _, value in (line.partition(" ") for line in lines)}


def write(name, X, y, first_index=1):
    pairs = (" ".join(f"{j}:{value:.17g}" for j, value in enumerate(x, first_index)) for x in X)
    Path(name).write_text("".join(f"{a:.17g} {b}\n" for a, b in zip(y, pairs, strict=True)))


def make_files(labels=(2, 1), n_rows=120, spread=1.0):
    """Write "train" and "test": classes that first appear in this order, or a regression."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2 * n_rows, 4))
    if labels is None:
        y = np.sin(X[:, 0]) + X[:, 1] / 2 + rng.laplace(scale=0.2, size=len(X))
    else:
        classes = np.arange(len(X)) % len(labels)
        X += spread * np.eye(4)[classes]
        y = np.array(labels)[classes]
    write("train", X[:n_rows], y[:n_rows])
    write("test", X[n_rows:], y[n_rows:])
    return X, y
