"""svm-train's options, and the training parameters that they stand for."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any

from widemargin.core.parameters import KINDS, Parameters

# In the order of LIBSVM's numbers, as KINDS is.
KERNELS = ("linear", "poly", "rbf", "sigmoid", "precomputed")

DATA_HELP = "a LIBSVM data file (also .gz, .bz2, .xz), or - for stdin"

# LIBSVM checks only the parameters that a type or a kernel uses, so only those are passed on.
_USED_BY = {
    "c_svc": ["C"],
    "nu_svc": ["nu"],
    "one_class": ["nu"],
    "epsilon_svr": ["C", "epsilon"],
    "nu_svr": ["C", "nu"],
    "linear": [],
    "poly": ["gamma", "degree", "coef0"],
    "rbf": ["gamma"],
    "sigmoid": ["gamma", "coef0"],
    "precomputed": [],
}


def name_or_number(names: Sequence[str]) -> Callable[[str], str]:
    numbered = {str(number): name for number, name in enumerate(names)}

    def parse(text: str) -> str:
        name = numbered.get(text, text.lower().replace("-", "_").replace("polynomial", "poly"))
        if name not in names:
            raise argparse.ArgumentTypeError(f"{text!r} is not one of {_listed(names)}")
        return name

    return parse


def _listed(names: Sequence[str]) -> str:
    return ", ".join(f"{number} or {name}" for number, name in enumerate(names))


def at_least(lowest: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if int(text) < lowest:
            raise argparse.ArgumentTypeError(f"must be at least {lowest}, got {text}")
        return int(text)

    return integer


def add_probability(add: Callable[..., Any], purpose: str) -> None:
    add("-b", "--probability", type=int, choices=(0, 1), default=0, help=f"1 {purpose} (default 0)")


def add_running(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-q", "--quiet", action="store_true", help="print less, and show no progress bar")
    add("--threads", type=at_least(1), metavar="N", help="default: all available cores")


def add_training(parser: argparse.ArgumentParser) -> Callable[..., Any]:
    """The options of both `train` and `tune`. Returns a function that adds to the model's."""
    add_running(parser)
    model = parser.add_argument_group("the model").add_argument
    for flags, names, name, default in [
        (("-s", "--type"), KINDS, "kind", "c_svc"),
        (("-t", "--kernel"), KERNELS, "kernel", "rbf"),
    ]:
        model(
            *flags,
            dest=name,
            type=name_or_number(names),
            default=default,
            metavar=flags[1][2:].upper(),
            help=f"{_listed(names)} (default {default})",
        )
    model("-d", "--degree", type=int, default=3, help="of the polynomial kernel (default 3)")
    model("-r", "--coef0", type=float, default=0.0, help="added in poly and sigmoid (default 0)")
    model("-n", "--nu", type=float, default=0.5, help="of nu_svc, one_class, nu_svr (default 0.5)")
    model("-p", "--epsilon", type=float, default=0.1, help="epsilon_svr's tube (default 0.1)")
    model(
        "-w",
        "--weight",
        type=float,
        nargs=2,
        action="append",
        default=[],
        metavar=("LABEL", "FACTOR"),
        help="multiply C for one class; also written -w1 5 or -w-1 2",
    )
    add_probability(model, "also fits probability estimates")

    add = parser.add_argument_group("the solver").add_argument
    add("-e", "--tol", type=float, default=1e-3, help="the KKT gap to reach (default 0.001)")
    add("-m", "--cache-size", type=float, default=100.0, metavar="MB", help="default 100")
    add("-h", "--shrinking", type=int, choices=(0, 1), default=1, help="default 1")
    add("--seed", type=at_least(0), default=0, help="for drawing folds (default 0)")
    return model


def parameters_from(args: argparse.Namespace) -> Parameters:
    """The checked parameters. Those that the command has no option for keep their defaults."""
    used = _USED_BY[args.kind] + _USED_BY[args.kernel]
    return Parameters(
        kind=args.kind,
        kernel=args.kernel,
        tol=args.tol,
        shrinking=bool(args.shrinking),
        cache_size=args.cache_size,
        n_jobs=args.threads,
        **{name: value for name, value in vars(args).items() if name in used},
    )
