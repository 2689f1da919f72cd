"""Cross-validated search over settings, sharing work between folds and values of C.

Candidates that differ only in C form a path. One `Trainer` holds a path's kernel values for all
the folds, each of which is the whole data with its held-out rows at weight zero.
"""

import itertools
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from widemargin.core.convergence import shortfall
from widemargin.core.grid import uses_gamma
from widemargin.core.inputs import Floats, as_weights
from widemargin.core.parameters import Parameters
from widemargin.core.path import FittedPath
from widemargin.core.scores import FittedFold, Fold, Scorer, default_score
from widemargin.core.search_result import SearchResult, Trial
from widemargin.core.training import Progress, Trainer
from widemargin.core.weights import ClassWeight

Split = tuple[ArrayLike, ArrayLike]  # the training rows and the held-out rows
# Training rows that are just all the others are None, or leave-one-out would hold n² row numbers.
_KeptSplit = tuple[NDArray[np.intp] | None, NDArray[np.intp]]

# Folds are trained together only while their solutions, which wait to be scored, fit in this.
_BATCH_BYTES = 2**26
_BYTES_PER_COEFFICIENT = 32


@dataclass(frozen=True)
class Spread:
    """Other workers to run on; `starmap` works like that of `itertools`."""

    starmap: Callable[[Callable[..., Any], Iterable[tuple[Any, ...]]], Iterable[Any]]
    workers: int


@dataclass(frozen=True)
class _Task:
    """One path on some of the folds, both keyed by their numbers in the whole search."""

    path: dict[int, Parameters]
    splits: dict[int, _KeptSplit]
    class_weight: ClassWeight

    def __len__(self) -> int:
        return len(self.path) * len(self.splits)


@dataclass
class _Tally:
    """Turns the solver's progress within a batch of fits into progress through the search."""

    progress: Progress | None
    total: int
    done: int = field(default=0, init=False)

    def within(self, fits: int) -> Progress | None:
        if (progress := self.progress) is None:
            return None
        return lambda part, whole, gap: progress(self.done + fits * part // whole, self.total, gap)

    def advance(self, fits: int) -> None:
        self.done += fits
        if self.progress is not None:
            self.progress(self.done, self.total, math.inf)


def search(
    X: Any,
    y: ArrayLike | None,
    candidates: Sequence[Parameters],
    splits: Iterable[Split],
    *,
    sample_weight: ArrayLike | None = None,
    class_weight: ClassWeight = None,
    scorer: Scorer = default_score,
    progress: Progress | None = None,
    spread: Spread | None = None,
) -> SearchResult:
    """Score every candidate on every split. A fit that fails scores NaN, unless they all do.

    `progress` is told the fits finished and their total.
    """
    # Faults of the data itself are raised here, rather than counted as failed fits.
    whole = Trainer(X, y, candidates[0], sample_weight, class_weight)
    whole.row_weights(whole.sample_weight)
    labels = whole.labels
    if candidates[0].kind == "one_class":
        labels = np.ones(whole.n_rows) if y is None else np.asarray(y)
    if not any(callable(candidate.kernel) for candidate in candidates):
        X = whole.X  # converted once; a callable gets the caller's own container
    data = (X, labels, whole.sample_weight, scorer)

    rows = np.arange(whole.n_rows)
    folds = [_keep(rows, split) for split in splits]
    if not folds:
        raise ValueError("The cross-validation has no splits. Was its iterator already used up?")
    tasks = list(_plan(candidates, folds, class_weight, spread.workers if spread else 1))
    tally = _Tally(progress, len(candidates) * len(folds))
    trials: list[Trial] = []
    if spread is None:
        for task in tasks:
            trials += _run(task, *data, tally)
    else:
        for finished in spread.starmap(_run, [(task, *data) for task in tasks]):
            trials += finished
            tally.advance(len(finished))
    return SearchResult.from_trials(candidates, len(folds), trials)


def held_out_predictions(
    X: Any, y: ArrayLike | None, parameters: Parameters, splits: Iterable[Split], **options: Any
) -> tuple[NDArray[Any], SearchResult]:
    """Each row's prediction by the model that held it out, for splits that hold out each row once.

    Takes the options of `search`, but any failed fit is an error.
    """
    rows, values = [], []

    def record(fold: FittedFold, step: int) -> float:
        rows.append(fold.test)
        values.append(fold.predict(step))
        return 0.0

    result = search(X, y, [parameters], splits, scorer=record, **options)
    if result.failures:
        raise result.failures[0]
    return np.concatenate(values)[np.concatenate(rows).argsort()], result


def _keep(rows: NDArray[np.intp], split: Split) -> _KeptSplit:
    train, test = (_select(rows, side) for side in split)
    return None if np.array_equal(train, np.delete(rows, test)) else train, test


def _fold(X: Any, y: NDArray[Any], weights: Floats, split: _KeptSplit) -> Fold:
    train, test = split
    return Fold(X, y, weights, np.delete(np.arange(len(y)), test) if train is None else train, test)


def _select(rows: NDArray[np.intp], chosen: ArrayLike) -> NDArray[np.intp]:
    index = np.asarray(chosen)
    try:
        return rows[index] if index.size else rows[:0]
    except IndexError as error:
        raise ValueError(f"A split does not fit the {len(rows):,} rows of X: {error}") from error


def _paths(candidates: Sequence[Parameters]) -> Iterable[dict[int, Parameters]]:
    paths: dict[tuple[Any, ...], dict[int, Parameters]] = {}
    for number, candidate in sorted(enumerate(candidates), key=lambda entry: entry[1].C):
        others = (value for name, value in vars(candidate).items() if name != "C")
        key = tuple(id(value) if callable(value) else value for value in others)
        paths.setdefault(key, {})[number] = candidate
    return paths.values()


def _plan(
    candidates: Sequence[Parameters],
    folds: list[_KeptSplit],
    class_weight: ClassWeight,
    workers: int,
) -> Iterator[_Task]:
    paths = list(_paths(candidates))
    for path in paths:
        # Folds part company only to give every worker a task, or if each has its own kernel.
        parts = (
            len(folds) if _follows_fold(next(iter(path.values()))) else -(-workers // len(paths))
        )
        for numbers in np.array_split(np.arange(len(folds)), min(parts, len(folds))):
            yield _Task(path, {number: folds[number] for number in numbers.tolist()}, class_weight)


def _follows_fold(candidate: Parameters) -> bool:
    return uses_gamma(candidate.kernel) and candidate.gamma == "scale"


def _run(
    task: _Task,
    X: Any,
    y: NDArray[Any],
    weights: Floats,
    scorer: Scorer,
    tally: _Tally | None = None,
) -> list[Trial]:
    tally = tally or _Tally(None, 0)
    path = list(task.path.values())
    shared = path[0]
    if shared.max_time is not None:  # the fits run together, so they pool their time
        shared = replace(shared, max_time=shared.max_time * len(task))
    folds = ((number, _fold(X, y, weights, split)) for number, split in task.splits.items())
    kernel_weights = weights
    if _follows_fold(shared):
        (split,) = task.splits.values()
        own = _fold(X, y, weights, split).training_weights()
        kernel_weights = own if own.any() else weights  # an empty fold fails below
    trainer = Trainer(X, y, shared, kernel_weights, task.class_weight)

    coefficients = trainer.n_rows * (1 if trainer.classes is None else len(trainer.classes) - 1)
    batch_size = max(
        trainer.threads, _BATCH_BYTES // (_BYTES_PER_COEFFICIENT * coefficients * len(path))
    )
    trials = []
    while batch := dict(itertools.islice(folds, batch_size)):
        fits = len(batch) * len(path)
        began = time.perf_counter()
        fitted = _fit_folds(trainer, path, list(batch.values()), tally.within(fits))
        seconds = (time.perf_counter() - began) / fits
        for (number, untrained), models in zip(batch.items(), fitted, strict=True):
            fold = FittedFold(**vars(untrained), path=models)
            for step, candidate in enumerate(task.path):
                trials.append(_judge(Trial(candidate, number, seconds), fold, step, scorer))
        tally.advance(fits)
    return trials


def _fit_folds(
    trainer: Trainer, path: list[Parameters], folds: list[Fold], progress: Progress | None
) -> list[FittedPath]:
    try:
        weightings = [as_weights(fold.training_weights(), trainer.n_rows) for fold in folds]
        return trainer.fit_paths(path, weightings, progress=progress)
    except ValueError as error:
        if len(folds) == 1:
            return [FittedPath(trainer.X, [error.with_traceback(None)] * len(path))]
    # One bad fold, with a single class for instance, must not take the others with it.
    return [_fit_folds(trainer, path, [fold], None)[0] for fold in folds]


def _judge(trial: Trial, fold: FittedFold, step: int, scorer: Scorer) -> Trial:
    began = time.perf_counter()
    try:
        model = fold.path.outline(step)
        assert model.report is not None
        trial.shortfall = shortfall(model.report, model.parameters)
        scores = scorer(fold, step)
        trial.scores = scores if isinstance(scores, Mapping) else {"score": scores}
    except ValueError as error:
        trial.failure = error.with_traceback(None)  # whose frames would keep the kernel alive
    trial.score_seconds = time.perf_counter() - began
    return trial
