"""Scale each feature of a data file to a range, as svm-scale does."""

import argparse

import numpy as np
from numpy.typing import NDArray

from widemargin.cli.files import check_inputs, check_output
from widemargin.cli.messages import warn
from widemargin.cli.options import DATA_HELP
from widemargin.core.scaling import Scaling, TargetScaling, check_limits
from widemargin.core.sparse import Csr
from widemargin.io import FormatError, load_data
from widemargin.io.ranges import load_ranges, save_ranges
from widemargin.io.rows import Style, row_blocks, write_rows
from widemargin.io.streams import file_name, open_output

EXAMPLES = """\
examples:
  widemargin scale -s range train > train.scale    scale to [-1, 1] and save the ranges
  widemargin scale -r range test > test.scale      scale a test file in the same way
  widemargin scale -l 0 words.gz -o scaled.gz      scale to [0, 1], which keeps counts sparse
"""

SVM_SCALE_STYLE = Style(leading_digits=17, value_digits=6, trailing_space=True)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    add = parser.add_argument
    add("data", metavar="DATA", help=DATA_HELP)
    add("-l", "--lower", type=float, default=-1.0, help="the features' lower limit (default -1)")
    add("-u", "--upper", type=float, default=1.0, help="the features' upper limit (default 1)")
    add(
        "-y",
        "--target",
        type=float,
        nargs=2,
        metavar=("LOWER", "UPPER"),
        help="scale the target too, to these limits",
    )
    add("-o", "--output", default="-", metavar="FILE", help="write here, not to standard output")
    add = parser.add_mutually_exclusive_group().add_argument
    add("-s", "--save", metavar="RANGES", help="save the limits and ranges to this file")
    add("-r", "--restore", metavar="RANGES", help="take the limits and ranges from this file")


def run(args: argparse.Namespace) -> int:
    _check(args)
    features, target = (None, None) if args.restore is None else load_ranges(args.restore)
    X, y = load_data(args.data)
    if not len(y):
        raise FormatError(file_name(args.data), None, "there are no rows to scale")
    if features is None:
        features = Scaling.fit(X, args.lower, args.upper)
    else:
        _warn_of_unseen_features(X, features, args.restore)
    if target is None and args.target:
        target = TargetScaling.fit(y, *args.target)
    if target is not None:
        y = target.apply(y)
    if args.save is not None:
        save_ranges(args.save, features, target)
    written = _write_scaled(args.output, X, y, features)
    if written > len(X.data):
        warn(
            f"scaling raised the number of non-zeros from {len(X.data)} to {written}; "
            "-l 0 keeps non-negative data sparse"
        )
    return 0


def _check(args: argparse.Namespace) -> None:
    """Refuse what can be refused before a long read."""
    check_limits(args.lower, args.upper)
    if args.target:
        check_limits(*args.target)
    check_inputs(args.data, args.restore)
    check_output(args.output, args.restore)  # it may replace the data, which are read first
    if args.save == args.output == "-":
        raise ValueError("the ranges and the rows cannot both go to standard output; use -o")
    if args.save is not None:
        check_output(args.save, args.data, args.output)


def _write_scaled(output: str, X: Csr, y: NDArray[np.float64], features: Scaling) -> int:
    """Scale a few rows at a time, as the result may be far denser than X. Count its entries."""
    written = 0
    with open_output(output) as stream:
        for rows in row_blocks(X, extra_per_row=1 + len(features.filled)):
            scaled = features.apply(X[rows])
            write_rows(stream, scaled, y[rows, np.newaxis], style=SVM_SCALE_STYLE)
            written += len(scaled.data)
    return written


def _warn_of_unseen_features(X: Csr, features: Scaling, range_file: str) -> None:
    unseen = np.setdiff1d(Scaling.fit(X).columns, features.columns)
    if len(unseen):
        listed = ", ".join(map(str, unseen[:5])) + (", ..." if len(unseen) > 5 else "")
        warn(f"{len(unseen)} feature(s) with no range in {range_file} became 0: {listed}")
