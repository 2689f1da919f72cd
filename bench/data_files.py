"""Time widemargin's data file reader beside scikit-learn's on generated files.

python bench/data_files.py [--megabytes 100] [--repeats 2] [KIND ...]
"""

import argparse
import io
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_svmlight_file

from widemargin.io import load_data, save_data

ROWS_PER_BATCH = 2000

# The cost of parsing depends on the length of the numbers, so each usual length has a file.
KINDS: dict[str, Callable[[np.random.Generator], Any]] = {
    "binary": lambda rng: rng.random((ROWS_PER_BATCH, 300)) < 0.05,
    "6-digit": lambda rng: rng.uniform(-1, 1, (ROWS_PER_BATCH, 50)).round(6),
    "17-digit": lambda rng: rng.normal(size=(ROWS_PER_BATCH, 50)),
}


def generate(path: Path, kind: str, size: float) -> None:
    rng = np.random.default_rng(0)
    text = io.BytesIO()
    while text.tell() < size:
        save_data(text, KINDS[kind](rng), rng.choice([-1, 1], ROWS_PER_BATCH), first_index=1)
    path.write_bytes(text.getbuffer())


def best_time(read: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = read()
        times.append(time.perf_counter() - start)
    return min(times), result


def race(path: Path, repeats: int) -> tuple[float, float]:
    """Our time and scikit-learn's, once their results are seen to be the same."""
    ours, (X, y) = best_time(lambda: load_data(path), repeats)
    theirs, (peer_X, peer_y) = best_time(lambda: load_svmlight_file(path, zero_based=True), repeats)
    np.testing.assert_array_equal(y, peer_y)
    for part in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(X, part), getattr(peer_X, part))
    return ours, theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=f"any of {', '.join(KINDS)}")
    parser.add_argument("--megabytes", type=float, default=100)
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    if unknown := set(options.kinds) - set(KINDS):
        parser.error(f"unknown kind: {', '.join(sorted(unknown))}")
    print("| Values | MB | widemargin, s | scikit-learn, s | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data")
        for kind in options.kinds or KINDS:
            generate(path, kind, options.megabytes * 1e6)
            ours, theirs = race(path, options.repeats)
            size = path.stat().st_size / 1e6
            print(f"| {kind} | {size:.0f} | {ours:.3f} | {theirs:.3f} | {theirs / ours:.1f}× |")


if __name__ == "__main__":
    main()
