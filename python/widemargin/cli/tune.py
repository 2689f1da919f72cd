"""Scale the features, choose C and gamma by cross-validation, train and report.

The model file carries the scaling, so `widemargin predict` takes unscaled data.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from widemargin.cli.bar import progress_on_terminal
from widemargin.cli.files import check_inputs, check_output, default_model_path
from widemargin.cli.fitting import draw_folds, fit, splits_of
from widemargin.cli.messages import report, warn
from widemargin.cli.options import DATA_HELP, add_training, at_least, parameters_from
from widemargin.cli.pictures import check_picture, save_picture
from widemargin.cli.prediction import predict_rows
from widemargin.cli.results import score_lines
from widemargin.cli.training_set import TrainingSet, read_data, read_training_set
from widemargin.core import Csr, Parameters
from widemargin.core.grid import DEFAULT_CS, DEFAULT_GAMMAS, make_grid, uses_gamma
from widemargin.core.scaling import Scaling
from widemargin.core.scores import accuracy, negative_squared_error
from widemargin.core.search import search
from widemargin.core.search_result import SearchResult
from widemargin.io.models import write_model
from widemargin.io.streams import file_name

EXAMPLES = """\
examples:
  widemargin tune train test                     write train.model and score it on test
  widemargin tune train --plot surface.png       draw the cross-validation surface
  widemargin tune -s 3 -c 1,10,100 -g 0.5,2 prices -o prices.npz
"""


def numbers(text: str) -> list[float]:
    return sorted({float(word) for word in text.split(",")})


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    add = parser.add_argument
    add("data", metavar="TRAIN", help=DATA_HELP)
    add("test", metavar="TEST", nargs="?", help="a data file to score the model on")
    add("-o", "--output", metavar="MODEL", help="default: TRAIN's name with .model added")
    add("-v", "--folds", type=at_least(2), default=5, metavar="N", help="default 5")
    add("--no-scale", action="store_true", help="take the features as they are")
    add("--plot", metavar="FILE", help="draw the scores (.png, .svg or .pdf; needs matplotlib)")
    add = add_training(parser)
    for flags, name, count in [
        (("-c", "--cost"), "Cs", DEFAULT_CS),
        (("-g", "--gamma"), "gammas", DEFAULT_GAMMAS),
    ]:
        purpose = f"the values to try (default: {count} that follow the data's scale)"
        add(*flags, dest=name, type=numbers, default=count, metavar="A,B,...", help=purpose)


def run(args: argparse.Namespace) -> int:
    parameters = parameters_from(args)
    output = default_model_path(args.data) if args.output is None else args.output
    _check(args, output)
    data = read_training_set(args.data, parameters, args.weight)
    test = None if args.test is None else read_data(args.test)
    scaling = None
    if isinstance(data.X, Csr) and not args.no_scale:
        scaling = _choose_scaling(data.X)
        data = replace(data, X=scaling.apply(data.X))

    grid = _grid(data, parameters, args)
    folds = draw_folds(data, args.folds, args.seed)
    with progress_on_terminal(args, "Searching", "fits") as progress:
        result = search(
            data.X,
            data.y,
            grid,
            splits_of(folds, np.unique(folds)),
            class_weight=data.class_weight,
            scorer=negative_squared_error if parameters.regresses else accuracy,
            progress=progress,
        )
    for problem in filter(None, (result.failure_warning(), result.convergence_warning())):
        warn(problem)
    stored = fit(data, result.best, args)
    stored = replace(stored, model=data.as_in_file(stored.model), scaling=scaling)
    write_model(output, stored)

    report(_choice_lines(result, args.quiet), beside=output)
    if not args.quiet:
        report([f"Wrote {output}, with {len(stored.model.support)} support vectors"], beside=output)
    if test is not None:
        predicted = predict_rows(stored, test[0], args, file_name(args.test))[:, 0]
        report(score_lines(predicted, test[1], parameters.regresses), beside=output)
    if args.plot is not None:
        _plot(result, args.plot)
    return 0


def _check(args: argparse.Namespace, output: str) -> None:
    """Refuse what can be refused before a long search."""
    if args.kind == "one_class":
        raise ValueError("one_class has no labels to score, so it cannot be tuned; use `train`")
    if args.kind == "nu_svc" and args.Cs != DEFAULT_CS:
        raise ValueError("nu_svc has no C to search; set its nu with -n")
    check_inputs(args.data, args.test)
    check_output(output, args.data, args.test)
    if args.plot is not None:
        check_picture(args.plot, args.data, args.test, output)


def _choose_scaling(X: Csr) -> Scaling:
    """Onto [−1, 1]. Data that are mostly zeros are only divided, so that they stay sparse."""
    scaling = Scaling.fit(X)
    if 2 * np.count_nonzero(X.data) >= X.shape[0] * len(scaling.columns):
        return scaling
    sizes = np.maximum(-scaling.minima, scaling.maxima)
    return replace(scaling, minima=-sizes, maxima=sizes)


def _grid(data: TrainingSet, parameters: Parameters, args: argparse.Namespace) -> list[Parameters]:
    Cs = [parameters.C] if parameters.kind == "nu_svc" else args.Cs
    gammas = args.gammas
    if isinstance(gammas, list):
        gammas = [gamma or data.default_gamma for gamma in gammas]
    return make_grid(data.X, data.y, parameters, Cs, gammas)


def _choice_lines(result: SearchResult, quiet: bool) -> Iterator[str]:
    best = result.best
    searched = ["C"] * (best.kind != "nu_svc") + ["gamma"] * uses_gamma(best.kernel)
    settings, folds = result.scores.shape
    if not quiet:
        yield f"Tried {settings} settings on {folds} folds"
    if searched:
        yield "Best " + ", ".join(f"{name} = {getattr(best, name):g}" for name in searched)
    score = result.mean_scores[result.best_index]
    if best.regresses:
        yield f"Cross Validation Mean squared error = {-score:g}"
    else:
        yield f"Cross Validation Accuracy = {100 * score:g}%"
    for name in searched:
        values = sorted({getattr(candidate, name) for candidate in result.candidates})
        if not quiet and len(values) > 2 and getattr(best, name) in (values[0], values[-1]):
            yield f"That {name} is at the edge of the grid; -{name[0].lower()} sets other values"


def _plot(result: SearchResult, path: str) -> None:
    from matplotlib.figure import Figure

    from widemargin.plot import cv_surface

    figure = Figure(layout="constrained")  # pyplot's figures would look for a display
    cv_surface(result, ax=figure.add_subplot())
    save_picture(figure, path)
