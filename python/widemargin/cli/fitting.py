"""Fitting and cross-validating as svm-train does."""

from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from widemargin.cli.bar import progress_on_terminal
from widemargin.cli.messages import warn
from widemargin.cli.training_set import TrainingSet
from widemargin.core import Model, Parameters, Trainer
from widemargin.core.confidence import MARKS_PER_SIDE, density_marks, laplace_scale
from widemargin.core.convergence import shortfall
from widemargin.core.folds import assign_folds
from widemargin.core.inputs import Floats
from widemargin.core.kernels import choose_kernel
from widemargin.core.probability import class_probabilities, fit_with_probabilities
from widemargin.core.search import held_out_predictions
from widemargin.core.stored import StoredModel, single_class_model

Split = tuple[NDArray[np.bool_], NDArray[np.bool_]]  # the training rows and the held-out rows

_NOISE_FOLDS = 5


def fit(data: TrainingSet, parameters: Parameters, args: Namespace) -> StoredModel:
    """The model and, with -b 1, the probability estimates of its type."""
    if data.classes is not None and len(data.classes) == 1:
        return StoredModel(_single_class(data, parameters, args.probability))
    trainer = Trainer(data.X, data.y, parameters, class_weight=data.class_weight)
    with progress_on_terminal(args, "Training", "pairs") as progress:
        if args.probability and parameters.classifies:
            model = fit_with_probabilities(trainer, args.seed, progress=progress)
        else:
            model = trainer.fit(progress=progress)
    _warn_of_shortfall(model)
    if not args.probability or parameters.classifies:
        return StoredModel(model)
    if parameters.regresses:
        predicted = cross_validate(data, parameters, min(_NOISE_FOLDS, len(data.y)), args)
        return StoredModel(model, sigma=laplace_scale(data.y - predicted))
    marks = density_marks(model.decision_values(data.X, args.threads)[:, 0])
    if marks is None:
        warn(
            "too few rows for probability estimates, so the model has none: they need "
            f"{MARKS_PER_SIDE} on each side of the boundary"
        )
    return StoredModel(model, density_marks=marks)


def draw_folds(data: TrainingSet, n_folds: int, seed: int) -> NDArray[np.int32]:
    """Each row's fold number; stratified, if there are classes."""
    n_rows = len(data.y)
    if n_rows < 2:
        raise ValueError("cross-validation needs at least two rows")
    if n_folds > n_rows:
        warn(f"{n_folds} folds are more than the {n_rows} rows; using leave-one-out")
        n_folds = n_rows
    return assign_folds(n_rows, n_folds, seed, None if data.classes is None else data.y)


def splits_of(folds: NDArray[np.int32], numbers: Iterable[int]) -> Iterator[Split]:
    """One at a time, since there may be as many as rows."""
    return ((folds != number, folds == number) for number in numbers)


def cross_validate(
    data: TrainingSet, parameters: Parameters, n_folds: int, args: Namespace
) -> Floats:
    """Each row's prediction by a model that was trained without it."""
    predicted = np.empty(len(data.y))
    folds = draw_folds(data, n_folds, args.seed)
    pending = np.ones(len(data.y), bool)
    for train, test in splits_of(folds, np.unique(folds)):
        if parameters.classifies and np.ptp(data.y[train]) == 0:
            predicted[test], pending[test] = data.y[train][0], False
    if not pending.any():
        return predicted
    numbers = np.unique(folds[pending])
    splits = splits_of(folds, numbers)
    with progress_on_terminal(args, "Cross-validating", "folds") as progress:
        if args.probability and parameters.classifies:
            for done, (train, test) in enumerate(splits, 1):
                predicted[test] = _most_probable(data, parameters, (train, test), args)
                if progress:
                    progress(done, len(numbers), np.inf)
            return predicted
        predicted[pending], result = held_out_predictions(
            data.X, data.y, parameters, splits, class_weight=data.class_weight, progress=progress
        )
    if problem := result.convergence_warning():
        warn(problem)
    return predicted


def _most_probable(
    data: TrainingSet, parameters: Parameters, split: Split, args: Namespace
) -> Floats:
    train, test = split
    trainer = Trainer(data.X, data.y, parameters, train, data.class_weight)
    model = fit_with_probabilities(trainer, args.seed)
    _warn_of_shortfall(model)
    assert data.classes is not None
    held_out = data.X[np.flatnonzero(test)]
    return data.classes[class_probabilities(model, held_out, args.threads).argmax(axis=1)]


def _single_class(data: TrainingSet, parameters: Parameters, probability: bool) -> Model:
    warn(f"the training data have only one class, so the model always predicts {data.y[0]:.10g}")
    kernel = choose_kernel(parameters, data.X, np.ones(len(data.y)), 1)
    model = single_class_model(parameters, kernel, (len(data.y), data.X.shape[1]), data.y[0])
    return replace(model, prob_a=np.empty(0), prob_b=np.empty(0)) if probability else model


def _warn_of_shortfall(model: Model) -> None:
    assert model.report is not None
    if problem := shortfall(model.report, model.parameters):
        warn(problem)
