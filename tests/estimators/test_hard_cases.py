"""Inputs on which SVM libraries are known to hang, crash or answer wrongly."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics.pairwise import rbf_kernel

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM


def assert_converges_or_explains(estimator, X, y):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        estimator.fit(X, y)
    if caught:
        assert "KKT gap" in str(caught[0].message)
        assert "Scale the features" in str(caught[0].message)
    else:
        assert estimator.kkt_gap_ <= estimator.tol
    assert np.isfinite(estimator.decision_function(X)).all()


def test_two_large_rows_with_a_quadratic_kernel():
    estimator = SVC(kernel="poly", degree=2, gamma="auto")
    assert_converges_or_explains(estimator, [[99_870.0], [100_140.0]], [0, 1])


def test_one_feature_of_degree_four_converges():
    X = np.random.default_rng(0).uniform(0, 6, (60, 1))
    fitted = SVC(kernel="poly", degree=4, gamma=1, C=100).fit(X, np.sin(2 * X[:, 0]) > 0)
    assert fitted.kkt_gap_ <= fitted.tol


def test_huge_polynomial_values_end_and_overflow_is_named(iris):
    assert_converges_or_explains(SVC(kernel="poly", degree=7, gamma=4100.0), *iris)
    with pytest.raises(ValueError, match="overflow"):
        SVC(kernel="poly", degree=70, gamma=4100.0).fit(*iris)


@pytest.mark.parametrize("seed", range(5))
def test_inner_fits_end_on_six_rows(seed):
    X = np.random.default_rng(seed).normal(20, 10, (6, 2))
    estimator = NuSVC(kernel="poly", gamma="auto", probability=True, random_state=seed)
    assert_converges_or_explains(estimator, X, [0, 1] * 3)
    assert_allclose(estimator.predict_proba(X).sum(axis=1), 1)


def test_class_weights_leave_probabilities_calibrated():
    X, y = make_blobs([1800, 200], centers=[[0, 0], [1.5, 0]], random_state=0)
    fitted = SVC(class_weight="balanced", probability=True, random_state=0).fit(X, y)
    assert fitted.predict_proba(X)[:, 1].mean() == pytest.approx(0.1, abs=0.01)
    assert fitted.predict(X).mean() > 0.2
    assert_array_equal(fitted.predict(X), SVC(class_weight="balanced").fit(X, y).predict(X))


@pytest.mark.parametrize("labels", [[7, 3], [7, 3, 5]])
def test_probability_columns_follow_classes(labels):
    X, y = make_blobs(60, centers=10 * np.eye(len(labels)), shuffle=False, random_state=0)
    y = np.array(labels)[y]
    fitted = SVC(probability=True, random_state=0).fit(X, y)
    assert_array_equal(fitted.classes_[fitted.predict_proba(X).argmax(axis=1)], y)


def test_tied_votes():
    X, y = make_blobs(90, cluster_std=3, random_state=5)
    grid = np.random.default_rng(0).uniform(X.min(), X.max(), (20_000, 2))
    predictions = []
    for break_ties in False, True:
        settings = {"kernel": "linear", "tol": 1e-9, "break_ties": break_ties}
        predictions.append(SVC(**settings).fit(X, y).predict(grid))
        assert_array_equal(predictions[-1], svm.SVC(**settings).fit(X, y).predict(grid))
    assert (predictions[0] != predictions[1]).any()


@pytest.mark.parametrize("cls", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
def test_support_indexes_the_callers_rows(cls, noisy):
    X, y = noisy
    fitted = cls().fit(X, y, sample_weight=np.arange(len(y)) >= 30)
    assert fitted.support_.min() >= 30
    assert_array_equal(fitted.support_vectors_, X[fitted.support_])


@pytest.mark.parametrize("cls", [SVC, NuSVC])
@pytest.mark.parametrize("absent", range(3))
def test_a_class_of_weight_zero(cls, absent, iris):
    X, y = iris
    kept = y != absent
    settings = {"probability": True, "random_state": 0, "gamma": 0.5, "tol": 1e-8}
    without = cls(**settings).fit(X[kept], y[kept])
    for fitted in (
        cls(**settings).fit(X, y, sample_weight=kept),
        cls(**settings, class_weight={absent: 0}).fit(X, y),
    ):
        assert_array_equal(fitted.predict(X), without.predict(X))
        assert (fitted.decision_function(X).argmax(axis=1) != absent).all()
        expected = np.insert(without.predict_proba(X), absent, 0, axis=1)
        assert_allclose(fitted.predict_proba(X), expected, atol=0.02)
        assert np.isneginf(fitted.predict_log_proba(X)[:, absent]).all()


def test_nu_svc_applies_class_weights(noisy):
    X, y = noisy
    settings = {"nu": 0.4, "gamma": 0.2, "tol": 1e-8}
    values = NuSVC(**settings, class_weight={1: 3}).fit(X, y).decision_function(X)
    repeated = np.arange(len(y)).repeat(1 + 2 * y)
    copies = NuSVC(**settings).fit(X[repeated], y[repeated])
    assert_allclose(values, copies.decision_function(X), atol=1e-5)
    assert np.abs(values - NuSVC(**settings).fit(X, y).decision_function(X)).max() > 0.1


def test_class_weights_that_leave_nu_infeasible_weight_its_penalty(noisy):
    X, y = noisy
    with pytest.warns(UserWarning, match="infeasible with this class_weight"):
        fitted = NuSVC(class_weight={1: 20}, tol=1e-8).fit(X, y)
    C = np.abs(svm.NuSVC(tol=1e-8).fit(X, y).dual_coef_).max()
    expected = svm.SVC(C=C, class_weight={1: 20}, tol=1e-8).fit(X, y)
    assert_allclose(fitted.decision_function(X), expected.decision_function(X), atol=1e-4)
    assert_array_equal(NuSVC.from_model(fitted.to_model()).predict(X), fitted.predict(X))


@pytest.mark.parametrize("estimator", [SVC(class_weight="balanced"), NuSVC(), SVR(), OneClassSVM()])
def test_integer_weights_equal_repeated_rows(estimator, noisy):
    X, y = noisy
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    method = getattr(estimator.set_params(tol=1e-9), "decision_function", estimator.predict)
    estimator.fit(X, y, weights)
    weighted = method(X)
    estimator.fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(weighted, method(X), atol=1e-6)


def test_one_class_with_a_tiny_nu(noisy):
    fitted = OneClassSVM(nu=1e-6).fit(noisy[0])
    assert (fitted.predict(noisy[0]) == 1).all()
    assert fitted.kkt_gap_ <= fitted.tol * fitted.offset_[0]


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "linear"])
@pytest.mark.parametrize("tol", [1e-3, 1e-10])
@pytest.mark.parametrize("nu", [0.02, 0.3])
def test_one_class_rejects_at_most_nu_of_its_training_rows(kernel, tol, nu, iris):
    fitted = OneClassSVM(kernel=kernel, tol=tol, nu=nu).fit(iris[0])
    at_bound = fitted.support_[fitted.dual_coef_[0] == 1]
    outliers = np.flatnonzero(fitted.predict(iris[0]) == -1)
    assert set(outliers) <= set(at_bound)
    assert len(outliers) <= nu * 150


def test_regression_follows_the_scale_of_y(noisy):
    X, y = noisy[0], np.sin(noisy[0][:, 0])
    small = SVR(C=1e-4, epsilon=1e-5).fit(X, 1e-4 * y)
    assert_allclose(1e4 * small.predict(X), SVR().fit(X, y).predict(X), atol=5e-3)


def test_nu_svr_whose_tube_has_no_width(noisy):
    X, y = noisy[0][:20], noisy[0][:20, 0]
    fitted = NuSVR(nu=1, C=1e3, gamma=1, tol=1e-7).fit(X, y)
    assert_allclose(fitted.predict(X), y, atol=1e-6)


def test_feature_selection_on_sparse_rows():
    X = sp.random(80, 300, density=0.03, format="csr", random_state=0)
    y = np.arange(80) % 3
    sparse = SelectFromModel(SVC(kernel="linear", tol=1e-8)).fit(X, y)
    dense = SelectFromModel(SVC(kernel="linear", tol=1e-8)).fit(X.toarray(), y)
    assert sparse.estimator_.coef_.has_sorted_indices
    assert_array_equal(sparse.transform(X).toarray(), dense.transform(X.toarray()))


def test_infeasible_nu_is_refused_before_any_kernel_work():
    def kernel(A, B):
        pytest.fail("the kernel was called")

    with pytest.raises(ValueError, match=r"largest feasible nu is 0\.2,"):
        NuSVC(kernel=kernel).fit(np.eye(10), [1] + [0] * 9)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_a_tube_that_holds_every_row(container, noisy):
    X = container(noisy[0])
    fitted = SVR(epsilon=5).fit(X, noisy[1])
    assert fitted.dual_coef_.shape == (1, 0)
    assert_allclose(fitted.predict(X), 0.5)


@pytest.mark.parametrize("cache_size", [2048, 4000, 4096])
def test_a_cache_beyond_32_bits_is_used(cache_size, noisy):
    calls = []
    SVC(kernel=lambda A, B: calls.append(1) or A @ B.T, cache_size=cache_size).fit(*noisy)
    assert len(calls) == 1
    assert_array_equal(
        SVC(cache_size=cache_size).fit(*noisy).dual_coef_, SVC().fit(*noisy).dual_coef_
    )


def test_int64_indices_and_columns_beyond_32_bits(noisy):
    X, y = noisy
    narrow = sp.csr_array(X)
    columns = narrow.indices.astype(np.int64) << 36
    wide = sp.csr_array((narrow.data, columns, narrow.indptr.astype(np.int64)), (len(X), 2**40))
    values = [SVC(gamma=0.2, tol=1e-8).fit(Z, y).decision_function(Z) for Z in (wide, X)]
    assert_allclose(*values, atol=1e-6)


def test_too_many_labels_suggest_regression():
    with pytest.raises(ValueError, match="use regression"):
        SVC().fit(np.zeros((47_000, 1)), np.arange(47_000))


def test_a_callable_keeps_its_rows_and_stays_within_the_cache():
    X, y = make_blobs(1500, centers=2, cluster_std=3, random_state=0)
    sizes = []

    def kernel(A, B):
        assert isinstance(A, pd.DataFrame)
        sizes.append(8 * len(A) * len(B))
        return rbf_kernel(A.to_numpy(), B.to_numpy(), gamma=0.1)

    frame = pd.DataFrame(X, index=np.arange(1500)[::-1])
    fitted = SVC(kernel=kernel, cache_size=2, tol=1e-6).fit(frame, y)
    values = fitted.decision_function(frame)
    assert max(sizes) <= 2 * 2**20
    assert_array_equal(fitted.support_vectors_, X[fitted.support_])
    assert_allclose(values, SVC(gamma=0.1, tol=1e-6).fit(X, y).decision_function(X), atol=1e-4)


def test_a_kernel_on_strings():
    def shared_letters(A, B):
        return np.array([[len(set(a) & set(b)) for b in B] for a in A])

    words, y = ["abc", "abd", "acd", "xyz", "wxy", "wyz", "klm", "kln", "kmn"], np.arange(9) // 3
    fitted = SVC(kernel=shared_letters, probability=True, random_state=0).fit(words, y)
    assert fitted.predict(["cab", "zyx"]).tolist() == [0, 1]
    assert fitted.predict_proba(["mlk"]).argmax() == 2


def test_an_asymmetric_kernel_is_refused(noisy):
    with pytest.raises(ValueError, match="symmetric"):
        SVC(kernel=lambda A, B: A @ np.abs(B).T).fit(*noisy)


@pytest.mark.parametrize("given_as", ["precomputed", "callable"])
def test_a_kernel_that_rounding_made_asymmetric_converges_at_large_c(given_as):
    rng = np.random.default_rng(7)
    X = rng.normal(size=(400, 4))
    y = X[:, 0] + rng.normal(0, 0.5, len(X)) > 0
    K = np.exp(-((X[:, None] - X) ** 2).sum(axis=2) / 4) * rng.uniform(
        1 - 4e-5, 1 + 4e-5, (400, 400)
    )

    def look_up(A, B):
        return K[np.ix_(A[:, 0].astype(int), B[:, 0].astype(int))]

    given, kernel = (K, given_as) if given_as == "precomputed" else (np.c_[:400.0], look_up)
    fitted = SVC(kernel=kernel, C=1e4, cache_size=1, max_iter=2_000_000).fit(given, y)
    assert fitted.fit_status_ == 0
    assert fitted.kkt_gap_ <= 1e-3


@pytest.mark.parametrize(
    ("part", "spoil", "message"),
    [
        ("data", lambda a: np.c_[a, a], "1-D"),
        ("indptr", lambda a: a[:, None], "1-D"),
        ("indptr", lambda a: a[:0], "index pointer"),
        ("indices", lambda a: np.r_[a, a[:1]], "same size"),
    ],
)
def test_a_sparse_matrix_with_a_misshapen_part_is_refused(part, spoil, message, noisy):
    X, y = noisy
    rows = sp.csr_array(X)
    fitted = SVC().fit(rows, y)
    setattr(rows, part, spoil(getattr(rows, part)))
    with pytest.raises(ValueError, match=message):
        fitted.decision_function(rows)
