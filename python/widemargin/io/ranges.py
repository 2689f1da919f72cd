"""The range files of LIBSVM's svm-scale."""

import math
from collections.abc import Iterator

import numpy as np

from widemargin.core.scaling import Scaling, TargetScaling
from widemargin.io.errors import FormatError
from widemargin.io.rows import MAX_INDEX
from widemargin.io.streams import File, file_name, open_input, open_output


def save_ranges(file: File, features: Scaling, target: TargetScaling | None = None) -> None:
    """Write the file that `svm-scale -s` would."""
    lines = []
    if target is not None:
        lines += ["y", _pair(target.lower, target.upper), _pair(target.minimum, target.maximum)]
    lines += ["x", _pair(features.lower, features.upper)]
    for column, low, high in zip(features.columns, features.minima, features.maxima, strict=True):
        lines.append(f"{column} {_pair(low, high)}")
    with open_output(file) as stream:
        stream.write("\n".join([*lines, ""]).encode())


def _pair(low: float, high: float) -> str:
    return f"{low:.17g} {high:.17g}"


def load_ranges(file: File) -> tuple[Scaling, TargetScaling | None]:
    """Read the scaling of the features and, if the file has one, of the target."""
    with open_input(file) as stream:
        lines = stream.read().decode("utf-8-sig", "replace").splitlines()
    line_number = None

    def split_lines() -> Iterator[list[str]]:
        nonlocal line_number
        for number, line in enumerate(lines, 1):
            if fields := line.partition("#")[0].split():
                line_number = number
                yield fields

    try:
        return _parse(split_lines())
    except StopIteration:
        raise FormatError(file_name(file), None, "the range file ends too early") from None
    except ValueError as error:
        raise FormatError(file_name(file), line_number, str(error)) from None


def _parse(lines: Iterator[list[str]]) -> tuple[Scaling, TargetScaling | None]:
    target = None
    heading = next(lines)
    if heading == ["y"]:
        lower, upper = _limits(next(lines))
        target = TargetScaling(*_interval(next(lines), "minimum maximum"), lower, upper)
        heading = next(lines)
    if heading != ["x"]:
        raise ValueError("expected a range file's heading, 'x' or 'y', in ASCII or UTF-8")
    lower, upper = _limits(next(lines))
    ranges: dict[int, tuple[float, float]] = {}
    for index, *fields in lines:
        if not index.isdecimal() or float(index) > MAX_INDEX:
            raise ValueError(f"the index {index[:40]!a} is not a whole number up to {MAX_INDEX}")
        if int(index) in ranges:
            raise ValueError(f"index {index} is repeated")
        ranges[int(index)] = _interval(fields, "index minimum maximum")
    columns = sorted(column for column, (low, high) in ranges.items() if low < high)
    minima, maxima = np.array([ranges[column] for column in columns]).reshape(-1, 2).T
    return Scaling(np.array(columns, np.int64), minima, maxima, lower, upper), target


def _limits(fields: list[str]) -> tuple[float, float]:
    lower, upper = _interval(fields, "lower upper")
    if lower == upper:
        raise ValueError("the lower and upper limits are equal")
    return lower, upper


def _interval(fields: list[str], layout: str) -> tuple[float, float]:
    try:
        low, high = map(float, fields)
    except ValueError:
        raise ValueError(f"expected '{layout}', with numbers written as in 1234.5") from None
    if not (math.isfinite(low) and math.isfinite(high) and low <= high):
        raise ValueError(f"{low:g} to {high:g} is not a finite, increasing range")
    return low, high
