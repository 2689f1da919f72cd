"""Judging a fit on Dask arrays by the KKT test in NumPy, and against a fit in memory."""

import dask.array as da
import numpy as np
import pytest
from sklearn.base import clone

import widemargin.dask
from oracles import assert_certified, kernel_matrix, make_problem
from widemargin import SVC, SVR

TOL = 1e-6


def problem(n_classes=2, n_rows=600):
    """A regression if there are no classes."""
    kind = "c_svc" if n_classes else "epsilon_svr"
    return make_problem(kind, n_rows, 3, n_classes=n_classes, noise=0.1)


def estimator_for(n_classes, **parameters):
    return SVC(tol=TOL, **parameters) if n_classes else SVR(tol=TOL, epsilon=0.3, **parameters)


def fit_in_chunks(estimator, X, y, weights=None, rows=170):
    vectors = [None if each is None else da.from_array(each, (rows,)) for each in (y, weights)]
    return widemargin.dask.fit(estimator, da.from_array(X, (rows, -1)), *vectors)


def assert_optimal(fitted, X, y, weights=None):
    local = clone(fitted).fit(X, y, weights)
    assert fitted.gamma_ == pytest.approx(local.gamma_, rel=1e-9)
    assert fitted.shape_fit_ == X.shape
    assert vars(fitted).keys() == vars(local).keys()

    model = fitted.to_model()
    weights = np.ones(len(y)) if weights is None else weights
    if model.classes is not None:
        np.testing.assert_array_equal(fitted.classes_, local.classes_)
        np.testing.assert_allclose(fitted.class_weight_, local.class_weight_, rtol=1e-12)
        weights = weights * fitted.class_weight_[np.searchsorted(fitted.classes_, y)]
    assert_certified(model, kernel_matrix(X, X, model.kernel), y, weights)

    vectors = model.support_vectors
    vectors = vectors if isinstance(vectors, np.ndarray) else vectors.toarray()
    np.testing.assert_array_equal(vectors, X[fitted.support_])
    expected = local.to_model().decision_values(X)
    np.testing.assert_allclose(model.decision_values(X), expected, atol=1e-3 * abs(expected).max())
    np.testing.assert_allclose(fitted.dual_objective_, local.dual_objective_, rtol=1e-4)
