"""Apply a model of either format to a data file, as svm-predict does."""

import argparse
from typing import BinaryIO

import numpy as np

from widemargin.cli.files import check_inputs, check_output
from widemargin.cli.messages import report, warn
from widemargin.cli.options import DATA_HELP, add_probability, add_running
from widemargin.cli.prediction import has_probabilities, predict_rows
from widemargin.cli.results import noise_lines, score_lines
from widemargin.cli.training_set import read_data
from widemargin.core import Csr, Model
from widemargin.core.inputs import Floats
from widemargin.io.models import read_model
from widemargin.io.rows import Style, write_rows
from widemargin.io.streams import file_name, open_output

EXAMPLES = """\
examples:
  widemargin predict test.scale train.scale.model predictions
  widemargin predict -b 1 test.scale model predictions    with a column for each class
  widemargin predict test train.model -                   raw data, with a model from `tune`
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    add = parser.add_argument
    add("data", metavar="DATA", help=DATA_HELP)
    add("model", metavar="MODEL", help="a model file, LIBSVM's or widemargin's")
    add("output", metavar="OUTPUT", help="for the predictions, or - for stdout")
    add_probability(add, "writes probabilities, and predicts the most probable class")
    add_running(parser)


def run(args: argparse.Namespace) -> int:
    check_inputs(args.data, args.model)
    check_output(args.output, args.data, args.model)
    stored, name = read_model(args.model), file_name(args.model)
    model, regression = stored.model, stored.model.parameters.regresses
    if model.classes is not None and model.classes.dtype.kind not in "biuf":
        raise ValueError(f"the classes of {name} are not numbers, as a data file's labels are")
    if args.probability and not has_probabilities(stored):
        raise ValueError(f"{name} has no probability estimates; train it with -b 1")

    X, y = read_data(args.data)
    width = model.training_shape[1]
    if stored.estimator and model.kernel.is_built_in and X.shape[1] > width:
        warn(
            f"the data have index {X.shape[1] - 1}, but {name} was fitted in Python on columns "
            f"0 to {width - 1}; index i is column i"
        )
    with_columns = args.probability and not regression
    table = predict_rows(stored, X, args, file_name(args.data), with_columns)
    with open_output(args.output) as stream:
        _write_table(stream, table, model)

    lines: list[str] = []
    if args.probability and stored.sigma is not None:
        lines += noise_lines(stored.sigma)
    elif not args.probability and has_probabilities(stored):
        lines.append("Model supports probability estimates, but disabled in prediction.")
    if not args.quiet:
        report([*lines, *score_lines(table[:, 0], y, regression)], beside=args.output)
    return 0


def _write_table(stream: BinaryIO, table: Floats, model: Model) -> None:
    n_rows, n_columns = table.shape
    if n_columns == 1:
        no_pairs = Csr(np.empty(0), np.empty(0, int), np.zeros(n_rows + 1, int), (n_rows, 0))
        write_rows(stream, no_pairs, table, style=Style(leading_digits=17))
        return
    title, classes = "label normal outlier", model.in_label_order.classes
    if classes is not None:
        title = "labels" + "".join(f" {label:.17g}" for label in classes.tolist())
    np.savetxt(stream, table, "%.17g" + " %g" * (n_columns - 1), header=title, comments="")
