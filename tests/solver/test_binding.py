"""The extension checks its own arguments, so a mistake above it cannot crash the interpreter."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from widemargin import _native
from widemargin.core import Csr, Kernel

X = np.arange(1.0, 13).reshape(4, 3)
SPARSE = Csr.from_dense(X)
RBF = Kernel().to_native()


def formulation(kind="c_svc", C=1.0, nu=0.5, epsilon=0.1):
    return _native.Formulation(_native.Kind.__members__[kind], C, nu, epsilon)


def gram(rows=X):
    return _native.TrainingKernel.of_rows(rows, RBF, True, 1)


def train(tol=1e-3, **changes):
    arguments = {
        "kernel": gram(),
        "y": [0, 1, 0, 1],
        "classes": 2,
        "weightings": [np.ones(4)],
        "path": [formulation()],
        "settings": _native.Settings(tol, True, -1, np.inf, 2**20, 1),
        "guess": None,
        "folds": None,
        "progress": None,
    }
    return _native.train(**arguments | changes)


def machine(**changes):
    arguments = {
        "vectors": X,
        "kernel": RBF,
        "classes": 2,
        "support_sizes": [2, 2],
        "coefficients": np.ones((1, 4)),
        "intercepts": [0.0],
    }
    return _native.Machine(**arguments | changes)


def test_the_unchanged_arguments_are_accepted():
    assert train()[0]["stops"] == [0]
    assert machine().decide(SPARSE, 1).shape == (4, 1)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (X[0], "two dimensions"),
        (X[None], "two dimensions"),
        (X[:, :0], "no columns"),
        (replace(SPARSE, shape=(5, 3)), "index pointers"),
        (replace(SPARSE, data=SPARSE.data[:-1]), "index pointers"),
        (replace(SPARSE, indices=SPARSE.indices[:-1]), "index pointers"),
        (replace(SPARSE, indptr=np.array([0, 6, 3, 9, 12])), "index pointers"),
        (replace(SPARSE, indptr=np.array([-3, 3, 6, 9, 12])), "index pointers"),
        (replace(SPARSE, indptr=np.array([], int)), "index pointers"),
        (replace(SPARSE, shape=(4, 2)), "column indices"),
        (replace(SPARSE, indices=SPARSE.indices - 1), "column indices"),
        (replace(SPARSE, indices=SPARSE.indices[::-1]), "column indices"),
        (replace(SPARSE, indices=0 * SPARSE.indices), "column indices"),
        (replace(SPARSE, shape=(4, 2**40)), "too large"),
    ],
)
def test_a_malformed_matrix(rows, message):
    for use in (gram, lambda m: machine(vectors=m), lambda m: machine().classify(m, 1)):
        with pytest.raises(ValueError, match=message):
            use(rows)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": [0, 1, 0]}, "one finite value"),
        ({"y": [0, 1, 0, np.nan]}, "one finite value"),
        ({"y": [0, 1, 0, 2]}, "class numbers"),
        ({"y": [0, 1, 0, -1]}, "class numbers"),
        ({"classes": 1}, "number of classes"),
        ({"classes": 10**6}, "number of classes"),
        ({"classes": 0}, "formulation"),
        ({"weightings": []}, "nothing to train"),
        ({"weightings": [np.ones(3)]}, "weights"),
        ({"weightings": [np.zeros(4)]}, "weights"),
        ({"weightings": [[1, 1, 1, -1]]}, "weights"),
        ({"weightings": [[1, 1, 1, np.inf]]}, "weights"),
        ({"path": []}, "nothing to train"),
        ({"path": [formulation(C=np.nan)]}, "formulation"),
        ({"path": [formulation(nu=2)]}, "formulation"),
        ({"path": [formulation("one_class")]}, "formulation"),
        ({"path": [formulation(), formulation("nu_svc")]}, "formulation"),
        ({"guess": (np.ones(3), 1)}, "starting coefficients"),
        ({"guess": (np.full(4, np.nan), 1)}, "starting coefficients"),
        ({"folds": [0, 1]}, "fold number"),
        ({"folds": [0, 1, 0, -1]}, "fold number"),
        ({"tol": 0}, "tol"),
        ({"tol": np.nan}, "tol"),
    ],
)
def test_an_inconsistent_training_job(changes, message):
    with pytest.raises(ValueError, match=message):
        train(**changes)


def test_models_that_share_their_vectors_have_values_but_no_label():
    coefficients = np.arange(8.0).reshape(2, 4)
    alone = {"classes": 0, "support_sizes": [4]}
    both = machine(**alone, coefficients=coefficients, intercepts=[0, 1])
    for i in range(2):
        one = machine(**alone, coefficients=coefficients[i], intercepts=[i])
        assert both.decide(X, 1)[:, i] == pytest.approx(one.decide(X, 1)[:, 0])
    with pytest.raises(ValueError, match="no one label"):
        both.classify(X, 1)


@given(st.lists(st.lists(st.integers(-1, 3), max_size=3), min_size=1, max_size=4))
def test_exactly_the_ordered_sparse_rows_are_accepted(rows):
    indices = np.array([column for row in rows for column in row], int)
    indptr = np.cumsum([0, *map(len, rows)])
    matrix = Csr(np.ones(len(indices)), indices, indptr, (len(rows), 3))
    if all(row == sorted(set(row) & {0, 1, 2}) for row in rows):
        assert_allclose(machine().decide(matrix, 1), machine().decide(matrix.toarray(), 1))
    else:
        with pytest.raises(ValueError, match="column indices"):
            machine().decide(matrix, 1)


@pytest.mark.parametrize(
    "changes",
    [
        {"classes": 3},
        {"intercepts": [0, 0]},
        {"intercepts": []},
        {"support_sizes": [4]},
        {"support_sizes": [2, 3]},
        {"support_sizes": [5, -1]},
        {"coefficients": np.ones(3)},
        {"coefficients": None},
    ],
)
def test_an_inconsistent_model(changes):
    with pytest.raises(ValueError, match="the model"):
        machine(**changes)


def callback_of_one_value():
    return _native.TrainingKernel.of_callback(lambda rows, columns: np.ones(1), np.ones(4), 2**20)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: machine().decide(X[:, :2], 1), "width"),
        (lambda: Kernel(gamma=-1).to_native(), "gamma"),
        (lambda: Kernel(degree=-1).to_native(), "degree"),
        (lambda: _native.TrainingKernel.of_table(X), "square"),
        (lambda: train(kernel=callback_of_one_value()), "wrong number of values"),
        (lambda: _native.asymmetry(X, 1), "square"),
        (lambda: _native.weighted_variance(X, np.ones(3), 1), "weight"),
        (lambda: _native.elect_classes(X, 4), "each pair"),
        (lambda: _native.score_classes(X, 2), "more than two"),
        (lambda: _native.kernel_block(gram(), [4], [0], False), "out of range"),
        (lambda: _native.kernel_sums(gram(), [0], [1.0], [-1], False, 1), "out of range"),
        (lambda: _native.kernel_sums(gram(), [0, 1], [1.0], [0], False, 1), "weight"),
        (lambda: _native.fit_sigmoids([0.0], [2], [1.0], [0.1, 0.1], 1), "out of range"),
        (lambda: _native.fit_sigmoids([0.0], [0, 1], [1.0, 1.0], [0.1, 0.1], 1), "match the rows"),
        (lambda: _native.replay_lru(0, [1]), "capacity"),
    ],
)
def test_other_mismatches(call, message):
    with pytest.raises(ValueError, match=message):
        call()
