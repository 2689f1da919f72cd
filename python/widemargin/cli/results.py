"""The result lines of svm-train and svm-predict, which scripts parse."""

import math
from collections.abc import Iterator

import numpy as np

from widemargin.core.inputs import Floats


def score_lines(predicted: Floats, actual: Floats, regression: bool) -> Iterator[str]:
    if regression:
        yield from (f"{line} (regression)" for line in _regression_lines(predicted, actual))
    else:
        right, total = np.count_nonzero(predicted == actual), len(actual)
        yield f"Accuracy = {100 * right / total:g}% ({right}/{total}) (classification)"


def cross_validation_lines(predicted: Floats, actual: Floats, regression: bool) -> Iterator[str]:
    if regression:
        yield from (f"Cross Validation {line}" for line in _regression_lines(predicted, actual))
    else:
        yield f"Cross Validation Accuracy = {100 * np.mean(predicted == actual):g}%"


def noise_lines(sigma: float, gap: str = "") -> Iterator[str]:
    """svm-train has a space before the number, and svm-predict has none."""
    yield "Prob. model for test data: target value = predicted value + z,"
    yield f"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={gap}{sigma:g}"


def _regression_lines(predicted: Floats, actual: Floats) -> Iterator[str]:
    constant = np.ptp(predicted) == 0 or np.ptp(actual) == 0
    with np.errstate(all="ignore"):
        error = np.mean((predicted - actual) ** 2)
        correlation = math.nan if constant else np.corrcoef(predicted, actual)[0, 1]
    yield f"Mean squared error = {error:g}"
    yield f"Squared correlation coefficient = {correlation**2:g}"
