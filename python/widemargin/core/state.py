"""The versioned state that model files and pickles carry: dictionaries, numbers and arrays.

It names none of the package's classes, so they can change while old files stay readable. Restoring
checks all that prediction relies on. docs/formats.md lists the entries.
"""

import math
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widemargin.core.convergence import Report
from widemargin.core.inputs import MAX_CLASSES
from widemargin.core.kernels import Kernel
from widemargin.core.model import Model
from widemargin.core.parameters import Parameters
from widemargin.core.scaling import Scaling
from widemargin.core.sparse import Csr
from widemargin.core.stored import DENSITY_MARKS, StoredModel

VERSION = 1

State = dict[str, Any]


def check_version(state: State) -> None:
    version = state["version"]
    _require(type(version) is int and version >= 1, f"{version!r} is not a format version")
    if version > VERSION:
        raise ValueError(
            f"the model has format version {version}, but this release of widemargin reads only "
            f"up to {VERSION}; upgrade widemargin"
        )


def stored_state(stored: StoredModel) -> State:
    return {
        "version": VERSION,
        **_entries(stored),
        "model": model_state(stored.model),
        "scaling": stored.scaling and _entries(stored.scaling),
    }


def restore_stored(state: State) -> StoredModel:
    check_version(state)
    model = restore_model(state["model"])
    sigma, names, estimator = state["sigma"], state["feature_names"], state["estimator"]
    _require(sigma is None or 0 <= sigma < math.inf, f"sigma is {sigma!r}")
    if names is not None:
        names = _array(state, "feature_names", object, model.training_shape[1:])
    _require(estimator is None or isinstance(estimator, dict), "estimator is not a dictionary")
    marks = _optional(state, "density_marks", np.float64, (DENSITY_MARKS,))
    scaling = None if state["scaling"] is None else _restore_scaling(state["scaling"], model)
    return StoredModel(model, sigma, marks, scaling, names, estimator)


def model_state(model: Model) -> State:
    """A callable kernel and its rows are passed on as they are, which only a pickle can hold."""
    vectors = model.support_vectors
    return {
        **_entries(model),
        "parameters": _entries(model.parameters),
        "kernel": _entries(model.kernel),
        "support_vectors": _entries(vectors) if isinstance(vectors, Csr) else vectors,
        "report": model.report and _entries(model.report),
    }


def restore_model(state: State) -> Model:
    parameters = Parameters(**state["parameters"])
    kernel = _restore_kernel(state["kernel"])
    shape = tuple(state["training_shape"])
    if kernel.name != "callable":
        _require(
            len(shape) == 2 and all(type(size) is int and 0 <= size < 2**63 for size in shape),
            f"training_shape is {shape!r}",
        )
    classes = _restore_classes(state["classes"]) if parameters.classifies else None
    k = 0 if classes is None else len(classes)
    n_pairs, n_coefficients = (k * (k - 1) // 2, k - 1) if k else (1, 1)
    n_support = _array(state, "n_support", np.int32, (max(k, 1),))
    _require(n_support.min() >= 0, "n_support is negative")
    count = int(n_support.sum(dtype=np.int64))
    support = _array(state, "support", np.int32, (count,))
    limit = shape[1] if kernel.name == "precomputed" else shape[0]
    _require(_within(support, limit), "support names a row outside the training set")
    order = _optional(state, "label_order", np.intp, (k,))
    _require(
        order is None or (k and np.array_equal(np.sort(order), np.arange(k))),
        "label_order is not an order of the classes",
    )
    prob_a, prob_b = (_optional(state, key, np.float64, (n_pairs,)) for key in ("prob_a", "prob_b"))
    _require((prob_a is None) == (prob_b is None), "prob_a and prob_b must come together")
    return Model(
        parameters=parameters,
        kernel=kernel,
        training_shape=shape,
        classes=classes,
        support=support,
        support_vectors=_restore_vectors(state, kernel, (count, *shape[1:])),
        n_support=n_support,
        dual_coef=_array(state, "dual_coef", np.float64, (n_coefficients, count)),
        intercept=_array(state, "intercept", np.float64, (n_pairs,)),
        report=None if state["report"] is None else _restore_report(state["report"], n_pairs),
        prob_a=prob_a,
        prob_b=prob_b,
        label_order=order,
    )


def _entries(record: Any) -> State:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _require(condition: Any, cause: str) -> None:
    if not condition:
        raise ValueError(f"the model is inconsistent: {cause}")


def _within(indices: NDArray[np.integer], limit: int) -> bool:
    return len(indices) == 0 or (int(indices.min()) >= 0 and int(indices.max()) < limit)


def _array(
    state: State, key: str, dtype: Any, shape: tuple[int, ...], *, finite: bool = True
) -> NDArray[Any]:
    """An entry with the given shape and type, which may be an abstract one such as np.integer."""
    array = state[key]
    _require(isinstance(array, np.ndarray), f"{key} is not an array")
    if not np.issubdtype(array.dtype, dtype) or array.shape != shape:
        expected = f"{dtype.__name__} of shape {shape}"
        _require(False, f"{key} is {array.dtype} of shape {array.shape}, not {expected}")
    if finite and array.dtype.kind == "f":
        _require(array.itemsize in (4, 8), f"{key} is neither float32 nor float64")
        _require(np.isfinite(array).all(), f"{key} contains NaN or infinity")
    return np.ascontiguousarray(array)


def _optional(state: State, key: str, dtype: Any, shape: tuple[int, ...]) -> NDArray[Any] | None:
    return None if state[key] is None else _array(state, key, dtype, shape)


def _restore_kernel(state: State) -> Kernel:
    kernel = Kernel(**state)
    _require(not isinstance(kernel.gamma, str), "the kernel's gamma is not a number")
    choice: Any = kernel.function if kernel.name == "callable" else kernel.name
    _require(callable(choice) == (kernel.name == "callable"), "the kernel's function is missing")
    # The same rules hold for a kernel's settled numbers as for the parameters.
    Parameters(kernel=choice, gamma=kernel.gamma, degree=kernel.degree, coef0=kernel.coef0)
    return replace(kernel, gamma=float(kernel.gamma), coef0=float(kernel.coef0))


def _restore_classes(classes: Any) -> NDArray[Any]:
    _require(
        isinstance(classes, np.ndarray) and classes.ndim == 1 and 1 <= len(classes) <= MAX_CLASSES,
        f"classes is not a list of 1 to {MAX_CLASSES} labels",
    )
    _require((classes[:-1] < classes[1:]).all(), "the classes are not sorted and distinct")
    return classes


def _restore_vectors(state: State, kernel: Kernel, shape: tuple[int, ...]) -> Any:
    vectors = state["support_vectors"]
    if kernel.name == "precomputed":
        return np.empty((0, 0))
    if not isinstance(vectors, dict):
        if kernel.name == "callable":
            return vectors
        return _array(state, "support_vectors", np.floating, shape)
    n_rows, width = shape
    _require(tuple(vectors["shape"]) == shape, f"support_vectors does not have shape {shape}")
    indptr = _array(vectors, "indptr", np.signedinteger, (n_rows + 1,))
    _require(indptr[0] == 0 and (indptr[:-1] <= indptr[1:]).all(), "indptr does not rise from 0")
    indices = _array(vectors, "indices", np.signedinteger, (int(indptr[-1]),))
    _require(min(indptr.itemsize, indices.itemsize) >= 4, "an index has fewer than 32 bits")
    _require(_within(indices, width), "a support vector has a column beyond the model's width")
    rows = Csr(
        _array(vectors, "data", np.floating, indices.shape), indices, indptr, (n_rows, width)
    )
    drops = 1 + np.flatnonzero(indices[1:] <= indices[:-1])
    _require(np.isin(drops, indptr).all(), "a support vector's columns do not increase")
    return rows


def _restore_report(state: State, n_pairs: int) -> Report:
    return Report(
        *(
            _array(state, field.name, np.number, (n_pairs,), finite=False)
            for field in fields(Report)
        )
    )


def _restore_scaling(state: State, model: Model) -> Scaling:
    shape = (len(state["columns"]),)
    columns = _array(state, "columns", np.int64, shape)
    minima, maxima = (_array(state, key, np.float64, shape) for key in ("minima", "maxima"))
    _require(
        _within(columns, model.training_shape[1]) and (columns[:-1] < columns[1:]).all(),
        "the scaling's columns do not increase within the model's width",
    )
    _require((minima < maxima).all(), "a scaled column's minimum is not below its maximum")
    return Scaling(columns, minima, maxima, state["lower"], state["upper"])
