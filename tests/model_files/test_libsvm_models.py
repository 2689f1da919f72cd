"""LIBSVM's model format, against its programs and its Python binding."""

import ctypes
import gzip
import io
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from libsvm import svm, svmutil
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file

import widemargin
from model_files.cases import KINDS, fit_case, make_data, saved
from widemargin.io import FormatError, save_data
from widemargin.io.models import read_model, write_model

KERNELS = ["linear", "poly", "rbf", "sigmoid", "precomputed"]  # in the order of LIBSVM's -t
SVM_TYPES = {"SVC": 0, "NuSVC": 1, "OneClassSVM": 2, "SVR": 3, "NuSVR": 4}

# f(x) = 2·x₁ − 0.5·x₂ − 1, which votes for class 5 when it is positive.
BY_HAND = (
    b"svm_type c_svc\nkernel_type linear\nnr_class 2\ntotal_sv 2\nrho 1\nlabel 5 2\nnr_sv 1 1\n"
    b"SV\n2 1:1 \n-0.5 2:1 \n"
)

needs_tools = pytest.mark.skipif(not shutil.which("svm-train"), reason="needs libsvm-tools")


def libsvm_rows(X, kernel):
    if kernel == "precomputed":
        X = np.column_stack([np.arange(1, len(X) + 1), X])
    return [dict(enumerate(row)) for row in X.tolist()]


def their_answers(function, model, X, kernel, n_values):
    """Not through svmutil.svm_predict, which overruns its buffer for a multi-class ν-SVC."""
    buffer, answers = (ctypes.c_double * n_values)(), []
    for row in libsvm_rows(X, kernel):
        nodes, _ = svm.gen_svm_nodearray(row, isKernel=kernel == "precomputed")
        answers.append([function(model, nodes, buffer), *buffer])
    return np.array(answers)[:, 0], np.array(answers)[:, 1:]


def assert_agrees(estimator, theirs, X):
    """Predictions, decision values and probabilities are those of LIBSVM's model."""
    k, kernel = theirs.get_nr_class(), estimator.kernel
    n_pairs = k * (k - 1) // 2
    labels, values = their_answers(svm.libsvm.svm_predict_values, theirs, X, kernel, n_pairs)
    assert_allclose(estimator.predict(X), labels, atol=1e-10)
    if hasattr(estimator, "score_samples"):
        assert_allclose(estimator.decision_function(X), np.ravel(values), atol=1e-10)
    if not hasattr(estimator, "classes_"):
        return
    places = np.argsort(theirs.get_labels())
    first, second = np.triu_indices(k, 1)
    table = np.zeros((len(X), k, k))
    table[:, first, second], table[:, second, first] = values, np.negative(values)
    expected = table[:, places[first], places[second]]
    ours = estimator.set_params(decision_function_shape="ovo").decision_function(X)
    assert_allclose(ours, -expected[:, 0] if k == 2 else expected, atol=1e-10)
    _, probabilities = their_answers(svm.libsvm.svm_predict_probability, theirs, X, kernel, k)
    # LIBSVM stops coupling more than two classes at a tolerance of 0.005.
    tolerance = 1e-6 if k == 2 else 5e-3
    assert_allclose(estimator.predict_proba(X), probabilities[:, places], atol=tolerance)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("name", "n_classes"), KINDS)
def test_libsvm_reads_our_models(tmp_path, name, n_classes, kernel):
    estimator, X = fit_case(name, n_classes, kernel, sparse=n_classes == 3)
    path = str(tmp_path / "model")
    widemargin.save(estimator, path, format="libsvm")
    assert_agrees(estimator, svmutil.svm_load_model(path), X)
    assert_agrees(widemargin.load(path), svmutil.svm_load_model(path), X)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("name", "n_classes"), KINDS)
def test_we_read_libsvms_models_and_write_them_back(tmp_path, name, n_classes, kernel):
    X, y, fresh = make_data(n_classes)
    if kernel == "precomputed":
        X, fresh = X @ X.T, fresh @ X.T
    problem = svmutil.svm_problem(y, libsvm_rows(X, kernel), isKernel=kernel == "precomputed")
    options = f"-q -b 1 -g 0.1 -r 0.3 -s {SVM_TYPES[name]} -t {KERNELS.index(kernel)}"
    path, ours, copy = (tmp_path / file for file in ("model", "ours", "copy"))
    svmutil.svm_save_model(str(path), svmutil.svm_train(problem, options))
    estimator = widemargin.load(path, n_features=X.shape[1])
    assert type(estimator).__name__ == name
    assert_agrees(estimator, svmutil.svm_load_model(str(path)), fresh)

    # Label order, sigmoids, σ and density marks all survive a trip through our own format.
    widemargin.save(estimator, ours)
    widemargin.save(widemargin.load(ours), copy, format="libsvm")
    assert copy.read_text().partition("SV\n")[0] == path.read_text().partition("SV\n")[0]
    assert_agrees(estimator, svmutil.svm_load_model(str(copy)), fresh)


def svm_predict(folder):
    subprocess.run(["svm-predict", "-q", "data", "model", "out"], cwd=folder, check=True)
    return np.loadtxt(folder / "out")


@needs_tools
@pytest.mark.parametrize(
    ("write", "options"),
    [
        (save_data, {}),
        (lambda path, X, y: dump_svmlight_file(X, y, path), {}),
        (lambda path, X, y: save_data(path, X, y, first_index=1), {"first_index": 1}),
        (lambda path, X, y: dump_svmlight_file(X, y, path, zero_based=False), {"first_index": 1}),
    ],
)
def test_columns_line_up_with_data_files(tmp_path, write, options):
    estimator, X = fit_case("SVC", 4)
    widemargin.save(estimator, tmp_path / "model", format="libsvm", **options)
    write(str(tmp_path / "data"), X, np.zeros(len(X)))
    assert_array_equal(svm_predict(tmp_path), estimator.predict(X))
    assert_array_equal(
        widemargin.load(tmp_path / "model", **options).predict(X), estimator.predict(X)
    )


@needs_tools
@pytest.mark.parametrize("options", [[], ["-b", "1"]])
def test_a_model_with_one_class(tmp_path, options):
    X, y, _ = make_data(1)
    save_data(tmp_path / "data", X, y)
    subprocess.run(["svm-train", "-q", *options, "data", "model"], cwd=tmp_path, check=True)
    original = (tmp_path / "model").read_bytes()
    estimator = widemargin.load(tmp_path / "model", n_features=5)
    assert_array_equal(estimator.predict(X), y)
    widemargin.save(estimator, tmp_path / "model", format="libsvm")
    assert (tmp_path / "model").read_bytes() == original


def test_a_tied_vote_goes_to_the_files_first_label():
    # With no support vectors: 9 beats 1, 1 beats 4 and 4 beats 9.
    text = b"svm_type c_svc\nkernel_type rbf\ngamma 1\nnr_class 3\ntotal_sv 0\nrho -1 1 -1\n"
    estimator = widemargin.load(io.BytesIO(text + b"label 9 1 4\nnr_sv 0 0 0\nSV\n"))
    assert estimator.classes_.tolist() == [1, 4, 9]
    assert estimator.predict([[0.0]]).tolist() == [9]


@pytest.mark.parametrize(
    "text", [BY_HAND, b"\xef\xbb\xbf" + BY_HAND.replace(b"\n", b"\r\n"), b"\n" + BY_HAND + b"\n"]
)
def test_a_model_written_by_hand(text):
    estimator = widemargin.load(io.BytesIO(text), first_index=1)
    assert estimator.decision_function([[1, 1], [0, 2]]).tolist() == [0.5, -2]
    assert estimator.predict([[1, 1], [0, 2]]).tolist() == [5, 2]


def test_width_is_never_guessed():
    with pytest.raises(ValueError, match="2 features"):
        widemargin.load(io.BytesIO(BY_HAND)).predict([[1, 1]])
    assert widemargin.load(io.BytesIO(BY_HAND), n_features=4).predict([[9, 1, 1, 9]]) == 5
    with pytest.raises(ValueError, match="needs 3 columns"):
        widemargin.load(io.BytesIO(BY_HAND), n_features=2)


def test_an_unused_last_column_is_kept(tmp_path):
    X, y, fresh = make_data(2)
    X[:, -2:] = 0
    estimator = widemargin.SVC().fit(X, y)
    widemargin.save(estimator, tmp_path / "model", format="libsvm")
    values = widemargin.load(tmp_path / "model").decision_function(fresh)
    assert_allclose(values, estimator.decision_function(fresh), atol=1e-12)


def test_an_index_of_two_billion_stays_sparse():
    text, copy = BY_HAND.replace(b" 2:1", b" 2000000000:1"), io.BytesIO()
    assert widemargin.load(io.BytesIO(text)).n_features_in_ == 2_000_000_001
    write_model(copy, read_model(io.BytesIO(text)), "libsvm")
    assert copy.getvalue() == text


@pytest.mark.parametrize(
    ("parameters", "change", "cause"),
    [
        ({"kernel": "laplacian"}, lambda X, y: (X, y), "laplacian"),
        ({"kernel": lambda A, B: A @ B.T}, lambda X, y: (X, y), "callable"),
        ({"break_ties": True}, lambda X, y: (X, y), "break_ties"),
        ({}, lambda X, y: (X, y.astype(str)), "label '-3'"),
        ({}, lambda X, y: (X, y * 2**40), "32-bit"),
        ({}, lambda X, y: (pd.DataFrame(X, columns=list("abcde")), y), "feature names"),
    ],
)
def test_what_the_format_cannot_hold_is_refused(tmp_path, parameters, change, cause):
    estimator = widemargin.SVC(**parameters).fit(*change(*make_data(3)[:2]))
    (tmp_path / "model").write_text("old")
    with pytest.raises(ValueError, match=cause):
        widemargin.save(estimator, tmp_path / "model", format="libsvm")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        (b"c_svc", b"d_svc", 1, "not one of"),
        (b"linear", b"rbf", None, "gamma is missing"),
        (b"linear", b"precomputed", None, "0:serial"),
        (b"nr_class 2", b"nr_class 2000000000", 3, "at most 4096"),
        (b"total_sv 2", b"total_sv 2000000000", 4, "truncated"),
        (b"total_sv 2", b"total_sv 1", 4, "inconsistent"),
        (b"rho 1", b"rho 1 2", 5, "has 2 values, but needs 1"),
        (b"rho 1", b"rho nan", 5, "not finite"),
        (b"rho 1", b"rho 1,5", 5, "not a number"),
        (b"rho 1", b"rho 1\nrho 1", 6, "repeated"),
        (b"rho 1", b"bias 1", 5, "not a keyword"),
        (b"rho 1", b"rho 1\nprobA 1", None, "probB is missing"),
        (b"label 5 2", b"label 5 5", 6, "twice"),
        (b"label 5 2", b"label 5 2.5", 6, "whole"),
        (b"nr_sv 1 1", b"nr_sv 1 2", 7, "adds up to 3"),
        (b"nr_sv 1 1", b"nr_sv 3 -1", 7, "at least 0"),
        (b" 2:1", b" 2:1 2:1", 10, "repeated"),
    ],
)
def test_faults_are_named_with_their_line(old, new, line, cause):
    with pytest.raises(FormatError, match=cause) as caught:
        widemargin.load(io.BytesIO(BY_HAND.replace(old, new)))
    assert caught.value.line == line


@pytest.mark.parametrize(("ending", "tail"), [(b"\r\n", b""), (b"\r", b""), (b"\n", b"\n \t")])
def test_line_endings_and_trailing_blanks_change_nothing(ending, tail):
    clean, edited = (
        widemargin.load(io.BytesIO(text))
        for text in (BY_HAND, BY_HAND.replace(b"\n", ending) + tail)
    )
    assert saved(edited, "libsvm") == saved(clean, "libsvm")


def test_a_missing_last_newline_is_refused_with_the_remedy():
    with pytest.raises(FormatError, match="may be truncated; if it is whole, add a newline"):
        widemargin.load(io.BytesIO(BY_HAND[:-1]))


@pytest.mark.parametrize(
    "content", [gzip.compress(BY_HAND), BY_HAND.decode().encode("utf-16")], ids=["gzip", "utf-16"]
)
def test_a_model_that_is_not_plain_text_is_named_as_such(content):
    with pytest.raises(FormatError, match="not plain text"):
        widemargin.load(io.BytesIO(content))
