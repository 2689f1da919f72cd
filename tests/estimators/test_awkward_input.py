"""Input that is unusual but real: narrow scalars, gaps in labels, huge widths, many classes."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, SVR, NotSeparableError
from widemargin.core import Csr, Parameters
from widemargin.core.columns import ColumnMap


def test_numpy_scalars_act_as_python_numbers(noisy):
    assert Parameters(cache_size=np.int32(4000)).cache_bytes == 4000 * 2**20
    narrow = SVC(cache_size=np.int16(200), max_time=np.float16(600), n_jobs=np.int8(-1))
    assert_array_equal(narrow.fit(*noisy).dual_coef_, SVC().fit(*noisy).dual_coef_)


@pytest.mark.parametrize("stray", [None, np.nan, pd.NA, 3])
def test_a_gap_among_text_labels_is_named_with_its_row(noisy, stray):
    X, y = noisy
    labels = np.array(["no", "yes"], object)[y]
    labels[7] = stray
    with pytest.raises(ValueError, match=f"missing label.*row 7 has {stray!r}"):
        SVC().fit(X, labels)


def test_labels_of_variable_width_strings(noisy):
    X, y = noisy
    names = np.array(["no", "yes"], np.dtypes.StringDType())
    assert_array_equal(SVC().fit(X, names[y]).predict(X), names[SVC().fit(X, y).predict(X)])


def test_editing_two_classes_coefficients_leaves_the_model(noisy):
    X, y = noisy
    model = SVC().fit(X, y)
    np.abs(model.dual_coef_, out=model.dual_coef_)
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert_array_equal(each.decision_function(X), SVC().fit(X, y).decision_function(X))


@pytest.mark.parametrize("n_known", [0, 1, 300_000])
def test_wide_columns_are_renumbered_in_order(n_known):
    indices = np.cumsum(np.random.default_rng(0).integers(1, 1000, 600_000))

    def row(columns):
        return Csr(np.ones(len(columns)), columns, np.array([0, len(columns)]), (1, 2**40))

    compact = ColumnMap(row(indices[1::2][:n_known])).compact(row(indices), norm_order=1)
    assert_array_equal(compact.indices, np.arange(n_known + 1))
    assert compact.data[-1] == len(indices) - n_known


def test_class_scores_do_not_hold_every_pairs_values():
    rng = np.random.default_rng(0)
    model = SVC(kernel="linear").fit(rng.normal(size=(300, 2)), np.arange(300) % 100)
    X = rng.normal(size=(4000, 2))
    tracemalloc.start()
    try:
        scores = model.decision_function(sp.coo_array(X))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * len(X) * len(model.intercept_) / 2
    assert_allclose(scores[::100], model.decision_function(X[::100]), atol=1e-9)


def test_a_warning_explains_a_gap_below_tol(noisy):
    X, _ = noisy
    with pytest.warns(ConvergenceWarning, match=r"tol=0.001 times min\(1, std y\)"):
        SVR(epsilon=0, max_iter=1).fit(X, 1e-6 * X[:, 0])


def test_the_hard_margins_documented_resolution():
    def fit(distance):
        X = [[-1, 0], [0, -1], [0, 1], [distance, 0.5], [1, 1], [1, -1]]
        return SVC(C=np.inf, kernel="linear", tol=0.01).fit(X, [0, 0, 0, 1, 1, 1])

    assert fit(1e-5).margin_ == pytest.approx(5e-6, rel=0.02)
    with pytest.raises(NotSeparableError):
        fit(1e-8)


def test_a_finished_bar_shows_the_final_gap(noisy, capsys):
    model = SVC(verbose=True).fit(*noisy)
    last = capsys.readouterr().err.split("\r")[-1]
    assert "100%" in last
    assert f"gap {model.kkt_gap_:.2g}," in last
