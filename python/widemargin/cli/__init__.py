"""The `widemargin` command.

Each subcommand is a module of this package with `add_arguments(parser)` and `run(args)`, which
returns the exit status. Only the one that runs is imported, to keep start-up short.
"""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

import widemargin
from widemargin.cli.messages import complain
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


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    try:
        args = _parse(words)
        status: int = args.run(args)
        sys.stdout.flush()
    except SystemExit as request:
        return int(request.code or 0)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has left, as `head` does. Keep the flush at exit from failing again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    except (OSError, ValueError, MemoryError, ImportError) as error:
        complain("error", str(error) or type(error).__name__)
        return 1
    return status
