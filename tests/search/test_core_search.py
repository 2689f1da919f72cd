"""The NumPy-only search: its fold models, its grids and its bookkeeping."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from oracles import assert_certified, kernel_matrix, make_problem
from widemargin.core import Csr, Parameters, Trainer
from widemargin.core import search as search_module
from widemargin.core.grid import make_grid
from widemargin.core.search import held_out_predictions, search
from widemargin.core.search_result import rank_candidates


def splits_of(n_rows, n_folds):
    folds = np.arange(n_rows) % n_folds
    return [(folds != fold, folds == fold) for fold in range(n_folds)]


@pytest.mark.parametrize(("kind", "n_classes"), [("c_svc", 2), ("c_svc", 3), ("epsilon_svr", 0)])
def test_every_fold_model_meets_tol(kind, n_classes):
    X, y = make_problem(kind, 200, 60, n_classes=n_classes)
    grid = make_grid(X, y, Parameters(kind), 4, [0.01, "scale"])

    def certify(fold, step):
        model = fold.path.model(step)
        assert_certified(model, kernel_matrix(X, X, model.kernel), y, fold.training_weights())
        return 1.0

    assert search(X, y, grid, splits_of(200, 2), scorer=certify).scores.sum() == 16


@pytest.mark.parametrize("container", [np.asarray, Csr.from_dense])
@pytest.mark.parametrize(
    ("kind", "changes"),
    [("c_svc", {}), ("one_class", {}), ("epsilon_svr", {}), ("epsilon_svr", {"epsilon": 100})],
)
def test_predictions_made_together_are_each_models_own(kind, changes, container):
    X, y = make_problem(kind, 200)
    grid = [Parameters(kind, C=C, gamma=0.3, **changes) for C in (0.01, 1, 100)]

    def compare(fold, step):
        model = fold.path.model(step)
        assert len(fold.path.predict_together(fold.X[fold.test])) == 3
        assert_allclose(fold.predict(step), model.predict(fold.X[fold.test]), atol=1e-10)
        return 1.0

    assert search(container(X), y, grid, splits_of(200, 2), scorer=compare).scores.sum() == 6


def test_folds_that_take_turns_give_the_same_bits():
    X, y = make_problem("c_svc", 900, 60)

    def fingerprints(n_jobs):
        grid = [Parameters(C=C, gamma=0.01, n_jobs=n_jobs) for C in (0.1, 1, 10, 100)]
        blocks = np.arange(900) // 180
        splits = [(blocks != fold, blocks == fold) for fold in range(5)]
        return search(
            X, y, grid, splits, scorer=lambda fold, step: fold.path.outline(step).intercept[0]
        ).scores

    for n_jobs in (2, 3, 4):
        assert_array_equal(fingerprints(n_jobs), fingerprints(1))


def test_held_out_rows_do_not_reach_the_model():
    X, y = make_problem("c_svc", 100)
    train, test = np.arange(70), np.arange(70, 100)
    changed_X, changed_y = X.copy(), y.copy()
    changed_X[test], changed_y[test] = 9 * X[test] + 3, 1
    grid = make_grid(X, y, Parameters(tol=1e-9), [1, 10], ["scale", 0.2])

    def probe(fold, step):
        model = fold.path.model(step)
        return model.decision_values(X[:5]).sum()

    scores = [
        search(*data, grid, [(train, test)], class_weight="balanced", scorer=probe).scores
        for data in ((X, y), (changed_X, changed_y))
    ]
    assert_allclose(*scores, atol=1e-7)


@pytest.mark.parametrize("kind", ["c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr"])
def test_held_out_predictions_are_those_of_separate_fits(kind):
    X, y = make_problem(kind, 60)
    parameters, splits = Parameters(kind, tol=1e-9), splits_of(60, 4)
    predictions, _ = held_out_predictions(Csr.from_dense(X), y, parameters, splits)
    for train, test in splits:
        model = Trainer(X[train], y[train], parameters).fit()
        assert_allclose(predictions[test], model.predict(X[test]), atol=1e-6)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "laplacian", "sigmoid"])
def test_default_grids_follow_the_scale_of_the_data(kernel):
    X, y = make_problem("epsilon_svr", 40)
    scores = []
    for rows, unit in ((X + 1, 1), (Csr.from_dense(1024 * (X + 1)), 2.0**-10)):
        parameters = Parameters("epsilon_svr", kernel, epsilon=0.1 * unit, tol=1e-9)
        grid = make_grid(rows, y * unit, parameters, 2, 2)
        scores.append(search(rows, y * unit, grid, splits_of(40, 2)).scores)
    assert_allclose(*scores, rtol=1e-4, atol=1e-5)


def test_a_kernel_without_gamma_appears_once_for_each_c():
    X, y = make_problem("c_svc", 20)
    grid = make_grid(X, y, Parameters(), [1, 2], [0.1, 0.2], ["linear", "rbf"])
    assert [(p.C, p.kernel) for p in grid] == [
        (C, k) for C in (1, 2) for k in ("linear", "rbf", "rbf")
    ]


def test_ties_share_a_rank_and_failures_come_last():
    scores = np.array([[0.5, 0.5], [np.nan, 1], [0.75, 0.25], [0.25, 0.25], [1, np.nan]])
    assert_array_equal(rank_candidates(scores), [1, 4, 1, 3, 4])


def test_progress_counts_up_to_the_number_of_fits():
    X, y = make_problem("c_svc", 60)
    seen = []
    grid = make_grid(X, y, Parameters(), 3, ["scale", 1.0])
    search(X, y, grid, splits_of(60, 3), progress=lambda done, total, _: seen.append((done, total)))
    assert seen == sorted(seen)
    assert seen[-1] == (18, 18)


def test_batching_the_folds_changes_no_score(monkeypatch):
    X, y = make_problem("epsilon_svr", 60)
    grid = make_grid(X, y, Parameters("epsilon_svr", n_jobs=1), 3, 2)
    together = search(X, y, grid, splits_of(60, 5)).scores
    monkeypatch.setattr(search_module, "_BATCH_BYTES", 1)
    assert_array_equal(search(X, y, grid, splits_of(60, 5)).scores, together)


def test_memory_does_not_grow_with_the_number_of_models():
    X, y = make_problem("c_svc", 100, 2000)
    grid = [replace(Parameters(gamma=1e-3), C=C) for C in np.geomspace(0.1, 10, 10)]
    tracemalloc.start()
    search(X, y, grid, splits_of(100, 4))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * X.nbytes  # where each of the 40 models holds most of X
