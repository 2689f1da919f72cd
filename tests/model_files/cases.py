"""Small fitted models of every kind, and what it means for two to agree."""

import io

import numpy as np
import scipy.sparse
from numpy.testing import assert_array_equal

import widemargin

KERNELS = ["linear", "poly", "rbf", "laplacian", "sigmoid", "precomputed"]
# The estimator and its number of classes.
KINDS = [("SVC", 2), ("SVC", 4), ("NuSVC", 3), ("SVR", 0), ("NuSVR", 0), ("OneClassSVM", 0)]
METHODS = ["predict", "decision_function", "predict_proba", "score_samples"]


def make_data(n_classes, n_rows=60, seed=0):
    """Overlapping classes, first seen out of order, or a regression target; and rows to predict."""
    rng = np.random.default_rng(seed)
    X, fresh = (rng.normal(size=(n, 5)) * (rng.random((n, 5)) < 0.8) for n in (n_rows, 200))
    if not n_classes:
        return X, np.sin(X[:, 0]) + X[:, 1] + 0.1 * rng.normal(size=n_rows), fresh
    codes = np.arange(n_rows) % n_classes
    X[np.arange(n_rows), codes] += 1
    return X, np.array([7, -3, 20, 1, 4])[codes], fresh


def fit_case(name, n_classes, kernel="rbf", *, sparse=False, **parameters):
    """A fitted estimator, and rows for it to predict."""
    X, y, fresh = make_data(n_classes)
    if name == "OneClassSVM":  # around the origin, a linear model would be zero
        X, fresh = X + (X != 0), fresh + (fresh != 0)
    if kernel == "precomputed":
        X, fresh = X @ X.T, fresh @ X.T
    elif sparse:
        X = scipy.sparse.csr_array(X)
    parameters = {"gamma": 0.1, "coef0": 0.3, **parameters}
    if n_classes:
        parameters = {"probability": True, "random_state": 0, **parameters}
    return getattr(widemargin, name)(kernel=kernel, **parameters).fit(X, y), fresh


def assert_same_answers(actual, expected, X):
    """Every method gives the same bits."""
    for method in METHODS:
        assert hasattr(actual, method) == hasattr(expected, method)
        if hasattr(expected, method):
            assert_array_equal(
                getattr(actual, method)(X), getattr(expected, method)(X), strict=True
            )


def saved(estimator, format="widemargin"):
    file = io.BytesIO()
    widemargin.save(estimator, file, format=format)
    return file.getvalue()


def reloaded(estimator):
    return widemargin.load(io.BytesIO(saved(estimator)))
