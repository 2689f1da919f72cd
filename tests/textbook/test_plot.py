"""What the pictures draw, read back from their artists."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from oracles import make_problem
from widemargin import SVC, SVCCV, SVR, OneClassSVM
from widemargin.plot import cv_surface, decision_boundary

ROOT = Path(__file__).parents[2]
X, y = make_problem("c_svc", 60, 2)


@pytest.fixture
def ax():
    return Figure().add_subplot()


def marked(ax, name):
    found = [marks.get_offsets() for marks in ax.collections if marks.get_label() == name]
    return found[0] if found else np.empty((0, 2))


def contour_points(ax, level):
    lines = [c for c in ax.collections if isinstance(c, ContourSet) and c.levels[0] == level]
    return np.vstack([path.vertices for line in lines for path in line.get_paths()])


@pytest.mark.parametrize(
    "model",
    [
        SVC(),
        make_pipeline(StandardScaler(), SVC()),
        make_pipeline(StandardScaler(), SVCCV(Cs=1, gammas=1)),
    ],
)
def test_lines_and_marks_are_where_the_model_puts_them(ax, model):
    rows = X * [1, 50]
    values = model.fit(rows, y).decision_function(rows) * (2 * y - 1)
    assert decision_boundary(model, rows, y, ax=ax, resolution=100) is ax
    for level in (0, 1):
        assert_allclose(abs(model.decision_function(contour_points(ax, level))), level, atol=0.01)
    assert_array_equal(marked(ax, "misclassified"), rows[values < 0])
    assert_array_equal(marked(ax, "inside the margin"), rows[(values > 0) & (values < 0.999)])
    vectors = {tuple(row) for row in marked(ax, "support vector")}
    assert {tuple(row) for row in rows[values < 0.999]} <= vectors
    assert vectors <= {tuple(row) for row in rows[values < 1.001]}


def test_new_rows_are_not_taken_for_support_vectors(ax):
    decision_boundary(
        make_pipeline(StandardScaler(), SVC()).fit(X, y), X + 1, y, ax=ax, resolution=9
    )
    assert len(marked(ax, "support vector")) == 0


def test_several_classes_from_sparse_rows(ax):
    rows, labels = make_problem("c_svc", 90, 2, n_classes=3, noise=0.1)
    model = SVC(C=10, decision_function_shape="ovo").fit(sparse.csr_array(rows), labels)
    decision_boundary(model, sparse.csr_array(rows), labels, ax=ax)
    for level in (0, 1):
        values = abs(model.decision_function(contour_points(ax, level)))
        errors = abs(values - level).min(axis=1)
        assert np.quantile(errors, 0.95) < 0.002
        assert errors.max() < 0.1  # at a corner, as much as f changes across a cell of the grid
    assert_array_equal(np.unique(ax.images[0].get_array()), [0, 1, 2])


def test_one_class(ax):
    model = OneClassSVM(nu=0.2).fit(X)
    decision_boundary(model, X, ax=ax, resolution=100)
    assert_allclose(model.decision_function(contour_points(ax, 0)), 0, atol=0.02)
    assert_array_equal(marked(ax, "support vector"), model.support_vectors_)


def test_users_names_stay_text(ax):
    frame, names = pd.DataFrame(X, columns=[r"$\bad$", "$_^$"]), [r"$\nope$", "_hidden"]
    labels = np.array(names)[y]
    decision_boundary(SVC().fit(frame, labels), frame, labels, ax=ax, resolution=9)
    ax.figure.draw_without_rendering()  # raises if any of them is parsed
    assert [text.get_text() for text in ax.get_legend().get_texts()[:2]] == names
    assert ax.get_xlabel() == r"$\bad$"


@pytest.mark.parametrize(
    ("model", "rows", "message"),
    [
        (SVR(), X, "no decision boundary"),
        (SVC(), np.hstack([X, X]), "two features"),
        (SVC(kernel="precomputed"), X @ X.T, "precomputed"),
    ],
)
def test_what_cannot_be_drawn_is_refused(model, rows, message):
    with pytest.raises(ValueError, match=message):
        decision_boundary(model.fit(rows, y), rows, y)


def test_the_surface_holds_the_mean_scores_in_sorted_order(ax):
    search = SVCCV(Cs=[9, 0.1, 1], gammas=["scale", 0.01], kernels=["rbf", "linear"]).fit(X, y)
    means, kernels = search.cv_results_["mean_test_score"], search.cv_results_["param_kernel"]
    cv_surface(search, ax, kernel="rbf")
    assert_allclose(
        ax.images[0].get_array(), means[kernels == "rbf"].reshape(3, 2)[[1, 2, 0], ::-1].T
    )
    assert [label.get_text() for label in ax.get_yticklabels()] == ["0.01", "scale"]
    curve = cv_surface(search, Figure().add_subplot(), kernel="linear").lines[0]
    assert_allclose(curve.get_ydata(), means[kernels == "linear"][[1, 2, 0]])
    with pytest.raises(ValueError, match="did not try"):
        cv_surface(search, kernel="poly")


def test_the_examples_run_and_draw_the_guides_pictures(tmp_path):
    command = [sys.executable, "-W", "error", ROOT / "docs" / "draw_examples.py", tmp_path]
    subprocess.run(command, check=True)
    guide = (ROOT / "docs" / "guide.md").read_text(encoding="utf-8")
    pictures = sorted(picture.stem for picture in tmp_path.iterdir())
    assert pictures == sorted(example.stem for example in (ROOT / "examples").glob("*.py"))
    assert all(f"images/{picture}.png" in guide for picture in pictures)


def test_the_surface_of_a_pipelines_search_shows_the_deciding_score(ax):
    search = SVCCV(Cs=2, gammas=2, scoring=["accuracy", "f1"], refit="f1")
    cv_surface(make_pipeline(StandardScaler(), search).fit(X, y), ax)
    assert_allclose(ax.images[0].get_array().T.ravel(), search.cv_results_["mean_test_f1"])
