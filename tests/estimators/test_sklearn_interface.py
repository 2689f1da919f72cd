"""The estimators as scikit-learn's tools and users meet them."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning, DataConversionWarning, NotFittedError
from sklearn.feature_selection import RFE
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator, estimator_checks_generator

import widemargin
from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from widemargin.core import Csr
from widemargin.estimators import from_model

each_class = pytest.mark.parametrize("cls", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])


def outputs(estimator, X):
    return getattr(estimator, "decision_function", estimator.predict)(X)


@pytest.mark.filterwarnings("ignore")  # the checks provoke warnings on purpose
@each_class
def test_check_estimator(cls):
    results = check_estimator(cls(), on_fail=None)
    failed = {result["check_name"] for result in results if result["status"] == "failed"}
    assert all(name.startswith("check_sample_weight_equivalence") for name in failed), failed
    # Those two compare fits to 1e-7, on classes too unequal for nu=0.5.
    tight = NuSVC(nu=0.3, tol=1e-11) if cls is NuSVC else cls(tol=1e-11)
    for estimator, check in estimator_checks_generator(tight):
        if "weight_equivalence" in check.func.__name__:
            check(estimator)


@each_class
def test_parameters_and_defaults_are_scikit_learns(cls):
    theirs = getattr(svm, cls.__name__)().get_params()
    if "probability" in theirs:
        theirs["probability"] = False
    assert cls().get_params() == theirs | {"max_time": None, "warm_start": False, "n_jobs": None}


@each_class
@pytest.mark.parametrize("first_row", [0, 50])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_fitted_attributes_match_scikit_learn(cls, first_row, container, iris):
    X = iris[0] + np.random.default_rng(0).normal(0, 0.05, iris[0].shape)
    X, y = container(X[first_row:]), iris[1][first_row:]
    ours = cls(tol=1e-9).fit(X, y)
    theirs = getattr(svm, cls.__name__)(tol=1e-9).fit(X, y)
    for name in [*vars(theirs), "n_support_"]:
        if name.endswith("_") and not name.startswith("_"):
            mine, expected = getattr(ours, name), getattr(theirs, name)
            assert type(mine) is type(expected), name
            assert np.shape(mine) == np.shape(expected), name
            if sp.issparse(mine):
                mine, expected = mine.toarray(), expected.toarray()
            if name == "n_support_" and len(expected) == 1:
                expected = [len(theirs.support_)]  # its sparse fits leave this one uninitialised
            if name != "n_iter_":
                assert_allclose(mine, expected, rtol=0.02, atol=0.02, err_msg=name)
    assert_allclose(outputs(ours, X), outputs(theirs, X), atol=1e-3)
    assert isinstance(ours.kkt_gap_, float)
    assert np.shape(ours.dual_objective_) == (() if len(ours.intercept_) == 1 else (3,))


@each_class
def test_every_container_gives_the_same_model(cls, iris, tmp_path):
    X, y = np.round(10 * iris[0]), iris[1]
    np.save(tmp_path / "X.npy", X)
    containers = [
        X.tolist(),
        X.astype(object),
        X.astype(np.int16),
        X.astype(np.float32),
        X.astype(">f8"),
        np.asfortranarray(X),
        X.repeat(2, axis=1)[:, ::2],
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        pd.DataFrame(X),
        sp.coo_array(X),
        sp.lil_matrix(X),
        Csr.from_dense(X),
    ]
    dense = cls(tol=1e-8).fit(X, y)
    for container in containers:
        fitted = cls(tol=1e-8).fit(container, y.tolist())
        assert_allclose(outputs(fitted, X), outputs(dense, X), atol=1e-5)
        assert_allclose(outputs(dense, container), outputs(dense, X), atol=1e-9)


@each_class
def test_to_and_from_a_core_model(cls, iris):
    fitted = cls(kernel="poly", degree=2, tol=1e-2).fit(*iris)
    for rebuilt in from_model(fitted.to_model()), pickle.loads(pickle.dumps(fitted)):
        assert type(rebuilt) is cls
        assert rebuilt.get_params() == fitted.get_params()
        assert vars(rebuilt).keys() == vars(fitted).keys()
        assert_array_equal(outputs(rebuilt, iris[0]), outputs(fitted, iris[0]))
    with pytest.raises(NotFittedError):
        cls().to_model()


def test_feature_names_and_string_labels(iris):
    frame = pd.DataFrame(iris[0], columns=list("abcd"))
    names = pd.Series(np.array(["z", "m", "a"])[iris[1]])
    fitted = SVC().fit(frame, names)
    assert fitted.classes_.tolist() == ["a", "m", "z"]
    assert fitted.score(frame, names) > 0.95
    with pytest.raises(ValueError, match="feature names should match"):
        fitted.predict(frame[list("dcba")])
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        fitted.predict(iris[0])
    assert not hasattr(fitted.fit(*iris), "feature_names_in_")


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[0.0], [np.nan]], [0, 1], "Input X contains NaN"),
        ([[0.0], [np.inf]], [0, 1], "Input X contains infinity"),
        ([[0.0], [1.0]], [0, np.nan], "Input y contains NaN"),
        ([[0.0], [1.0]], [0, 0.5], "Unknown label type"),
        ([[0.0], [1.0]], [1, 1], "1 class"),
        ([[0.0], [1.0]], [0, 1, 1], "inconsistent numbers of samples"),
        ([0.0, 1.0], [0, 1], "Expected 2D array"),
        (np.empty((0, 2)), [], "0 sample"),
        ([["a"], ["b"]], [0, 1], "could not convert"),
    ],
)
@pytest.mark.parametrize("container", [np.array, lambda values: values])
def test_bad_data_is_named_and_leaves_no_model(X, y, message, container):
    estimator = SVC()
    with pytest.raises(ValueError, match=message):
        estimator.fit(container(X), container(y))
    assert vars(estimator) == vars(SVC())


@pytest.mark.parametrize("name", inspect.signature(SVC).parameters)
def test_bad_parameters_are_named(name, iris):
    with pytest.raises(ValueError, match=f"The '{name}' parameter"):
        SVC(**{name: "nonsense"}).fit(*iris)


def test_a_column_of_labels_warns(iris):
    with pytest.warns(DataConversionWarning):
        SVC().fit(iris[0], iris[1][:, None])


def test_a_failed_refit_keeps_the_old_model(iris):
    X, y = iris
    fitted = SVC().fit(X, y)
    expected = fitted.decision_function(X)
    with pytest.raises(ValueError, match="1 class"):
        fitted.fit(pd.DataFrame(X[:, :2], columns=["a", "b"]), 0 * y)
    assert_array_equal(fitted.decision_function(X), expected)


def test_set_params_takes_effect_at_the_next_fit(iris):
    X, y = iris
    fitted = SVC(kernel="linear").fit(X, y)
    expected = fitted.decision_function(X)
    fitted.set_params(kernel="rbf", gamma=3.0, probability=True)
    assert_array_equal(fitted.decision_function(X), expected)
    assert not fitted.coef_.flags.writeable
    with pytest.raises(NotFittedError, match="fitted with probability=False"):
        fitted.predict_proba(X)
    fitted.fit(X[50:, :2], y[50:])
    fresh = clone(fitted).fit(X[50:, :2], y[50:])
    assert_array_equal(fitted.decision_function(X[:, :2]), fresh.decision_function(X[:, :2]))
    assert not hasattr(fitted, "coef_")


def test_a_subclass_may_have_other_parameters(iris):
    class Narrow(SVC):
        def __init__(self, width=1.0):
            super().__init__(C=3.0)
            self.width = width

        def fit(self, X, y):
            self.gamma, self.classes_ = self.width**-2, np.unique(y)
            return super().fit(X, y)

    fitted = clone(Narrow(width=2.0)).fit(*iris)
    assert_array_equal(fitted.dual_coef_, SVC(C=3.0, gamma=0.25).fit(*iris).dual_coef_)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda svc: make_pipeline(StandardScaler(), svc),
        lambda svc: GridSearchCV(svc, {"C": [0.01, 1]}, cv=3),
        lambda svc: CalibratedClassifierCV(svc, cv=3),
        OneVsRestClassifier,
        lambda svc: RFE(svc, n_features_to_select=2),
    ],
)
def test_meta_estimators_agree_with_scikit_learn(wrap, iris):
    ours, theirs = (wrap(m.SVC(kernel="linear", tol=1e-6)).fit(*iris) for m in (widemargin, svm))
    assert_array_equal(ours.predict(iris[0]), theirs.predict(iris[0]))


def test_metadata_routing_delivers_weights(noisy):
    X, y = noisy
    weights = 1.0 + 4 * y
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(SVC().set_fit_request(sample_weight=True))
        pipeline.fit(X, y, sample_weight=weights)
    assert_array_equal(pipeline[0].dual_coef_, SVC().fit(X, y, weights).dual_coef_)


def test_cross_validation_slices_a_precomputed_kernel(noisy):
    X, y = noisy
    assert_array_equal(
        cross_val_score(SVC(kernel="precomputed", tol=1e-6), X @ X.T, y),
        cross_val_score(SVC(kernel="linear", tol=1e-6), X, y),
    )


@pytest.mark.parametrize(
    ("cls", "change"), [(SVC, {"C": 1.05}), (NuSVC, {"nu": 0.51}), (SVR, {"tol": 9e-7})]
)
def test_warm_start_reaches_the_same_optimum_sooner(cls, change, noisy):
    warm = cls(warm_start=True, tol=1e-6).fit(*noisy).set_params(**change).fit(*noisy)
    cold = clone(warm).fit(*noisy)
    assert_allclose(outputs(warm, noisy[0]), outputs(cold, noisy[0]), atol=1e-4)
    assert np.sum(warm.n_iter_) < np.sum(cold.n_iter_)


@each_class
@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"max_time": 1e-9}])
def test_limits_return_the_model_so_far(cls, limit, noisy):
    with pytest.warns(ConvergenceWarning, match=f"{next(iter(limit))}.*KKT gap"):
        fitted = cls(**limit).fit(*noisy)
    assert fitted.fit_status_ == 1
    assert fitted.kkt_gap_ > fitted.tol
    assert np.isfinite(outputs(fitted, noisy[0])).all()


def test_verbose_shows_pairs_or_the_gap(iris, noisy, capsys):
    SVC().fit(*iris)
    assert capsys.readouterr() == ("", "")
    SVC(verbose=True).fit(*iris)
    assert "3/3 pairs" in capsys.readouterr().err
    SVR(verbose=True).fit(*noisy)
    assert "gap" in capsys.readouterr().err
