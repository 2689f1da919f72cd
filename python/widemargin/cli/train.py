"""Train a model on a data file and write it in LIBSVM's format, as svm-train does."""

import argparse
from dataclasses import replace

from widemargin.cli.files import check_output, default_model_path
from widemargin.cli.fitting import cross_validate, fit
from widemargin.cli.messages import report
from widemargin.cli.options import DATA_HELP, add_training, at_least, parameters_from
from widemargin.cli.results import cross_validation_lines, noise_lines
from widemargin.cli.summary import summary_lines
from widemargin.cli.training_set import read_training_set
from widemargin.io.models import write_model

EXAMPLES = """\
examples:
  widemargin train -c 2 -g 2 train.scale         write train.scale.model
  widemargin train -v 5 -c 8 train.scale         report five-fold cross-validation
  widemargin train -b 1 -w1 5 -w-1 2 data model  with probabilities and class weights
  widemargin train --type epsilon_svr --kernel linear prices.gz model
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = EXAMPLES
    add = parser.add_argument
    add("data", metavar="DATA", help=DATA_HELP)
    add("model", metavar="MODEL", nargs="?", help="default: DATA's name with .model added")
    add("-v", "--folds", type=at_least(2), metavar="N", help="cross-validate, and write no model")
    add = add_training(parser)
    add("-c", "--cost", dest="C", type=float, default=1.0, help="the penalty C (default 1)")
    add("-g", "--gamma", type=float, default=0.0, help="0, the default, is 1 / the highest index")


def run(args: argparse.Namespace) -> int:
    parameters = parameters_from(args)
    if not args.folds:
        output = default_model_path(args.data) if args.model is None else args.model
        check_output(output, args.data)
    data = read_training_set(args.data, parameters, args.weight)
    if args.gamma == 0:
        parameters = replace(parameters, gamma=data.default_gamma)
    if args.folds:
        predicted = cross_validate(data, parameters, args.folds, args)
        report(cross_validation_lines(predicted, data.y, parameters.regresses))
        return 0

    stored = fit(data, parameters, args)
    write_model(output, replace(stored, model=data.as_in_file(stored.model)), "libsvm")
    if not args.quiet:
        report(summary_lines(stored.model, data), beside=output)
        if stored.sigma is not None:
            report(noise_lines(stored.sigma, gap=" "), beside=output)
    return 0
