"""`widemargin tune`, and `predict` with the models that it writes."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, LeaveOneOut
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC, SVR

from cli.programs import make_files, numbers, ours, write
from widemargin.io.models import read_model


def line(text, start):
    (found,) = (line for line in text.splitlines() if line.startswith(start))
    return found


@pytest.mark.parametrize(
    ("labels", "options", "estimator", "scoring", "unit"),
    [
        ((2, 1), "", SVC(tol=1e-7), "accuracy", 100),
        (None, "-s 3", SVR(tol=1e-7), "neg_mean_squared_error", -1),
    ],
)
def test_choice_and_predictions_match_scikit_learn(labels, options, estimator, scoring, unit):
    X, y = make_files(labels, n_rows=30, spread=2)
    X = X * [1, 1e3, 1e-3, 5] + 7
    write("train", X[:30], y[:30])
    write("test", X[30:], y[30:])
    scaled = MinMaxScaler((-1, 1)).fit(X[:30]).transform(X)
    grid = {"C": [0.5, 8], "gamma": [0.25, 4]}
    peer = GridSearchCV(estimator, grid, scoring=scoring, cv=LeaveOneOut()).fit(scaled[:30], y[:30])

    report = ours(f"tune {options} -e 1e-7 -v 30 -c 8,0.5 -g 0.25,4 train test")
    assert numbers(line(report, "Best")).tolist() == list(peer.best_params_.values())
    assert_allclose(numbers(line(report, "Cross")), unit * peer.best_score_, rtol=1e-4)
    assert report.endswith(ours("predict test train.model out"))
    assert_allclose(np.loadtxt("out"), peer.predict(scaled[30:]), atol=1e-4)


@pytest.mark.parametrize("options", ["", "-s 1", "-t 1 -r 1"])
def test_the_default_grid_learns_a_ring_on_wildly_different_scales(options):
    X = np.random.default_rng(0).uniform(-1, 1, (400, 2))
    y = np.square(X).sum(axis=1) < 0.6
    write("train", X[:200] * [1e6, 1e-6], y[:200])
    write("test", X[200:] * [1e6, 1e-6], y[200:])
    assert numbers(line(ours(f"tune {options} train test"), "Accuracy"))[0] > 90


def test_sparse_data_stay_sparse():
    rows = [f"{i % 2} {1 + i % 2}:-5 {2_000_000_000 - i}:{(-1) ** i}\n" for i in range(40)]
    Path("train").write_text("".join(rows))
    assert "(40/40)" in ours("tune -c 1,10 -g 1 train train")
    vectors = read_model("train.model").model.support_vectors
    assert set(np.diff(vectors.indptr)) == {2}


def test_without_scaling_one_setting_gives_the_model_of_train():
    make_files((9, 4, 6))
    ours("tune --no-scale -b 1 -w4 2 -c 2 -g 0 train -o tuned")
    ours("train -b 1 -w4 2 -c 2 train trained")
    for name in ("tuned", "trained"):
        ours(f"predict -b 1 test {name} {name}.out")
    assert Path("tuned.out").read_text() == Path("trained.out").read_text()


def test_a_precomputed_kernel_is_tuned_unscaled():
    X, y = make_files(n_rows=40, spread=2)
    expected = ours("tune --no-scale -t 0 -e 1e-7 -c 0.01,1 train test")
    table = np.column_stack([np.arange(1, 81), X @ X[:40].T])
    write("train", table[:40], y[:40], first_index=0)
    write("test", table[40:], y[40:], first_index=0)
    assert ours("tune -t 4 -e 1e-7 -c 0.01,1 train test") == expected


def test_a_choice_at_the_edge_of_the_grid_is_pointed_out():
    make_files(None)
    assert "That C is at the edge" in ours("tune -s 3 -c 1e-3,1e-2,1e-1 -g 1 train")


@pytest.mark.parametrize(
    ("options", "name", "start"), [("", "a.png", b"\x89PNG"), ("-t 0", "a.pdf", b"%PDF")]
)
def test_plot_draws_the_surface(options, name, start):
    pytest.importorskip("matplotlib.font_manager")  # which builds its cache here, with a message
    make_files(n_rows=40)
    ours(f"tune {options} -c 1,4 train --plot {name}")
    assert Path(name).read_bytes().startswith(start)
