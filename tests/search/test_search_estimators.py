"""Failures, warnings, backends and scikit-learn's conventions."""

import pickle

import distributed
import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.model_selection import LeaveOneOut
from sklearn.utils.estimator_checks import parametrize_with_checks

from oracles import make_problem
from widemargin import SVCCV, SVRCV, NotSeparableError, load, save
from widemargin.estimators.backend import active_spread

X, y = make_problem("c_svc", 60, 2)


@parametrize_with_checks([cls(Cs=[0.3, 3.0], gammas=1, cv=2, tol=1e-10) for cls in (SVCCV, SVRCV)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_an_infeasible_setting_fails_alone():
    search = SVCCV(Cs=[np.inf, 1.0], kernels="linear", cv=3)
    with pytest.warns(FitFailedWarning, match=r"(?s)3 fits failed out of a total of 6.*separated"):
        search.fit(X, y)
    assert search.best_params_ == {"C": 1.0, "kernel": "linear"}
    assert np.isnan(search.cv_results_["mean_test_score"][0])
    assert_array_equal(search.cv_results_["rank_test_score"], [2, 1])
    with pytest.warns(FitFailedWarning):
        assert search.set_params(error_score=-1).fit(X, y).cv_results_["mean_test_score"][0] == -1
    with pytest.raises(NotSeparableError):
        search.set_params(error_score="raise").fit(X, y)
    assert search.best_params_["C"] == 1.0  # the last good fit stands


def test_an_overflowing_kernel_fails_alone():
    with pytest.warns(FitFailedWarning, match="overflow"):
        search = SVCCV(Cs=[1.0], gammas=[1e100, 1.0], kernels="poly").fit(X, y)
    assert search.best_params_["gamma"] == 1.0


@pytest.mark.parametrize("gamma", [0.5, "scale"])
@pytest.mark.parametrize("bad_rows", [np.flatnonzero(y == 0), []])
def test_a_fold_that_cannot_be_fitted_leaves_the_others_to_decide(gamma, bad_rows):
    good = (np.arange(40), np.arange(40, 60))
    grid = {"Cs": [1e-3, 1.0], "gammas": [gamma]}
    with pytest.warns(FitFailedWarning, match="2 fits failed"):
        search = SVCCV(**grid, cv=[(bad_rows, good[1]), good]).fit(X, y)
    alone = SVCCV(**grid, cv=[good]).fit(X, y)
    assert np.isnan(search.cv_results_["split0_test_score"]).all()
    assert_array_equal(
        search.cv_results_["split1_test_score"], alone.cv_results_["mean_test_score"]
    )
    assert search.best_index_ == alone.best_index_ == 1


def test_when_every_fit_fails_the_cause_is_raised():
    with pytest.raises(NotSeparableError, match="finite C"):
        SVCCV(Cs=[np.inf], kernels="linear").fit(X, y)


def test_unconverged_fits_give_one_warning():
    with pytest.warns(ConvergenceWarning, match=r"10 of the 10 .*max_iter=1\b") as caught:
        SVCCV(Cs=[1, 2], gammas=[1], max_iter=1, refit=False).fit(X, y)
    assert len(caught) == 1


def test_a_tie_goes_to_the_first_candidate():
    search = SVCCV(Cs=[30.0, 10.0, 20.0], kernels="linear").fit(X + 20 * y[:, None], y)
    assert search.best_params_["C"] == 30
    assert_array_equal(search.cv_results_["rank_test_score"], [1, 1, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"Cs": []}, "at least one value"),
        ({"Cs": 0}, "at least 1"),
        ({"Cs": [1, -1]}, "'C' parameter"),
        ({"gammas": ["wide"]}, "'gamma' parameter"),
        ({"kernels": ["rbf", "radial"]}, "'kernel' parameter"),
        ({"kernels": ["rbf", "precomputed"]}, "cannot be searched with other kernels"),
        ({"error_score": "skip"}, "'error_score' parameter"),
        ({"scoring": "best"}, "'scoring' parameter"),
        ({"cv": []}, "no splits"),
        ({"cv": [([0, 1, 99], [2])]}, "does not fit the 60 rows"),
        ({"cv": LeaveOneOut()}, "undefined on every fold"),
    ],
)
def test_bad_settings_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        SVRCV(**{"Cs": 1, "gammas": 1} | options).fit(X, y)


def test_predictions_are_the_refitted_models_and_survive_pickling():
    search = pickle.loads(pickle.dumps(SVCCV(kernels=["linear", "rbf"], Cs=2, gammas=2).fit(X, y)))
    best = search.best_estimator_
    assert_array_equal(search.decision_function(X), best.decision_function(X))
    assert_array_equal(search.slack(X, y), best.slack(X, y))
    assert search.margin_ == best.margin_
    assert_array_equal(search.cv_results_["param_gamma"].mask, [True, False, False] * 2)
    search.set_params(refit=False).fit(X, y)
    assert not hasattr(search, "predict")
    assert not hasattr(search, "best_estimator_")


def test_a_saved_search_keeps_its_results(tmp_path):
    search = SVCCV(kernels=["linear", "rbf"], Cs=2, gammas=2).fit(X, y)
    save(search, tmp_path / "search")
    loaded = load(tmp_path / "search")
    assert loaded.best_params_ == search.best_params_
    assert_array_equal(loaded.cv_results_["mean_test_score"], search.cv_results_["mean_test_score"])
    assert_array_equal(loaded.decision_function(X), search.decision_function(X))


def test_the_progress_bar_counts_fits(capsys):
    SVCCV(Cs=2, gammas=2, verbose=True).fit(X, y)
    assert "20/20 fits" in capsys.readouterr().err


def test_the_default_backend_leaves_the_work_to_the_solvers_threads():
    assert active_spread(2) is None
    with joblib.parallel_config("threading"):
        assert active_spread(2).workers == 2
        assert joblib.Parallel(2)(joblib.delayed(active_spread)(2) for _ in "ab") == [None, None]


@pytest.mark.parametrize("gammas", [[0.5], [0.1, "scale"]])
def test_another_backend_gives_the_same_scores(gammas):
    search = SVRCV(Cs=3, gammas=gammas)
    local = search.fit(X, y).cv_results_["mean_test_score"]
    with joblib.parallel_config("threading", n_jobs=3):
        assert_array_equal(search.fit(X, y).cv_results_["mean_test_score"], local)


def test_a_dask_cluster_does_the_fits():
    def on_worker(estimator, X, y):
        distributed.get_worker()  # raises anywhere else
        return estimator.score(X, y)

    local = SVCCV(Cs=3, gammas=2).fit(X, y)
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        distributed.Client(cluster),
        joblib.parallel_config("dask"),
    ):
        searches = [SVCCV(Cs=3, gammas=2, scoring=s).fit(X, y) for s in (None, on_worker)]
    for search in searches:
        assert_array_equal(
            search.cv_results_["mean_test_score"], local.cv_results_["mean_test_score"]
        )
