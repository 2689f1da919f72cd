"""Every shape of input, every option and every refusal, on Dask's local schedulers."""

import logging
import pickle
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import dask
import dask.array as da
import numpy as np
import pytest
import sklearn.svm
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import widemargin
from dask_checks import assert_optimal, estimator_for, fit_in_chunks, problem
from oracles import estimator_gap, kernel_matrix
from widemargin import SVC, SVCCV, SVR, BudgetSVC, NotSeparableError, NuSVC, OneClassSVM
from widemargin.dask import fit, predict

pytestmark = pytest.mark.usefixtures("in_this_thread")


@pytest.mark.parametrize("n_classes", [2, 3, 0])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "laplacian"])
def test_every_kernel_with_weights(kernel, n_classes):
    X, y = problem(n_classes, 400)
    weights = np.random.default_rng(1).integers(0, 4, len(y)) / 3
    weights[:170] = 0  # a whole chunk
    fitted = fit_in_chunks(estimator_for(n_classes, kernel=kernel), X, y, weights)
    assert_optimal(fitted, X, y, weights)


@pytest.mark.parametrize("dtype", [str, object])
def test_string_labels_sorted_by_class(dtype):
    X, y = problem(3)
    X, y = X[y.argsort()], np.array(["pear", "fig", "apple"], dtype)[np.sort(y)]
    fitted = fit_in_chunks(estimator_for(3, class_weight={"fig": 3}), X, y, rows=100)
    assert_optimal(fitted, X, y)
    predictions = predict(fitted, da.from_array(X, 100))
    assert predictions.dtype == predictions.compute().dtype == y.dtype


def test_a_class_of_one_row_and_a_class_of_no_weight():
    X, y = problem(3)
    y[433] = 7
    weights = (y != 1).astype(float)
    assert_optimal(fit_in_chunks(estimator_for(4), X, y, weights), X, y, weights)
    assert_optimal(fit_in_chunks(estimator_for(4, class_weight={0: 0}), X, y), X, y)


def test_empty_chunks_and_vectors_chunked_otherwise():
    X, y = problem()
    weights = np.linspace(1, 2, len(y))
    rows = da.from_array(X, ((0, 1, 299, 0, 300, 0), (2, 1)))
    labels = da.from_array(y, ((150, 0, 150, 0, 299, 1),))
    fitted = fit(estimator_for(2), rows, labels, da.from_array(weights, 77))
    assert_optimal(fitted, X, y, weights)
    np.testing.assert_array_equal(predict(fitted, rows).compute(), fitted.predict(X))


def test_vectors_in_memory_and_one_weight_for_all():
    X, y = problem()
    fitted = fit(estimator_for(2), da.from_array(X, 200), y.tolist(), 2.5)
    assert_optimal(fitted, X, y, np.full(len(y), 2.5))


def test_unknown_chunk_sizes():
    X, y = problem()
    keep = (X[:, 2] > -1) & (np.arange(len(y)) >= 100)
    mask = da.from_array(keep, 100)
    rows, labels = da.from_array(X, (100, 2))[mask], da.from_array(y, 100)[mask]
    fitted = fit(estimator_for(2), rows, labels, 2)
    assert np.isnan(rows.shape[0]), "the caller's array was changed"
    assert_optimal(fitted, X[keep], y[keep], np.full(keep.sum(), 2.0))
    np.testing.assert_array_equal(predict(fitted, rows).compute(), fitted.predict(X[keep]))


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize("columns", [-1, 2])
def test_sparse_chunks(container, columns):
    X, y = problem(3)
    X[abs(X) < 0.5] = 0
    X[:150] = 0  # a chunk with no entries
    rows = da.from_array(X, (150, columns)).map_blocks(container)
    fitted = fit(estimator_for(3), rows, y)
    assert sparse.issparse(fitted.support_vectors_)
    assert_optimal(fitted, X, y)
    np.testing.assert_array_equal(predict(fitted, rows).compute(), fitted.predict(X))


def test_float32_far_from_the_origin():
    X, y = problem()
    X = (X + 1e4).astype(np.float32)
    assert_optimal(fit_in_chunks(estimator_for(2), X, y), X, y)


def test_constant_features_have_gamma_one():
    _, y = problem()
    assert fit_in_chunks(SVC(), np.full((len(y), 3), 0.1), y, np.linspace(1, 2, len(y))).gamma_ == 1


def test_small_targets_tighten_the_test():
    X, y = problem(0)
    assert_optimal(fit_in_chunks(SVR(C=1e-4, epsilon=3e-5, tol=1e-5), X, y * 1e-4), X, y * 1e-4)


def test_a_tube_that_holds_every_row_is_centred_on_all_of_them():
    X, y = problem(0)
    fitted = fit_in_chunks(SVR(epsilon=100), X, y)
    assert len(fitted.support_) == 0
    assert fitted.intercept_[0] == pytest.approx((y.min() + y.max()) / 2)


def test_the_hard_margin():
    X, noisy = problem()
    y = X[:, 0] > 0
    X[y, 0] += 0.2
    assert_optimal(fit_in_chunks(estimator_for(2, C=np.inf, kernel="linear"), X, y), X, y)
    with pytest.raises(NotSeparableError):
        fit_in_chunks(SVC(C=np.inf, kernel="linear"), X, noisy)


def test_the_driver_holds_few_of_the_rows(caplog):
    X, _ = problem(2, 20_000)
    y = X[:, 0] > 0
    X[y, 0] += 1
    with caplog.at_level(logging.INFO, "widemargin.dask"):
        fitted = fit_in_chunks(SVC(C=100), X, y, rows=5000)
    _, held, *_ = caplog.records[-1].args
    assert len(fitted.support_) <= held < 1000


@pytest.mark.parametrize("limit", [{"max_iter": 0}, {"max_iter": 60}, {"max_time": 1e-9}])
def test_a_limit_warns_with_the_gap_over_all_rows(limit):
    X, y = problem()
    with pytest.warns(ConvergenceWarning, match=f"reached {next(iter(limit))}="):
        fitted = fit_in_chunks(SVC(**limit), X, y)
    K = kernel_matrix(X, X, fitted.to_model().kernel)
    assert fitted.kkt_gap_ == pytest.approx(estimator_gap(fitted, K, y))
    assert fitted.fit_status_ == 1
    assert fitted.n_iter_[0] <= limit.get("max_iter", np.inf)


def test_an_unreachable_tol_ends_with_a_warning():
    with pytest.warns(ConvergenceWarning, match="raise tol"):
        fitted = fit_in_chunks(SVC(tol=1e-300), *problem(2, 200))
    assert fitted.kkt_gap_ < 1e-9


@pytest.mark.parametrize("scheduler", ["threads", "processes"])
def test_schedulers_agree_to_the_bit(scheduler):
    X, y = problem(3, 100)
    expected = fit_in_chunks(SVC(), X, y, rows=30)
    with (
        ProcessPoolExecutor(1, get_context("spawn")) as pool,  # one, for all the rounds
        dask.config.set(scheduler=pool if scheduler == "processes" else scheduler),
    ):
        fitted = fit_in_chunks(SVC(), X, y, rows=30)
    np.testing.assert_array_equal(fitted.dual_coef_, expected.dual_coef_)


def test_the_result_is_an_ordinary_estimator(tmp_path, capsys):
    X, y = problem(3)
    estimator = SVC(C=3, class_weight="balanced", break_ties=True, verbose=True)
    parameters = estimator.get_params()
    assert fit_in_chunks(estimator, X, y) is estimator
    assert "100%" in capsys.readouterr().err
    widemargin.save(estimator, tmp_path / "model")
    for copy in (widemargin.load(tmp_path / "model"), pickle.loads(pickle.dumps(estimator))):
        assert copy.get_params() == parameters
        assert copy.kkt_gap_ == estimator.kkt_gap_
        np.testing.assert_array_equal(copy.support_, estimator.support_)
        np.testing.assert_array_equal(copy.decision_function(X), estimator.decision_function(X))


@pytest.mark.parametrize(
    ("estimator", "error", "message"),
    [
        (NuSVC(), TypeError, "not widemargin.NuSVC"),
        (BudgetSVC(), TypeError, "not widemargin.BudgetSVC"),
        (SVCCV(), TypeError, "not widemargin.SVCCV"),
        (sklearn.svm.SVC(), TypeError, "not sklearn.SVC"),
        (SVC(probability=True), ValueError, "probability=True"),
        (SVR(warm_start=True), ValueError, "warm_start=True"),
        (SVC(kernel="precomputed"), ValueError, "built-in kernel"),
        (SVC(kernel=np.inner), ValueError, "built-in kernel"),
        (SVC(C=-1), ValueError, "'C' parameter of SVC"),
        (SVC(class_weight={0: 0}), ValueError, "two classes need weight"),
    ],
)
def test_unsupported_estimators_are_refused(estimator, error, message):
    with pytest.raises(error, match=message):
        fit_in_chunks(estimator, *problem(2, 50))


X, Y = da.from_array(np.arange(16.0).reshape(8, 2), (4, 2)), np.arange(8) % 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones((8, 2)), Y), "must be a Dask array"),
        ((X[:, 0], Y), "2D array"),
        ((X[:0], Y[:0]), "X has 0 rows"),
        ((X[:, :0], Y), "0 feature"),
        ((X, None), "y is None"),
        ((X, Y[:7]), "X and y have inconsistent numbers of samples: 8 and 7"),
        ((X, Y[:, None]), "one value for each row"),
        ((X, Y * 0), "got 1 class"),
        ((X, Y / 3), "Unknown label type"),
        ((X, np.r_[Y[:7], np.nan]), "row 4: Input y contains NaN"),
        ((X, Y, np.ones(9)), "X and sample_weight have inconsistent"),
        ((X, Y, np.zeros(8)), "all samples have zero"),
        ((X, Y, 5.0 - np.arange(8)), "row 4: Negative values"),
    ],
)
def test_bad_data_is_refused_and_the_estimator_kept(arguments, message):
    estimator = SVC().fit([[0], [1]], [0, 1])
    model = estimator.to_model()
    with pytest.raises((ValueError, TypeError), match=message):
        fit(estimator, *arguments)
    assert estimator.to_model() is model


@pytest.mark.parametrize("estimator", [SVR(), NuSVC(), OneClassSVM(), SVCCV(Cs=2, gammas=2, cv=2)])
def test_predict_takes_any_fitted_estimator(estimator):
    X, y = problem(2, 60)
    predictions = predict(estimator.fit(X, y), da.from_array(X, 25))
    assert predictions.chunks == ((25, 25, 10),)
    assert predictions.dtype == estimator.predict(X).dtype
    np.testing.assert_array_equal(predictions.compute(), estimator.predict(X))


def test_predict_is_lazy_and_keeps_the_model_it_was_given():
    X, y = problem(2, 60)
    calls = []
    rows = da.from_array(X, 30).map_blocks(lambda b: calls.append(1) or b, meta=np.empty((0, 0)))
    estimator = SVC().fit(X, y)
    expected, first = estimator.predict(X), predict(estimator, rows)
    second = predict(estimator.fit(X, 1 - y), rows)
    assert not calls
    np.testing.assert_array_equal(dask.compute(first, second), [expected, 1 - expected])


def test_predict_refuses_at_once():
    for unfitted in (SVC(), SVCCV()):
        with pytest.raises(NotFittedError):
            predict(unfitted, X)
    with pytest.raises(ValueError, match="X has 2 features, but the model is expecting 1"):
        predict(SVC().fit([[0], [1]], [0, 1]), X)
    with pytest.raises(TypeError, match=r"not sklearn\.SVC"):
        predict(sklearn.svm.SVC(), X)
