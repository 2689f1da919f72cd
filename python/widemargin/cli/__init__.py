"""The `widemargin` command.

Each subcommand is a module of this package with `add_arguments(parser)` and `run(args)`, which
returns the exit status. Only the one that runs is imported, to keep start-up short.
"""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

import widemargin
from widemargin.cli.messages import complain, describe
from widemargin.cli.parser import Parser

COMMANDS = {
    "train": "train a model on a data file, as svm-train does",
    "predict": "apply a model to a data file, as svm-predict does",
    "tune": "scale, choose C and gamma by cross-validation, train and report",
    "scale": "scale the features of a data file to a range, as svm-scale does",
    "demo": "train on bundled data, beside scikit-learn",
    "bench": "race other SVM libraries on standard workloads or on your own file",
    "info": "show the version, the SIMD level in use and the number of threads",
}

# NumPy starts BLAS threads that spin for a while, on the cores that these commands need.
WITHOUT_BLAS = ("train", "predict", "tune", "scale")

# A shell reports death by a signal as 128 plus the signal's number.
INTERRUPTED = 130
BROKEN_PIPE = 141


def _parse(words: list[str]) -> argparse.Namespace:
    if words[0] not in COMMANDS:
        parser = Parser(prog="widemargin", description="Exact support vector machines.")
        parser.add_argument("--version", action="version", version=widemargin.__version__)
        commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
        for name, summary in COMMANDS.items():
            commands.add_parser(name, help=summary)
        parser.parse_args(words[:1])
        parser.error("the command must come first")
    if words[0] in WITHOUT_BLAS and "numpy" not in sys.modules:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    module = import_module(f"{__name__}.{words[0]}")
    parser = Parser(prog=f"widemargin {words[0]}", description=module.__doc__)
    parser.set_defaults(run=module.run)
    module.add_arguments(parser)
    return parser.parse_command(words[1:])


def main(words: Sequence[str]) -> int:
    """Run a command and return its exit status."""
    try:
        args = _parse(list(words) or ["--help"])
        status: int = args.run(args)
        sys.stdout.flush()
    except SystemExit as request:
        return int(request.code or 0)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # the reader has left, as `head` does
        return BROKEN_PIPE
    except (OSError, ValueError, MemoryError, ImportError) as error:
        complain("error", describe(error))
        return 1
    return status


def run_program() -> NoReturn:
    """Run this process's command line, and end the process."""
    for name, mode in [("stdin", "r"), ("stdout", "w"), ("stderr", "w")]:
        if getattr(sys, name) is None:  # the caller closed it, as with >&-
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    status = main(sys.argv[1:])
    with suppress(OSError):  # output that could not be written would fail again at exit
        sys.stdout.close()
    if status == INTERRUPTED and sys.platform != "win32":
        # A shell script carries on after Ctrl-C unless its command dies of the signal.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    sys.exit(status)
