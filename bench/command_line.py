"""Time `widemargin train` and `predict` beside svm-train and svm-predict, as whole processes.

python bench/command_line.py DATA_FOLDER [svmguide1] [adult] [--repeats 5]
"""

import argparse
import compileall
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import widemargin
from widemargin.core import Csr
from widemargin.io import save_data

OURS = [sys.executable, "-m", "widemargin"]
OPTIONS = {"svmguide1": [], "adult": ["-c", "1", "-g", "0.05"]}
# A run this long varies too little to be worth repeating.
LONG_SECONDS = 3


def text_files(name: str, data: Path, scratch: Path) -> list[Path]:
    """The training and the test file."""
    if name == "svmguide1":
        return [data / name, data / f"{name}.t"]
    with np.load(data / f"{name}.npz") as arrays:
        for part in ("train", "test"):
            values, indices, indptr, shape = (
                arrays[f"X_{part}_{piece}"] for piece in ("data", "indices", "indptr", "shape")
            )
            X = Csr(values, indices, indptr, tuple(shape))
            save_data(scratch / part, X, arrays[f"y_{part}"], first_index=1)
    return [scratch / "train", scratch / "test"]


def best_time(command: list[str | Path], repeats: int) -> tuple[float, str]:
    """The shortest run, and the last line of output."""
    times: list[float] = []
    while len(times) < repeats and sum(times[:1]) < LONG_SECONDS:
        start = time.perf_counter()
        result = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True)
        times.append(time.perf_counter() - start)
    return min(times), result.stdout.splitlines()[-1]


def race(name: str, data: Path, scratch: Path, repeats: int) -> None:
    train, test = text_files(name, data, scratch)
    for job in ("train", "predict"):
        results = []
        for program, model in [
            ([*OURS, job], scratch / "ours"),
            ([f"svm-{job}"], scratch / "peer"),
        ]:
            words = {
                "train": [*OPTIONS[name], train, model],
                "predict": [test, model, scratch / "out"],
            }
            results.append(best_time([*program, *words[job]], repeats))
        (ours, our_line), (theirs, their_line) = results
        cells = [name, job, f"{ours:.3f}", f"{theirs:.3f}", f"{theirs / ours:.1f}×"]
        print("|", " | ".join([*cells, our_line, their_line]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of benchmark data sets")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(OPTIONS)}")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    if unknown := set(options.names) - set(OPTIONS):
        parser.error(f"unknown data set: {', '.join(sorted(unknown))}")
    # pip compiles what it installs, but a source tree may have no bytecode yet.
    compileall.compile_dir(Path(widemargin.__file__).parent, quiet=1)
    print("| Data | Job | widemargin, s | LIBSVM, s | Ratio | Our result | LIBSVM's |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.names or OPTIONS:
            race(name, options.data, Path(scratch), options.repeats)


if __name__ == "__main__":
    main()
