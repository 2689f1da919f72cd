"""The model does not depend on how the rows, or their kernel, are handed over."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.metrics.pairwise import rbf_kernel

from oracles import assert_certified, kernel_matrix, make_problem
from widemargin.core import Csr, Kernel, Parameters, Trainer
from widemargin.core.parameters import KINDS

KERNELS = ["linear", "poly", "rbf", "laplacian"]
RBF = Kernel("rbf", 0.2)


def sparse_problem(kind, n_rows, density):
    X, y = make_problem(kind, n_rows, 60)
    X = np.abs(X) * (np.random.default_rng(1).random(X.shape) < density)
    X[5] = 0
    return X, y


def spread(X, width):
    """The same values, in columns scattered over the given width."""
    rows = Csr.from_dense(X)
    return Csr(rows.data, rows.indices * (width // X.shape[1]), rows.indptr, (len(X), width))


def assert_expansion(model, given, K):
    expected = K[:, model.support] @ model.dual_coef.T + model.intercept
    assert_allclose(model.decision_values(given), expected, atol=1e-9)


@pytest.mark.parametrize("density", [0.08, 0.7])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("kind", ["c_svc", "epsilon_svr", "nu_svr"])
def test_sparse_and_dense_rows_mix(kind, kernel, density):
    X, y = sparse_problem(kind, 200, density)
    parameters = Parameters(kind, kernel, coef0=1, tol=1e-7)
    dense, sparse = (Trainer(rows, y, parameters).fit() for rows in (X, csr_array(X)))
    assert_allclose(sparse.kernel.gamma, 1 / (60 * X.var()))
    K = kernel_matrix(X, X, dense.kernel)
    for model in (dense, sparse):
        assert_certified(model, K, y)
        assert_expansion(model, X, K)
        assert_expansion(model, csr_array(X), K)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize("kind", ["c_svc", "epsilon_svr"])
def test_scaled_sparse_features_meet_any_rows(kind, kernel, dtype):
    raw, y = sparse_problem(kind, 300, 0.08)
    raw[7], y[7] = raw[8], y[8]
    X = ((raw - raw.mean(axis=0)) / raw.std(axis=0) + 100).astype(dtype)
    model = Trainer(X, y, Parameters(kind, kernel, C=10, gamma=0.02)).fit()
    assert_certified(model, kernel_matrix(X, X, model.kernel), y)
    noisy = X + np.random.default_rng(2).normal(scale=0.1, size=X.shape)
    for rows in (X, noisy, raw):
        K = kernel_matrix(rows, X, model.kernel)
        assert_expansion(model, rows, K)
        assert_expansion(model, csr_array(rows), K)
        assert_array_equal(model.predict(rows), model.outcomes(model.decision_values(rows)))


@pytest.mark.parametrize("code", [1e3, 999_999_999, 1e20, 1e200])
@pytest.mark.parametrize("layout", ["dense", "scaled sparse", "wide sparse"])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
def test_a_few_rows_with_a_code_for_missing_keep_their_distances(kernel, layout, code):
    X, y = sparse_problem("c_svc", 1100, 1 if layout == "dense" else 0.05)
    if layout == "scaled sparse":
        X = (X - X.mean(axis=0)) / X.std(axis=0)
    odd = [1, 2, 3, 5, 6, 7]  # between the rows that are sampled
    X[odd, 0], y[odd] = code, [0, 1] * 3
    given = (lambda rows: spread(rows, 60_000)) if layout == "wide sparse" else np.asarray
    model = Trainer(given(X), y, Parameters(kernel=kernel, gamma=0.02, C=10)).fit()
    with np.errstate(over="ignore"):
        K = kernel_matrix(X, X, model.kernel)
    assert_certified(model, K, y)
    assert_expansion(model, given(X), K)
    assert_array_equal(model.predict(given(X)), model.outcomes(model.decision_values(given(X))))


def test_wide_sparse_rows_that_all_hold_a_timestamp_keep_their_distances():
    X, y = sparse_problem("c_svc", 300, 0.05)
    X[:, 0] = 1.7e9 + np.arange(300) % 7
    model = Trainer(spread(X, 60_000), y, Parameters(gamma=0.1, C=10)).fit()
    K = kernel_matrix(X, X, model.kernel)
    assert_certified(model, K, y)
    assert_expansion(model, spread(X, 60_000), K)


@pytest.mark.parametrize("width", [2**31 - 1, 2**50])
@pytest.mark.parametrize(
    ("kind", "kernel"), [*((kind, "rbf") for kind in KINDS), *(("c_svc", k) for k in KERNELS)]
)
def test_huge_column_indices(kind, kernel, width):
    unseen, y = sparse_problem(kind, 200, 0.1)
    X = unseen * (np.arange(60) % 5 != 0)  # so that prediction meets columns that training lacked
    model = Trainer(spread(X, width), y, Parameters(kind, kernel, gamma=0.2, tol=1e-7)).fit()
    assert_certified(model, kernel_matrix(X, X, model.kernel), y)
    assert_expansion(model, spread(unseen, width), kernel_matrix(unseen, X, model.kernel))


@pytest.mark.parametrize("width", [60, 2**40])
@pytest.mark.parametrize("kernel", [*KERNELS, "sigmoid"])
@pytest.mark.parametrize(("kind", "n_classes"), [("c_svc", 2), ("c_svc", 3), ("epsilon_svr", 0)])
def test_predicting_refuses_what_is_not_finite(kind, n_classes, kernel, width):
    for density in (0.08, 1):
        X, y = make_problem(kind, 40, 60, n_classes=n_classes or 2)
        X *= np.random.default_rng(1).random(X.shape) < density
        X[:, 3] = 0  # a column on which the model does not depend
        given = np.asarray if width == 60 else lambda rows: spread(rows, width)
        model = Trainer(given(X), y, Parameters(kind, kernel, gamma=0.1)).fit()
        for column, (value, name) in product([2, 3], [(np.nan, "NaN"), (-np.inf, "infinity")]):
            spoilt = X.copy()
            spoilt[-1, column] = value
            for use, rows in product([model.predict, model.decision_values], [spoilt, spoilt[-1:]]):
                with pytest.raises(ValueError, match=f"Input X contains {name}"):
                    use(given(rows))


@pytest.mark.parametrize("container", [np.asarray, csr_array])
@pytest.mark.parametrize("kernel", KERNELS)
def test_float32_rows_are_certified_in_float64(kernel, container):
    X, y = sparse_problem("c_svc", 200, 0.2)
    X = X.astype(np.float32)
    model = Trainer(container(X), y, Parameters(kernel=kernel, tol=1e-8)).fit()
    K = kernel_matrix(X, X, model.kernel)
    assert_certified(model, K, y)
    assert_expansion(model, container(X), K)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", KINDS)
def test_a_precomputed_kernel(kind, dtype):
    X, y = make_problem(kind, 300)
    K = kernel_matrix(X, X, RBF).astype(dtype)
    model = Trainer(K, y, Parameters(kind, "precomputed", tol=1e-7)).fit()
    assert_certified(model, K.astype(float), y)
    assert_expansion(model, K, K.astype(float))


@pytest.mark.parametrize("cache_size", [200, 0.3, 1e-6])
@pytest.mark.parametrize("kind", KINDS)
def test_a_callable_kernel_is_called_whole_only_if_that_fits_the_cache(kind, cache_size):
    X, y = make_problem(kind, 300)
    K = kernel_matrix(X, X, RBF)
    names, shapes = [str(row) for row in range(300)], []

    def look_up(A, B):
        shapes.append((len(A), len(B)))
        return K[np.ix_(list(map(int, A)), list(map(int, B)))]

    model = Trainer(names, y, Parameters(kind, look_up, tol=1e-7, cache_size=cache_size)).fit()
    assert shapes == [K.shape] if cache_size == 200 else K.shape not in shapes
    assert model.support_vectors == [names[row] for row in model.support]
    assert_certified(model, K, y)
    assert_expansion(model, names, K)


def test_an_error_in_a_callable_reaches_the_caller():
    def fails_between_blocks(A, B):
        if not np.array_equal(A, B):
            raise KeyError("no such row")
        return A @ B.T

    parameters = Parameters(kernel=fails_between_blocks, cache_size=0.1)
    with pytest.raises(KeyError, match="no such row"):
        Trainer(*make_problem("c_svc", 300), parameters).fit()


@pytest.mark.parametrize("cache_size", [200, 0.01])
def test_an_asymmetric_kernel_is_refused(cache_size):
    X, y = make_problem("c_svc", 200)

    def lopsided(A, B):
        return A @ B.T + A[:, :1]

    for given, kernel in ((X, lopsided), (lopsided(X, X), "precomputed")):
        with pytest.raises(ValueError, match="must be symmetric"):
            Trainer(given, y, Parameters(kernel=kernel, cache_size=cache_size)).fit()


@pytest.mark.parametrize("kind", KINDS)
def test_the_callers_arrays_are_unchanged(kind):
    given = (*make_problem(kind, 200), np.linspace(1, 2, 200))
    X, y, weights = copies = [array.copy() for array in given]
    Trainer(X, y, Parameters(kind), weights, "balanced").fit().predict(X)
    for copy, original in zip(copies, given, strict=True):
        assert_array_equal(copy, original)


@pytest.mark.parametrize("container", [np.asarray, csr_array])
def test_long_rows_are_merged_only_if_every_value_is_the_same(container):
    X, y = make_problem("c_svc", 800, 600)
    X, y = np.tile(X, (3, 1)), np.tile(y, 3)
    X[1600:, 1] += 3
    model = Trainer(container(X), y, Parameters(C=100)).fit()
    assert_certified(model, rbf_kernel(X, gamma=model.kernel.gamma), y)
    # The first of equal rows takes their whole coefficient.
    assert set(model.support // 800) == {0, 2}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("kernel", KERNELS)
def test_sparse_rows_are_read_in_place_or_copied_without_their_stored_zeros(kernel, dtype):
    X, y = make_problem("c_svc", 300, 80)
    X = (X * (np.abs(X) > 1.6)).astype(dtype)
    with_zero = csr_array(X)
    with_zero.data[0] = X[0, with_zero.indices[0]] = 0
    for rows in (csr_array(X), with_zero):
        before = rows.copy()
        model = Trainer(rows, y, Parameters(kernel=kernel)).fit()
        assert_certified(model, kernel_matrix(X, X, model.kernel), y)
        assert_array_equal(rows.data, before.data)
        assert_array_equal(rows.indices, before.indices)
