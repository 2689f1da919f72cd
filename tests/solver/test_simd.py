"""The vector loops keep within their stated error bounds, at every level that this machine has.

A process uses one level, so the last tests run this file again for each of the others.
"""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel

from oracles import assert_certified, elect, kernel_matrix, make_problem
from widemargin import _native
from widemargin.core import Csr, Kernel, Parameters, Trainer
from widemargin.core.parameters import KINDS

KERNELS = ["linear", "poly", "rbf", "laplacian", "sigmoid"]
# Width, the share of non-zeros, and the distance from the origin. Each takes a different loop.
LAYOUTS = {
    "one feature": (1, 1, 0),
    "narrow": (7, 1, 0),
    "wide": (33, 1, 0),
    "very wide": (601, 1, 0),
    "offset": (33, 1, 1000),
    "sparse": (300, 0.08, 0),
    "shifted sparse": (300, 0.08, 3),
    "scattered": (2000, 0.01, 0),
}


def gram(name, layout):
    """The solver's kernel matrix, and a function that gives blocks of it in extended precision."""
    width, density, offset = LAYOUTS[layout]
    rng = np.random.default_rng(width)
    X = rng.normal(size=(157, width)) * (rng.random((157, width)) < density) + offset
    X[1], X[2] = X[0], 3 * X[2]
    reach = 1 if name in ("rbf", "laplacian") else 1 + offset**2
    kernel = Kernel(name, 1 / (width * density * reach), 3, 0.5)
    rows = X if density == 1 or offset else Csr.from_dense(X)
    native = _native.TrainingKernel.of_rows(rows, kernel.to_native(), False, 1)
    return native, lambda a, b: kernel_matrix(X[a], X[b], kernel, np.longdouble)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", KERNELS)
def test_kernel_values_and_sums_are_within_their_bounds(name, layout):
    native, exact = gram(name, layout)
    rng = np.random.default_rng(0)
    for height, width in [(1, 1), (3, 157), (17, 31), (29, 65)]:
        rows, columns = np.arange(height), rng.permutation(157)[:width]
        K, weights = exact(rows, columns), rng.normal(size=height)
        for float32 in (True, False):
            values, bounds = _native.kernel_block(native, rows, columns, float32)
            assert (np.abs(values - K) <= bounds).all()
            sums = _native.kernel_sums(native, rows, weights, columns, float32, 2)
            # Adding up may round once for each term.
            rounding = (height + 2) * np.finfo(values.dtype).eps * np.abs(K)
            assert (np.abs(sums - weights @ K) <= np.abs(weights) @ (bounds + rounding)).all()


def documents(n_rows, width=1600):
    """Signed rows whose first columns are frequent and the rest rare; one is empty, one long."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, width)) * (
        rng.random((n_rows, width)) < 4 / np.arange(8, width + 8)
    )
    X[3], X[5, ::4] = 0, 0.2
    return X


@pytest.mark.parametrize("name", ["rbf", "laplacian"])
def test_listed_panels_give_the_same_bits_as_plain_ones(name):
    X, kernel = documents(1100), Kernel(name, 0.03)
    native = _native.TrainingKernel.of_rows(Csr.from_dense(X), kernel.to_native(), False, 1)
    rows, few = np.arange(1100), np.array([0, 3, 5, 64, 1023, 1024, 1099])
    K = kernel_matrix(X[few], X, kernel, np.longdouble)
    for float32 in (True, False):
        plain, bounds = _native.kernel_block(native, few, rows, float32)
        assert (np.abs(plain - K) <= bounds).all()
        assert_array_equal(_native.kernel_block(native, rows, few, float32)[0], plain.T)
        sums = _native.kernel_sums(native, rows, np.cos(rows), few, float32, 2)
        assert_allclose(sums, K @ np.cos(rows), rtol=0, atol=1e-4 if float32 else 1e-12)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_fits_and_predictions_through_listed_panels(n_classes):
    X = documents(2200)
    y = np.digitize(X[:, :40].sum(axis=1), [0, 2][: n_classes - 1])
    model = Trainer(Csr.from_dense(X), y, Parameters()).fit()
    K = rbf_kernel(X, gamma=model.kernel.gamma)
    assert_certified(model, K, y)
    values = model.decision_values(X)
    if n_classes == 2:
        expected = K[:, model.support] @ model.dual_coef.T + model.intercept
        assert_allclose(values, expected, atol=1e-9)
    assert_array_equal(model.decision_values(X[5:6]), values[5:6])
    assert_array_equal(model.predict(X), elect(values, n_classes))


def indicators(n_rows, width=700):
    """Zeros and ones. One row is empty, and two share more columns than a byte can count."""
    X = 1.0 * (np.random.default_rng(0).random((n_rows, width)) < 0.1)
    X[3], X[5], X[6, :511] = 0, 1, 1
    return X


@pytest.mark.parametrize("stray", [1, 0.3], ids=["binary", "all but one value"])
@pytest.mark.parametrize("name", KERNELS)
def test_binary_rows_are_counted_within_their_bounds(name, stray):
    X, kernel = indicators(531), Kernel(name, 0.01, 3, 0.5)
    X[529, 0] = stray  # past any glance at the data
    native = _native.TrainingKernel.of_rows(X, kernel.to_native(), False, 1)
    rows, few = np.arange(531), np.array([0, 3, 5, 6, 529, 530])
    K = kernel_matrix(X[few], X, kernel, np.longdouble)
    for float32 in (True, False):
        values, bounds = _native.kernel_block(native, few, rows, float32)
        assert (np.abs(values - K) <= bounds).all()
        assert_array_equal(_native.kernel_block(native, rows, few, float32)[0], values.T)


@pytest.mark.parametrize("name", ["rbf", "laplacian", "poly"])
def test_a_binary_model_gives_a_row_the_same_bits_beside_rows_that_are_not_binary(name):
    X = indicators(400)
    y = X[:, :50].sum(axis=1) > 5
    model = Trainer(X, y, Parameters(kernel=name)).fit()
    assert_certified(model, kernel_matrix(X, X, model.kernel), y)
    mixed = X.copy()
    mixed[1::2, ::3] *= -0.7
    values = model.decision_values(mixed)
    K = kernel_matrix(mixed, X[model.support], model.kernel)
    assert_allclose(values, K @ model.dual_coef.T + model.intercept, atol=1e-9)
    assert_array_equal(model.decision_values(X)[::2], values[::2])
    for rows in (X, mixed):
        assert_array_equal(model.predict(rows), elect(model.decision_values(rows), 2))


@pytest.mark.parametrize("name", KERNELS[1:])
def test_the_bounds_are_tight_enough_to_use(name):
    native, exact = gram(name, "wide")
    rows = np.arange(3, 100)
    for dtype in (np.float32, np.float64):
        values, bounds = _native.kernel_block(native, rows, rows, dtype == np.float32)
        assert values.dtype == dtype
        assert bounds.max() < 500 * np.finfo(dtype).eps * np.abs(exact(rows, rows)).max()


@pytest.mark.parametrize("float32", [True, False])
def test_the_exponential_over_its_whole_range(float32):
    X = np.sqrt(np.append(0, np.geomspace(1e-9, 1e3, 400)))[:, None]
    native = _native.TrainingKernel.of_rows(X, Kernel("rbf").to_native(), False, 1)
    values, bounds = _native.kernel_block(native, [0, 400], np.arange(401), float32)
    assert (np.abs(values - kernel_matrix(X[[0, 400]], X, Kernel(), np.longdouble)) <= bounds).all()
    assert values.min() >= 0


@pytest.mark.parametrize("scale", [1e-140, 1, 1e140])
@pytest.mark.parametrize("size", [1, 5, 6, 7, 26, 27, 32, 97, 401])
def test_the_cholesky_factor_solves_as_numpy_does_while_variables_leave(size, scale):
    rng = np.random.default_rng(size)
    root = rng.normal(size=(size, size + 3))
    matrix, side = scale * root @ root.T, scale * rng.normal(size=size)
    for count in {0, size // 3, size - 1, size}:
        removed, kept = np.split(rng.permutation(size), [count])
        expected = np.zeros(size)
        expected[kept] = np.linalg.solve(matrix[np.ix_(kept, kept)], side[kept])
        solution = _native.cholesky_solve(matrix, side, removed, 1)
        assert_allclose(solution, expected, rtol=0, atol=1e-9 * np.abs(expected).max())
        assert_array_equal(_native.cholesky_solve(matrix, side, removed, 3), solution)


@pytest.mark.parametrize(
    ("kind", "name", "n_features"),
    [*((kind, "rbf", 5) for kind in KINDS), *(("c_svc", name, 37) for name in KERNELS)],
)
def test_whole_fits(kind, name, n_features):
    X, y = make_problem(kind, 331, n_features)
    model = Trainer(X, y, Parameters(kind, name, tol=1e-7)).fit()
    K = kernel_matrix(X, X, model.kernel)
    assert_certified(model, K, y)
    values = model.decision_values(X)
    assert_allclose(values, K[:, model.support] @ model.dual_coef.T + model.intercept, atol=1e-9)
    if model.n_classes:
        assert_array_equal(model.predict(X), elect(values, 2))


def test_the_level_is_the_one_asked_for_or_else_the_widest():
    assert _native.simd_level() == (os.environ.get("WIDEMARGIN_SIMD") or _native.simd_levels()[0])


def run_at(level, *arguments):
    environment = os.environ | {"WIDEMARGIN_SIMD": level}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("level", sorted(set(_native.simd_levels()) - {_native.simd_level()}))
def test_another_level(level):
    result = run_at(level, "-m", "pytest", __file__, "-pno:cacheprovider", "-k", "not another")
    assert result.returncode == 0, result.stdout + result.stderr


def test_another_name_is_refused_with_the_choices():
    result = run_at("mmx", "-c", "from widemargin import _native; _native.simd_level()")
    assert result.returncode == 1
    assert all(level in result.stderr for level in ["'mmx'", *_native.simd_levels()])
