"""A training file, read with LIBSVM's conventions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from widemargin.cli.messages import warn
from widemargin.core import Csr, Model, Parameters
from widemargin.core.inputs import MAX_CLASSES, Floats, Rows
from widemargin.io import FormatError, load_data
from widemargin.io.precomputed import kernel_columns, serial_numbers
from widemargin.io.streams import file_name


@dataclass(frozen=True, eq=False)
class TrainingSet:
    X: Rows  # the features, or the rows' square kernel table
    y: Floats
    classes: Floats | None = None  # sorted
    label_order: NDArray[np.intp] | None = None  # LIBSVM lists classes[label_order]
    class_weight: dict[float, float] | None = None
    serials: NDArray[np.int64] | None = None

    @property
    def default_gamma(self) -> float:
        """1 / the highest index, which is LIBSVM's number of features."""
        return 1 / max(1, self.X.shape[1] - 1)

    @property
    def class_factors(self) -> Floats:
        assert self.classes is not None
        return np.array([(self.class_weight or {}).get(label, 1.0) for label in self.classes])

    def as_in_file(self, model: Model) -> Model:
        """A model of these rows, with the file's order of labels and its serial numbers."""
        model = replace(model, label_order=self.label_order)
        if self.serials is None:
            return model
        width = int(self.serials.max())
        support = (self.serials[model.support] - 1).astype(np.int32)
        return replace(model, support=support, training_shape=(width, width))


def read_data(path: str) -> tuple[Csr, Floats]:
    X, y = load_data(path)
    if not len(y):
        raise FormatError(file_name(path), None, "there are no rows")
    return replace(X, shape=(len(y), max(1, X.shape[1]))), y


def read_training_set(
    path: str, parameters: Parameters, weights: Sequence[Sequence[float]]
) -> TrainingSet:
    """`weights` are the label and factor of each -w option."""
    for label, factor in weights:
        if not 0 <= factor < math.inf:
            raise ValueError(f"-w{label:.10g} needs a finite factor, at least 0; got {factor:g}")
    X, y = read_data(path)
    data, name = TrainingSet(X, y), file_name(path)
    if parameters.classifies:
        classes, order = _classes(y, name)
        factors = _class_weight(classes, weights) if weights else None
        data = TrainingSet(X, y, classes, order, factors)
    elif weights:
        warn(f"-w has no effect on {parameters.kind}")
    if parameters.kernel == "precomputed":
        serials = serial_numbers(X, name, X.shape[1] - 1)
        data = replace(data, X=kernel_columns(X, serials, name), serials=serials)
    return data


def _classes(y: Floats, name: str) -> tuple[Floats, NDArray[np.intp]]:
    """The classes, and LIBSVM's order of them: by first appearance, but +1 before −1 in a pair."""
    advice = "for regression, use -s 3 or -s 4"
    invalid = (y % 1 != 0) | (y < -(2**31)) | (y >= 2**31)
    if invalid.any():
        row = invalid.argmax()
        cause = f"row {row + 1} has the label {y[row]}, but classes are 32-bit integers; {advice}"
        raise FormatError(name, None, cause)
    classes, first_rows = np.unique(y + 0.0, return_index=True)  # adding zero turns -0 into 0
    if len(classes) > MAX_CLASSES:
        cause = f"there are {len(classes):,} classes, and the limit is {MAX_CLASSES:,}; {advice}"
        raise FormatError(name, None, cause)
    return classes, np.array([1, 0]) if classes.tolist() == [-1, 1] else first_rows.argsort()


def _class_weight(classes: Floats, weights: Sequence[Sequence[float]]) -> dict[float, float]:
    factors = dict.fromkeys(classes.tolist(), 1.0)
    for label, factor in weights:
        if label in factors:
            factors[label] *= factor
        else:
            warn(f"-w{label:.10g} is ignored: no row has the label {label:.10g}")
    return factors
