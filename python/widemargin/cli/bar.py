"""The progress bar of the commands."""

import sys
from argparse import Namespace
from contextlib import AbstractContextManager

from widemargin.core.progress import progress_bar
from widemargin.core.training import Progress


def progress_on_terminal(
    args: Namespace, title: str, unit: str
) -> AbstractContextManager[Progress | None]:
    shown = not args.quiet and sys.stderr.isatty()
    return progress_bar(shown, getattr(args, "tol", 0.0), title, unit)
