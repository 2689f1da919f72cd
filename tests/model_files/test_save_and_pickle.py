"""widemargin's own model files, and pickles."""

import copy
import io
import json
import os
import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import widemargin
from model_files.cases import KERNELS, KINDS, assert_same_answers, fit_case, make_data, reloaded
from widemargin import SVC
from widemargin.core.scaling import Scaling
from widemargin.core.stored import StoredModel
from widemargin.io.models import write_model

VERSION_1 = Path(__file__).parent / "version1"


def unpickled(estimator):
    return pickle.loads(pickle.dumps(estimator))


def dense_attributes(estimator):
    return {
        name: value.toarray() if scipy.sparse.issparse(value) else value
        for name, value in vars(estimator).items()
        if name != "_model"
    }


def shared_letters(A, B):
    return np.array([[len(set(a) & set(b)) for b in B] for a in A], float)


class Labelled(SVC):
    def __init__(self, title="untitled", C=1.0):
        super().__init__(C=C)
        self.title = title


either_way = pytest.mark.parametrize("restore", [reloaded, unpickled])


@either_way
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("name", "n_classes"), KINDS)
def test_everything_comes_back(restore, name, n_classes, kernel, sparse):
    estimator, X = fit_case(name, n_classes, kernel, sparse=sparse)
    restored = restore(estimator)
    assert type(restored) is type(estimator)
    assert_equal(dense_attributes(restored), dense_attributes(estimator))
    assert_same_answers(restored, estimator, X)


@either_way
@pytest.mark.parametrize(
    "labels",
    [
        np.array(["é", 'a"b', "$array"]),
        np.array(["é", "", "a\0"], object),
        np.array([True, False, True]),
        np.array([2**62 + 1, 2**62, -1]),
        np.array([3, 1, 2], np.uint8),
        np.array([3, 1, 2], np.float32),
    ],
)
def test_labels_feature_names_and_parameters(restore, labels):
    X = pd.DataFrame(make_data(3)[0].astype(np.float32), columns=["a", "β", "$c", "d e", "../f"])
    weights = {labels[0]: np.float32(2)}
    estimator = SVC(C=np.inf, gamma=2, class_weight=weights).fit(X, np.resize(labels, len(X)))
    restored = restore(estimator)
    assert restored.get_params() == estimator.get_params()
    assert restored.support_vectors_.dtype == np.float32
    assert_array_equal(restored.feature_names_in_, X.columns.to_numpy(object), strict=True)
    assert_same_answers(restored, estimator, X)


@either_way
def test_a_random_state_goes_on_where_it_was(restore):
    estimator, _ = fit_case("SVC", 2, random_state=np.random.RandomState(3))
    assert restore(estimator).random_state.rand() == estimator.random_state.rand()


@either_way
def test_changes_after_the_fit_are_kept_apart_from_the_model(restore):
    estimator, X = fit_case("SVC", 3)
    estimator.set_params(kernel="linear", gamma=9)
    estimator.notes = {"folds": (1, 2), 3: np.eye(2)}
    estimator.classes_ = np.array(["a", "b", "c"])
    restored = restore(estimator)
    assert_equal(dense_attributes(restored), dense_attributes(estimator))
    assert_same_answers(restored, estimator, X)


@either_way
def test_a_model_without_support_vectors(restore):
    estimator, X = fit_case("SVR", 0, sparse=True, epsilon=100)
    assert len(estimator.support_) == 0
    assert_same_answers(restore(estimator), estimator, X)


@either_way
def test_the_budget_form(restore):
    estimator, X = fit_case("BudgetSVC", 2, budget=20)
    restored = restore(estimator)
    assert type(restored) is widemargin.BudgetSVC
    assert_equal(dense_attributes(restored), dense_attributes(estimator))
    assert_same_answers(restored, estimator, X)


@either_way
@pytest.mark.parametrize(
    ("name", "n_classes", "cv"),
    [("SVCCV", 3, StratifiedKFold(3, shuffle=True, random_state=1)), ("SVRCV", 0, 2)],
)
def test_searches(restore, name, n_classes, cv):
    X, y, _ = make_data(n_classes)
    X = pd.DataFrame(X, columns=list("abcde"))
    grid = {"Cs": np.array([1, 10]), "gammas": 2, "kernels": ["linear", "rbf"]}
    search = getattr(widemargin, name)(cv=cv, **grid).fit(X, y)
    restored = restore(search)
    assert repr(restored) == repr(search)
    assert vars(restored).keys() == vars(search).keys()
    assert (restored.best_params_, restored.best_score_) == (
        search.best_params_,
        search.best_score_,
    )
    pd.testing.assert_frame_equal(*(pd.DataFrame(each.cv_results_) for each in (restored, search)))
    assert_same_answers(restored, search, X)
    with pytest.raises(ValueError, match="refit=False"):
        reloaded(search.set_params(refit=False).fit(X, y))


def test_a_refit_forgets_the_loaded_sigma():
    text = b"svm_type nu_svr\nkernel_type linear\nnr_class 2\ntotal_sv 0\nrho 1\nprobA 0.5\nSV\n"
    estimator, before, after = widemargin.load(io.BytesIO(text)), io.BytesIO(), io.BytesIO()
    widemargin.save(unpickled(estimator), before, format="libsvm")
    widemargin.save(estimator.fit(*make_data(0)[:2]), after, format="libsvm")
    assert before.getvalue() == text
    assert b"probA" not in after.getvalue()


@pytest.mark.parametrize("container", [np.asarray, scipy.sparse.csr_array])
def test_a_model_with_a_scaling_takes_raw_data(tmp_path, container):
    X, y, fresh = make_data(3)
    X, fresh = 100 * X, 100 * fresh
    reference = make_pipeline(MinMaxScaler((-1, 1)), SVC()).fit(X, y)
    write_model(tmp_path / "model", StoredModel(reference[1].to_model(), scaling=Scaling.fit(X)))
    loaded = widemargin.load(tmp_path / "model")
    values = loaded.decision_function(container(fresh))
    assert_allclose(values, reference.decision_function(fresh), atol=1e-12)
    assert_same_answers(reloaded(loaded), loaded, fresh)
    assert_same_answers(unpickled(loaded), loaded, fresh)
    assert_allclose(loaded.fit(X / 7, y)[0].transform(X / 7), reference[0].transform(X), atol=1e-14)
    with pytest.raises(ValueError, match="cannot hold a scaling"):
        widemargin.save(loaded, tmp_path / "model", format="libsvm")


def test_what_only_a_pickle_holds(tmp_path):
    words = ["tea", "eat", "ate", "fog", "golf", "frog"]
    with_function = SVC(kernel=shared_letters).fit(words, [0, 0, 0, 1, 1, 1])
    X, y, _ = make_data(2)
    subclass, with_object = Labelled("mine", C=3).fit(X, y), SVC().fit(X, y)
    with_object.source = Path("train")
    for estimator, rows, cause in [
        (with_function, words, "callable"),
        (subclass, X, "subclass"),
        (with_object, X, "source"),
    ]:
        restored = unpickled(estimator)
        assert type(restored) is type(estimator)
        assert_equal(dense_attributes(restored), dense_attributes(estimator))
        assert_same_answers(restored, estimator, rows)
        with pytest.raises((ValueError, TypeError), match=f"{cause}.*pickle"):
            widemargin.save(estimator, tmp_path / "model")
    assert not os.listdir(tmp_path)


def test_wrong_arguments(tmp_path):
    estimator, _ = fit_case("SVR", 0)
    with pytest.raises(NotFittedError):
        widemargin.save(SVC(), tmp_path / "model")
    with pytest.raises(ValueError, match="format must be"):
        widemargin.save(estimator, tmp_path / "model", format="json")
    widemargin.save(estimator, tmp_path / "model")
    with pytest.raises(ValueError, match="5 features, not 6"):
        widemargin.load(tmp_path / "model", n_features=6)


@pytest.mark.parametrize("format", ["widemargin", "libsvm"])
@pytest.mark.parametrize("name", ["model.gz", "model.xz"])
def test_compressed_files(tmp_path, name, format):
    estimator, X = fit_case("SVC", 3)
    widemargin.save(estimator, tmp_path / name, format)
    assert_array_equal(widemargin.load(tmp_path / name).predict(X), estimator.predict(X))


@pytest.mark.skipif(sys.platform == "win32", reason="needs /dev/stdout")
def test_through_pipes_without_scikit_learn():
    script = (
        "import sys; from widemargin.io.models import read_model, write_model\n"
        "write_model('/dev/stdout', read_model('-'))\n"
        "assert not {'sklearn', 'scipy'} & set(sys.modules)"
    )
    file = io.BytesIO()
    widemargin.save(fit_case("SVC", 3)[0], file)
    assert (
        subprocess.check_output([sys.executable, "-c", script], input=file.getvalue())
        == file.getvalue()
    )


def test_numpy_alone_opens_the_file(tmp_path):
    estimator, X = fit_case("SVR", 0)
    widemargin.save(estimator, tmp_path / "model")
    with np.load(tmp_path / "model", allow_pickle=False) as file:
        gamma = json.loads(file["model.json"])["model"]["kernel"]["gamma"]
        K = np.exp(-gamma * np.square(X[:, np.newaxis] - file["model.support_vectors"]).sum(2))
        values = K @ file["model.dual_coef"][0] + file["model.intercept"]
    assert_allclose(values, estimator.predict(X), atol=1e-12)


def test_copies_and_memory_maps(tmp_path):
    estimator, X = fit_case("SVC", 3, sparse=True)
    joblib.dump(estimator, tmp_path / "model")
    mapped = joblib.load(tmp_path / "model", mmap_mode="r")
    for restored in (copy.copy(estimator), copy.deepcopy(estimator), mapped):
        assert_same_answers(restored, estimator, X)
    assert vars(unpickled(SVC(C=2))) == vars(SVC(C=2))


def test_a_pickle_names_only_the_estimators_class():
    content = pickle.dumps(fit_case("SVC", 3, sparse=True)[0])
    texts = [text for _, text, _ in pickletools.genops(content) if isinstance(text, str)]
    assert [text for text in texts if text.startswith(("widemargin", "scipy"))] == [SVC.__module__]


def test_pickles_from_other_releases():
    state = fit_case("SVC", 2)[0].__getstate__()
    del state["max_time"]
    older = SVC.__new__(SVC)
    older.__setstate__(state)
    assert older.get_params()["max_time"] is None
    state["_widemargin"]["version"] += 1
    with pytest.raises(ValueError, match="upgrade widemargin"):
        older.__setstate__(state)


@pytest.mark.parametrize(
    "file",
    [
        "classifier.model",
        "classifier.pickle",
        "regressor.model",
        "regressor.pickle",
        "scaled.model",
    ],
)
def test_files_of_version_1(file):
    """These files are never written again: every later release must give their answers."""
    path, (name, suffix) = VERSION_1 / file, file.split(".")
    estimator = widemargin.load(path) if suffix == "model" else pickle.loads(path.read_bytes())
    expected = json.loads((VERSION_1 / "answers.json").read_text())
    X = pd.DataFrame(expected["X"], columns=getattr(estimator, "feature_names_in_", None))
    for method, answers in expected[name].items():
        actual = getattr(estimator, method)(X).ravel()
        if actual.dtype.kind == "f":
            assert_allclose(actual, answers, rtol=1e-9)
        else:
            assert actual.tolist() == answers
