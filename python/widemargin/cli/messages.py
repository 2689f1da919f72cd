"""Result lines, and errors and warnings as one line each on standard error."""

from __future__ import annotations

import sys
from collections.abc import Iterable


def complain(severity: str, message: str) -> None:
    # The core words its advice for Python; here the same remedy is a command.
    line = " ".join(message.replace("with StandardScaler", "with `widemargin scale`").split())
    print(f"widemargin: {severity}: {line}", file=sys.stderr)


def warn(message: str) -> None:
    complain("warning", message)


def report(lines: Iterable[str], beside: str | None = None) -> None:
    """Print results; to standard error if the file that they go `beside` is standard output."""
    for line in lines:
        print(line, file=sys.stderr if beside == "-" else sys.stdout)
