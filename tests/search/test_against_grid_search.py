"""The cross-validated estimators against `GridSearchCV`, which fits every fold from scratch."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import get_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    ShuffleSplit,
    cross_val_score,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from oracles import make_problem
from widemargin import SVC, SVCCV, SVR, SVRCV

CS, GAMMAS = [4.0, 0.25, 1.0], [0.1, 0.5]
TOL = 1e-8


def pair(base, *, Cs=CS, gammas=GAMMAS, kernels=("rbf",), search=None, **options):
    """Our search and the reference, with the same settings."""
    search = {"cv": 3} | (search or {})
    ours = SVRCV if base in (SVR, svm.SVR) else SVCCV
    grid = {"C": Cs, "gamma": gammas, "kernel": list(kernels)}
    return (
        ours(Cs=Cs, gammas=gammas, kernels=kernels, tol=TOL, **search, **options),
        GridSearchCV(base(tol=TOL, **options), grid, **search),
    )


def assert_same_search(searches, X, y, atol=1e-5, **keywords):
    ours, reference = (search.fit(X, y, **keywords) for search in searches)
    assert set(ours.cv_results_) == set(reference.cv_results_)
    assert ours.cv_results_["params"] == reference.cv_results_["params"]
    for name, column in reference.cv_results_.items():
        if "_test_" in name or "_train_" in name:
            assert_allclose(ours.cv_results_[name], column, atol=atol, err_msg=name)
    assert ours.best_index_ == reference.best_index_
    assert ours.best_params_ == reference.best_params_
    assert ours.n_splits_ == reference.n_splits_
    assert_allclose(ours.predict(X), reference.predict(X), atol=atol)
    return ours, reference


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_classification_matches_scikit_learn(n_classes, container):
    X, y = make_problem("c_svc", 150, n_classes=n_classes)
    ours, reference = assert_same_search(pair(svm.SVC, kernels=["rbf", "poly"]), container(X), y)
    assert ours.best_score_ == pytest.approx(reference.best_score_)
    assert ours.score(container(X), y) == reference.score(container(X), y)


def test_regression_matches_scikit_learn():
    assert_same_search(pair(svm.SVR, epsilon=0.3), *make_problem("epsilon_svr", 150))


@pytest.mark.parametrize("cache_size", [200, 0.01])
def test_wide_rows_with_and_without_room_for_a_shared_matrix(cache_size):
    X, y = make_problem("epsilon_svr", 200, 100)
    assert_same_search(pair(SVR, gammas=[0.005], cache_size=cache_size), X, y)


def test_scale_and_balanced_come_from_each_folds_training_rows():
    X, y = make_problem("c_svc", 120, n_classes=3)
    y = np.minimum(y, 1)
    X[:20] *= 6
    search = {"cv": ShuffleSplit(3, test_size=0.5, random_state=0), "scoring": mean_decision}
    searches = pair(svm.SVC, gammas=["scale", "auto"], class_weight="balanced", search=search)
    assert_same_search(searches, X, y)


def mean_decision(estimator, X, y):
    """Unlike accuracy, this shows any change in β. It ignores the intercept, which may be any
    point of an interval."""
    return np.mean(estimator.decision_function(X) * (y - y.mean()))


@pytest.mark.parametrize(
    ("base", "kind", "scoring"),
    [(SVC, "c_svc", None), (SVC, "c_svc", "roc_auc"), (SVR, "epsilon_svr", None)],
)
def test_weights_reach_the_fits_and_the_scores(base, kind, scoring):
    X, y = make_problem(kind, 90)
    weights = np.random.default_rng(1).integers(0, 4, 90).astype(float)
    searches = pair(base, gammas=["scale", 0.1], search={"scoring": scoring})
    assert_same_search(searches, X, y, sample_weight=weights)


def test_bootstrap_splits_with_repeated_and_overlapping_rows():
    X, y = make_problem("epsilon_svr", 80)
    rng = np.random.default_rng(2)
    splits = [(rng.integers(0, 80, 80), rng.integers(0, 80, 30)) for _ in range(3)]
    assert_same_search(pair(SVR, gammas=["scale", 0.1], search={"cv": splits}), X, y)


def test_several_scores_and_training_scores():
    X, y = make_problem("c_svc", 60)
    search = {"scoring": ["f1", "roc_auc"], "refit": "roc_auc", "return_train_score": True}
    ours, reference = assert_same_search(pair(SVC, gammas=[0.1], search=search), X, y)
    assert ours.score(X, y) == pytest.approx(reference.score(X, y))
    with pytest.raises(ValueError, match="'refit' parameter must name one"):
        ours.set_params(refit=True).fit(X, y)


def test_a_function_may_choose_the_best():
    X, y = make_problem("c_svc", 60)
    search = {"refit": lambda results: int(results["mean_test_score"].argmin())}
    assert_same_search(pair(SVC, search=search), X, y)


def test_scores_of_probabilities():
    X, y = make_problem("c_svc", 90, n_classes=3)
    search = {"scoring": "neg_log_loss"}
    searches = pair(SVC, gammas=[0.1], probability=True, random_state=0, search=search)
    ours, reference = assert_same_search(searches, X, y, atol=1e-4)
    assert_array_equal(ours.predict_proba(X), reference.predict_proba(X))
    assert_array_equal(ours.predict_log_proba(X), reference.predict_log_proba(X))
    assert not hasattr(SVCCV(), "predict_proba")


def test_scorers_see_the_callers_data_frame_and_labels():
    X, y = make_problem("c_svc", 60, 2)
    frame, names = pd.DataFrame(X, columns=["a", "cost"]), np.array(["no", "yes"])[y]

    def saved(estimator, rows, labels):
        return rows["cost"][estimator.predict(rows) == labels].abs().sum()

    ours, reference = (s.fit(frame, names) for s in pair(SVC, search={"scoring": saved}))
    assert_allclose(ours.cv_results_["mean_test_score"], reference.cv_results_["mean_test_score"])
    assert list(ours.feature_names_in_) == ["a", "cost"]
    assert len(pd.DataFrame(ours.cv_results_)) == 6


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_precomputed_and_callable_kernels_match_the_built_in_one(scoring):
    X, y = make_problem("epsilon_svr", 60)
    scores = [
        SVRCV(Cs=CS, kernels=kernel, scoring=scoring, tol=TOL).fit(data, y).cv_results_
        for kernel, data in [("linear", X), ("precomputed", X @ X.T), (lambda A, B: A @ B.T, X)]
    ]
    for other in scores[1:]:
        assert_allclose(other["mean_test_score"], scores[0]["mean_test_score"], atol=1e-6)


def test_groups_reach_the_splitter():
    X, y = make_problem("c_svc", 60)
    assert_same_search(pair(SVC, search={"cv": GroupKFold(3)}), X, y, groups=np.arange(60) % 7)


def test_metadata_routing_in_nested_cross_validation():
    X, y = make_problem("epsilon_svr", 60)
    params = {"groups": np.arange(60) % 9, "sample_weight": 1.0 + np.arange(60) % 4}
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = get_scorer("r2").set_score_request(sample_weight=True)
        ours, reference = pair(SVR, gammas=[0.1], search={"cv": GroupKFold(2), "scoring": scorer})
        ours.set_fit_request(sample_weight=True)
        reference.estimator.set_fit_request(sample_weight=True)
        outer = {"cv": GroupKFold(3), "scoring": scorer, "params": params, "return_estimator": True}
        runs = [cross_validate(search, X, y, **outer) for search in (ours, reference)]
    assert_allclose(*(run["test_score"] for run in runs), atol=1e-6)
    assert_allclose(*([fit.best_score_ for fit in run["estimator"]] for run in runs), atol=1e-6)


def test_nested_cross_validation_of_a_pipeline_and_of_a_precomputed_kernel():
    X, y = make_problem("c_svc", 90)
    scores = [cross_val_score(make_pipeline(StandardScaler(), s), X, y, cv=3) for s in pair(SVC)]
    assert_allclose(*scores)
    searches = pair(SVC, gammas=[1.0], kernels=["precomputed"])
    searches[1].set_params(estimator__kernel="precomputed")
    assert_allclose(*(cross_val_score(search, X @ X.T, y, cv=3) for search in searches))


def test_inside_calibrated_classifier():
    X, y = make_problem("c_svc", 90, n_classes=3)
    calibrated = [CalibratedClassifierCV(search, cv=2).fit(X, y) for search in pair(SVC)]
    assert_allclose(*(model.predict_proba(X) for model in calibrated), atol=1e-6)


def test_folds_break_ties_as_the_refit_does():
    X, y = np.random.default_rng(0).normal(size=(150, 4)), np.arange(150) % 5
    ours, reference = pair(SVC, break_ties=True)
    scores = [each.fit(X, y).cv_results_["mean_test_score"] for each in (ours, reference)]
    assert_allclose(*scores)


def test_a_callable_beside_built_in_kernels_on_a_data_frame():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
    kernels = [lambda A, B: A.to_numpy() @ B.to_numpy().T, "linear"]
    search = SVCCV(Cs=[1], kernels=kernels, scoring="accuracy", tol=TOL).fit(X, X["a"] > 0)
    assert_allclose(*search.cv_results_["mean_test_score"])
