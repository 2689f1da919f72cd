"""LIBSVM's text format for models."""

import io
import math
from dataclasses import replace
from typing import Any, BinaryIO, NoReturn

import numpy as np
from numpy.typing import NDArray

from widemargin.core.inputs import MAX_CLASSES, Floats
from widemargin.core.kernels import Kernel
from widemargin.core.model import Model
from widemargin.core.parameters import KINDS, Parameters
from widemargin.core.sparse import Csr
from widemargin.core.stored import DENSITY_MARKS, StoredModel
from widemargin.io.errors import FormatError
from widemargin.io.precomputed import serial_numbers
from widemargin.io.rows import MAX_INDEX, Style, read_rows, write_rows

# LIBSVM's name for each kernel, ours, and the numbers that its header gives.
_KERNELS = {
    "linear": ("linear", ()),
    "polynomial": ("poly", ("degree", "gamma", "coef0")),
    "rbf": ("rbf", ("gamma",)),
    "sigmoid": ("sigmoid", ("gamma", "coef0")),
    "precomputed": ("precomputed", ()),
}
_KERNEL_TYPES = {ours: theirs for theirs, (ours, _) in _KERNELS.items()}
KEYWORDS = (
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho"),
    *("label", "probA", "probB", "prob_density_marks", "nr_sv"),
)


def _sign(n_classes: int) -> float:
    """LIBSVM's decision value favours a pair's first class; with two classes, ours the second."""
    return -1.0 if n_classes == 2 else 1.0


def write_libsvm(
    stream: BinaryIO, stored: StoredModel, first_index: int = 0, keep_width: bool = False
) -> None:
    """With `keep_width`, an unused last column is written as a zero, as the header has no width."""
    _require_expressible(stored, first_index)
    model = stored.model.in_label_order
    kernel_type = _KERNEL_TYPES[model.kernel.name]
    sign = _sign(model.n_classes)
    numbers = {
        **{key: getattr(model.kernel, key) for key in _KERNELS[kernel_type][1]},
        "nr_class": model.n_classes or 2,
        "total_sv": len(model.support),
        "rho": 0.0 - sign * model.intercept,
        "label": None if model.classes is None else model.classes.astype(np.int64),
        "probA": model.prob_a if model.n_classes else stored.sigma,
        "probB": model.prob_b,
        "prob_density_marks": stored.density_marks,
        "nr_sv": model.n_support if model.n_classes else None,
    }
    lines = [f"svm_type {model.parameters.kind}", f"kernel_type {kernel_type}"]
    for key, values in numbers.items():
        if values is not None:
            lines.append(key + "".join(f" {value:.17g}" for value in np.ravel(values).tolist()))
    stream.write("\n".join([*lines, "SV\n"]).encode())
    if len(model.support):
        rows = _indexed_rows(model, first_index, keep_width)
        coefficients = sign * model.dual_coef.T + 0.0  # adding zero turns -0 into 0
        write_rows(stream, rows, coefficients, style=Style(trailing_space=True))


def _require_expressible(stored: StoredModel, first_index: int) -> None:
    model = stored.model
    if model.kernel.name not in _KERNEL_TYPES:
        refuse(f"a {model.kernel.name} kernel")
    if stored.scaling is not None:
        refuse("a scaling")
    if stored.feature_names is not None:
        refuse("feature names (to do without them, `del model.feature_names_in_`)")
    if model.training_shape[1] - 1 + first_index > MAX_INDEX:
        refuse(f"an index above {MAX_INDEX}")
    if model.classes is not None:
        for label in model.classes:
            label = label.item() if model.classes.dtype.kind in "biufU" else label
            if not (
                isinstance(label, int | float) and label % 1 == 0 and -(2**31) <= label < 2**31
            ):
                refuse(f"the label {label!r}, only 32-bit integers")


def refuse(what: str) -> NoReturn:
    raise ValueError(f"LIBSVM's model format cannot hold {what}.")


def _indexed_rows(model: Model, first_index: int, keep_width: bool) -> Csr:
    """The support vectors with the file's indices as their columns."""
    count, last = len(model.support), model.training_shape[1]
    data: NDArray[np.floating]
    indptr: NDArray[np.integer]
    if model.kernel.name == "precomputed":
        # Index 0 holds a serial number, which is the index of that row's kernel column.
        data, indices, indptr = model.support + 1.0, np.zeros(count, np.int64), np.arange(count + 1)
        highest = int(data.max())
    else:
        rows = model.support_vectors
        rows = rows if isinstance(rows, Csr) else Csr.from_dense(rows)
        data, indices, indptr = rows.data, rows.indices.astype(np.int64) + first_index, rows.indptr
        highest, last = int(indices.max(initial=-1)), last - 1 + first_index
    if keep_width and highest < last:
        data, indices = np.append(data, [0.0]), np.append(indices, [last])
        indptr = np.append(indptr[:-1], [len(data)])
    return Csr(data, indices, indptr, (count, last + 1))


class _Header:
    """The lines before "SV", each a keyword and its values."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self.name = name
        self.entries: dict[str, tuple[int, list[str]]] = {}
        for self.n_lines, line in enumerate(stream, 1):
            if not (words := line.decode("ascii", "replace").split()):
                continue
            key = words[0]
            if words == ["SV"]:
                return
            if key not in KEYWORDS or key in self.entries:
                problem = "repeated" if key in KEYWORDS else "not a keyword of LIBSVM's models"
                raise FormatError(name, self.n_lines, f"{key[:40]!r} is {problem}")
            self.entries[key] = self.n_lines, words[1:]
        raise FormatError(name, None, "the file is truncated: it has no 'SV' line")

    def fail(self, key: str, cause: str) -> NoReturn:
        line = self.entries[key][0] if key in self.entries else None
        raise FormatError(self.name, line, f"{key} {cause}")

    def words(self, key: str, count: int) -> list[str]:
        if key not in self.entries:
            self.fail(key, "is missing")
        words = self.entries[key][1]
        if len(words) != count:
            self.fail(key, f"has {len(words)} values, but needs {count}")
        return words

    def choice(self, key: str, choices: Any) -> Any:
        (word,) = self.words(key, 1)
        if word not in choices:
            self.fail(key, f"{word[:40]!r} is not one of {', '.join(choices)}")
        return word

    def numbers(self, key: str, count: int, low: float = -math.inf) -> Floats:
        words = self.words(key, count)
        try:
            values = np.array(words, np.float64)
        except ValueError:
            self.fail(key, "has a value that is not a number")
        if not np.isfinite(values).all():
            self.fail(key, "has a value that is not finite")
        if (values < low).any():
            self.fail(key, f"must be at least {low}")
        return values

    def integers(self, key: str, count: int, low: int, high: int = 2**31 - 1) -> NDArray[np.int64]:
        values = self.numbers(key, count, low)
        if (values % 1).any() or (values > high).any():
            self.fail(key, f"must be whole and at most {high}")
        return values.astype(np.int64)

    def optional(self, key: str, count: int, low: float = -math.inf) -> Floats | None:
        return self.numbers(key, count, low) if key in self.entries else None


def read_libsvm(content: bytes, name: str, first_index: int = 0) -> StoredModel:
    """The model is just wide enough for the highest index or serial number in the file."""
    content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # Nothing else shows a cut in the last row, since any of its pairs may be absent.
    if not content.rstrip(b" \t").endswith(b"\n"):
        cause = "the last line has no line ending, so the file may be truncated"
        raise FormatError(name, None, f"{cause}; if it is whole, add a newline at its end")
    stream = io.BytesIO(content)
    header = _Header(stream, name)
    kind = header.choice("svm_type", KINDS)
    kernel = _read_kernel(header)
    parameters = Parameters(kind, kernel.name)
    if "gamma" in header.entries:
        parameters = replace(
            parameters, gamma=kernel.gamma, degree=kernel.degree, coef0=kernel.coef0
        )
    limits = (1, MAX_CLASSES) if parameters.classifies else (2, 2)
    k = int(header.integers("nr_class", 1, *limits)[0])
    n_pairs = k * (k - 1) // 2
    sign = _sign(k if parameters.classifies else 0)
    intercept = -sign * header.numbers("rho", n_pairs)
    rows, coefficients = _read_vectors(stream, header, k, first_index if kernel.is_built_in else 0)
    count = rows.shape[0]
    vectors: Any
    if kernel.is_built_in:
        shape = (count, max(1, rows.shape[1]))
        support, vectors = np.arange(count, dtype=np.int32), replace(rows, shape=shape)
    else:
        support = serial_numbers(rows, name, MAX_INDEX).astype(np.int32) - 1
        vectors = np.empty((0, 0))
        shape = (max(1, rows.shape[1] - 1, int(support.max(initial=0)) + 1),) * 2
    model = Model(
        parameters=parameters,
        kernel=kernel,
        training_shape=shape,
        classes=None,
        support=support,
        support_vectors=vectors,
        n_support=np.array([count], np.int32),
        dual_coef=np.ascontiguousarray(sign * coefficients.T),
        intercept=intercept,
    )
    if parameters.classifies:
        return StoredModel(_with_classes(model, header, k))
    if kind == "one_class":
        marks = header.optional("prob_density_marks", DENSITY_MARKS)
        return StoredModel(model, density_marks=marks)
    sigma = header.optional("probA", 1, low=0)
    return StoredModel(model, sigma=None if sigma is None else float(sigma[0]))


def _read_kernel(header: _Header) -> Kernel:
    name, keys = _KERNELS[header.choice("kernel_type", _KERNELS)]
    return Kernel(
        name,
        gamma=float(header.numbers("gamma", 1, low=0)[0]) if "gamma" in keys else 0.0,
        degree=int(header.integers("degree", 1, low=0)[0]) if "degree" in keys else 3,
        coef0=float(header.numbers("coef0", 1)[0]) if "coef0" in keys else 0.0,
    )


def _read_vectors(
    stream: BinaryIO, header: _Header, n_classes: int, first_index: int
) -> tuple[Csr, Floats]:
    count = header.integers("total_sv", 1, 0, 0 if n_classes == 1 else MAX_INDEX)[0]
    rows, coefficients = read_rows(
        stream,
        header.name,
        n_leading=max(1, n_classes - 1),
        first_line=header.n_lines + 1,
        first_index=first_index,
    )
    if rows.shape[0] != count:
        state = "truncated" if rows.shape[0] < count else "inconsistent"
        header.fail("total_sv", f"is {count}, but {rows.shape[0]} follow: the file is {state}")
    return rows, coefficients[:, : n_classes - 1]


def _with_classes(model: Model, header: _Header, k: int) -> Model:
    """Add the classes and sort them, remembering the file's order."""
    labels = header.integers("label", k, low=-(2**31))
    if len(set(labels.tolist())) < k:
        header.fail("label", "lists a class twice")
    n_support = header.integers("nr_sv", k, low=0)
    if n_support.sum() != len(model.support):
        header.fail("nr_sv", f"adds up to {n_support.sum()}, but total_sv is {len(model.support)}")
    model = replace(model, classes=labels, n_support=n_support.astype(np.int32))
    if header.entries.keys() & {"probA", "probB"}:
        prob_a, prob_b = (header.numbers(key, len(model.intercept)) for key in ("probA", "probB"))
        model = replace(model, prob_a=prob_a, prob_b=prob_b)
    order = np.argsort(labels)
    return replace(model.reordered(order), label_order=np.argsort(order))
