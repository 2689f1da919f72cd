"""The runner's KKT check, on LIBSVM's models and on problems solvable on paper."""

from itertools import combinations

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn import svm
from sklearn.metrics.pairwise import pairwise_kernels

from widemargin.bench.kkt import Gram, kkt_gap
from widemargin.bench.measure import floor_values


def problem(name, classes=2):
    rng = np.random.default_rng(3)
    X = rng.standard_normal((240, 4))
    target = X[:, 0] + np.sin(2 * X[:, 1]) + 0.4 * rng.standard_normal(len(X))
    edges = np.quantile(target, np.arange(1, classes) / classes)
    y = 10 * np.digitize(target, edges) if name.endswith("SVC") else target
    return X, y, rng.uniform(0.5, 2, len(X))


def rbf(X):
    return Gram(X, "rbf", 0.3, 3, 0)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid", "laplacian"])
@pytest.mark.parametrize(("sparse", "features"), [(False, 5), (True, 5), (True, 1200)])
def test_blockwise_products_match_the_whole_matrix(kernel, sparse, features):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((600, features)) * (rng.random((600, features)) < 3 / features)
    X = csr_array(X) if sparse else X
    rows, columns = rng.permutation(600), rng.permutation(600)[:550]
    coefficients = rng.standard_normal((550, 2))
    K = pairwise_kernels(X, metric=kernel, filter_params=True, gamma=0.2, degree=2, coef0=0.5)
    sums = Gram(X, kernel, 0.2, 2, 0.5).times(rows, columns, coefficients)
    np.testing.assert_allclose(sums, K[rows][:, columns] @ coefficients, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "classes"),
    [
        ("SVC", 2),
        ("SVC", 4),
        ("NuSVC", 2),
        ("NuSVC", 3),
        ("SVR", 0),
        ("NuSVR", 0),
        ("OneClassSVM", 0),
    ],
)
def test_gap_tells_a_converged_model_from_an_unfinished_one(name, classes):
    X, y, weights = problem(name, classes)
    gaps = []
    for tol in (1e-8, 0.3):
        model = getattr(svm, name)(gamma=0.3, tol=tol).fit(X, y, sample_weight=weights)
        gaps.append(kkt_gap(model, rbf(X), y, weights)[0])
    assert gaps[0] < 1e-5
    assert gaps[1] > 0.01


@pytest.mark.parametrize("name", ["SVC", "SVR", "OneClassSVM"])
def test_gap_is_just_under_the_tolerance_that_stopped_libsvm(name):
    X, y, _ = problem(name)
    model = getattr(svm, name)(gamma=0.3, tol=0.01).fit(X, y)
    assert 0.005 < kkt_gap(model, rbf(X), y)[0] < 0.01001


def test_gap_of_two_points_on_paper():
    # At x = ±1 the optimum is α = ½. With α = 0.4, f = ±0.8, and each row is short by 0.2.
    X, y = np.array([[-1.0], [1.0]]), np.array([0, 1])
    model = svm.SVC(kernel="linear").fit(X, y)
    model.dual_coef_ = np.array([[-0.4, 0.4]])
    assert kkt_gap(model, Gram(X, "linear", 1, 1, 0), y) == (pytest.approx(0.4), True)


def test_class_weights_set_the_bounds():
    X, y, _ = problem("SVC", 3)
    model = svm.SVC(gamma=0.3, tol=1e-8, class_weight={0: 3, 10: 0.2}).fit(X, y)
    assert kkt_gap(model, rbf(X), y)[0] < 1e-5


def test_a_sampled_gap_is_a_lower_bound_and_says_so():
    X, y, _ = problem("SVC", 3)
    model = svm.SVC(gamma=0.3, tol=0.3).fit(X, y)
    sampled, is_full = kkt_gap(model, rbf(X), y, budget=100 * len(model.support_))
    assert not is_full
    assert 0 < sampled <= kkt_gap(model, rbf(X), y)[0] + 1e-12


def test_floor_counts_each_pair_as_its_own_problem():
    X, y, _ = problem("SVC", 3)
    pairs = [np.isin(y, pair) for pair in combinations(np.unique(y), 2)]
    estimator = svm.SVC(gamma=0.3, tol=1e-8)
    expected = sum(rows.sum() * len(estimator.fit(X[rows], y[rows]).support_) for rows in pairs)
    assert floor_values(estimator.fit(X, y), y) == expected
