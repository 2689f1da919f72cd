"""Result lines, and errors and warnings as one line each on standard error."""

import sys
from collections.abc import Iterable


def complain(severity: str, message: str) -> None:
    # The core words its advice for Python; here scaling is a command, and gamma a number.
    message = message.replace("with StandardScaler", "with `widemargin scale`")
    line = " ".join(message.replace("'scale', 'auto' or ", "").split())
    print(f"widemargin: {severity}: {line}", file=sys.stderr)


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) or type(error).__name__


def warn(message: str) -> None:
    complain("warning", message)


def report(lines: Iterable[str], beside: str | None = None) -> None:
    """Print results; to standard error if the file that they go `beside` is standard output."""
    for line in lines:
        print(line, file=sys.stderr if beside == "-" else sys.stdout)
