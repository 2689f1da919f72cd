"""One chunk of the training set, and the totals that describe it to the driver."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from widemargin.core.inputs import (
    MAX_CLASSES,
    Floats,
    Rows,
    as_rows,
    as_targets,
    as_weights,
    is_sparse,
)
from widemargin.core.kernels import entry_variance
from widemargin.core.sparse import Csr
from widemargin.estimators.validation import checked_labels

# Constant data varies by no more than this, relative to its mean, through the rounding of means.
_MEAN_ROUNDING = 64 * np.finfo(np.float64).eps


def join_blocks(blocks: Sequence[Any], axis: int) -> Any:
    """Dense or sparse blocks as one matrix, which is sparse if any of them is."""
    if len(blocks) == 1:
        return blocks[0]
    if not any(map(is_sparse, blocks)):
        return np.concatenate(blocks, axis)
    stack = sparse.hstack if axis else sparse.vstack
    return stack([_as_scipy(block) for block in blocks], format="csr")


def _as_scipy(block: Any) -> Any:
    if isinstance(block, Csr):
        return block.to_scipy()
    return sparse.csr_array(block.tocsr() if is_sparse(block) else block)


@dataclass(frozen=True)
class Moments:
    """Of all the entries of some weighted rows."""

    weight: float = 0.0
    mean: float = 0.0
    variance: float = 0.0

    @classmethod
    def of(cls, rows: Rows, weights: Floats) -> Moments:
        if not weights.any():
            return cls()
        if isinstance(rows, Csr):
            sums = np.bincount(rows.entry_rows(), rows.data, rows.shape[0]).astype(np.float64)
        else:
            sums = rows.sum(axis=1, dtype=np.float64)
        mean = np.average(sums, weights=weights) / rows.shape[1]
        return cls(float(weights.sum()), float(mean), entry_variance(rows, weights, 1))


def pooled_variance(parts: Sequence[Moments]) -> float:
    """The variance within the parts plus that between them, so a large offset cancels nothing."""
    weights, means, variances = np.array([(p.weight, p.mean, p.variance) for p in parts]).T
    with np.errstate(over="ignore", invalid="ignore"):
        mean = np.average(means, weights=weights)
        variance = float(np.average(variances + (means - mean) ** 2, weights=weights))
    return 0.0 if math.sqrt(variance) <= _MEAN_ROUNDING * abs(mean) else variance


@dataclass(frozen=True)
class Chunk:
    """Checked rows of the training set."""

    numbers: NDArray[np.intp]  # in the whole training set, ascending
    X: Rows
    y: NDArray[Any]  # labels, or targets
    weights: Floats  # without the classes' factors

    def take(self, rows: NDArray[np.integer]) -> Chunk:
        return Chunk(self.numbers[rows], self.X[rows], self.y[rows], self.weights[rows])

    def __len__(self) -> int:
        return len(self.numbers)

    def __sizeof__(self) -> int:
        """For the scheduler, which would otherwise think a chunk as cheap to move as a number."""
        X = [self.X.data, self.X.indices, self.X.indptr] if isinstance(self.X, Csr) else [self.X]
        return sum(array.nbytes for array in (self.numbers, self.y, self.weights, *X))


def merge(chunks: Sequence[Chunk]) -> Chunk:
    """Chunks that share no row, as one."""
    joined = Chunk(
        np.concatenate([chunk.numbers for chunk in chunks]),
        as_rows(join_blocks([chunk.X for chunk in chunks], axis=0), check_finite=False),
        np.concatenate([chunk.y for chunk in chunks]),
        np.concatenate([chunk.weights for chunk in chunks]),
    )
    return joined.take(joined.numbers.argsort())


def checked_chunk(
    start: int, X: Sequence[Any], y: Sequence[Any], weights: Sequence[Any], classifies: bool
) -> Chunk:
    """The chunk that begins at row `start`, from blocks of columns and runs of values."""
    try:
        rows = as_rows(join_blocks(X, axis=1))
        n_rows = rows.shape[0]
        values = np.concatenate(y)
        given = np.concatenate(weights) if weights else np.ones(n_rows)
        return Chunk(
            np.arange(start, start + n_rows),
            rows,
            checked_labels(values) if classifies else as_targets(values, n_rows),
            # One chunk may have no weight at all, if another has some.
            as_weights(given, n_rows) if given.any() else np.zeros(n_rows),
        )
    except ValueError as error:
        raise ValueError(f"In the chunk that starts at row {start:,}: {error}") from None


@dataclass(frozen=True)
class Summary:
    """What the driver needs of a chunk before it can start."""

    entries: Moments
    sample: Chunk
    labels: NDArray[Any]  # for classification: those present, and the weight of each
    label_weights: Floats
    targets: Moments | None = None  # for regression


def summarise(chunk: Chunk, classifies: bool, sample_size: int) -> Summary:
    """The sample has every label, in a row of positive weight if there is one."""
    entries = Moments.of(chunk.X, chunk.weights)
    weighted = np.flatnonzero(chunk.weights)
    rng = np.random.default_rng(chunk.numbers[0])
    sample = rng.choice(weighted, min(sample_size, len(weighted)), replace=False)
    if not classifies:
        targets = Moments.of(chunk.y[:, None], chunk.weights)
        return Summary(entries, chunk.take(np.sort(sample)), np.empty(0), np.empty(0), targets)
    order = np.concatenate([weighted, np.flatnonzero(chunk.weights == 0)])
    labels, firsts, codes = np.unique(chunk.y[order], return_index=True, return_inverse=True)
    totals = np.bincount(codes, chunk.weights[order]).astype(np.float64, copy=False)
    # Labels beyond the limit are refused, so their rows need not travel.
    sample = np.union1d(sample, order[firsts[:MAX_CLASSES]])
    return Summary(entries, chunk.take(sample), labels, totals)
