"""scikit-learn's checks, for the input that needs them.

They take longer than a small fit or a prediction, so numeric arrays skip them; the core checks
everything that reaches it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from widemargin.core import Csr
from widemargin.core.parameters import FLAG, Rule, is_count, is_flag

# The parameters that the core's `Parameters` does not hold.
OPTIONS: dict[str, Rule] = {
    "warm_start": FLAG,
    "break_ties": FLAG,
    # "deprecated" is scikit-learn's default, so it arrives with parameters copied from there.
    "probability": (lambda v: is_flag(v) or str(v) == "deprecated", FLAG[1]),
    "verbose": (lambda v: is_flag(v) or is_count(v), "True, False or an integer, at least 0"),
    "decision_function_shape": (lambda v: str(v) in ("ovr", "ovo"), "'ovr' or 'ovo'"),
    "random_state": (
        lambda v: v is None or is_count(v) or isinstance(v, np.random.RandomState),
        "None, an integer, at least 0, or a RandomState",
    ),
}


def _is_plain(X: Any) -> bool:
    if type(X) is np.ndarray or issparse(X):
        return X.ndim == 2 and X.dtype.kind in "fiub" and 0 not in X.shape
    return isinstance(X, Csr)


def checked_features(estimator: Any, X: Any, *, reset: bool) -> Any:
    """X for the core. Records its width and column names on the estimator, or compares them."""
    plain = _is_plain(X)
    if plain and not hasattr(estimator, "feature_names_in_"):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == estimator.n_features_in_:
            return X
    return validate_data(
        estimator,
        X,
        reset=reset,
        skip_check_array=plain,
        accept_sparse="csr",
        dtype=[np.float64, np.float32],
        ensure_all_finite=False,
    )


def as_column(y: Any) -> NDArray[Any]:
    return y if type(y) is np.ndarray and y.ndim == 1 else column_or_1d(y, warn=True)


def _require_uniform(labels: NDArray[Any]) -> None:
    """Text with a gap or a number in it, as a table's column may have, cannot be sorted."""
    is_text = np.array([isinstance(label, str) for label in labels])
    if is_text.any() and not is_text.all():
        row = is_text.argmin()
        raise ValueError(
            f"Input y contains NaN, a missing label or mixed types: row {row} has "
            f"{labels[row]!r} among text labels."
        )


def checked_labels(y: Any) -> NDArray[Any]:
    labels = as_column(y)
    kind = labels.dtype.kind
    if kind == "O":
        _require_uniform(labels)
    if not (kind in "iubUT" or (kind == "f" and (labels == np.floor(labels)).all())):
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
    return labels
