"""Exported models, run in onnxruntime."""

import io
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import widemargin
from model_files.cases import KERNELS, KINDS, fit_case, make_data
from widemargin import SVC, SVR, OneClassSVM
from widemargin.estimators.scaler import RangeScaler

METHODS = {"prediction": "predict", "probabilities": "predict_proba"}


def run(proto, X):
    onnx.checker.check_model(proto, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(
        proto.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    return session.run(None, {"X": X})


def assert_exports(estimator, X, atol=1e-11):
    proto = widemargin.to_onnx(estimator, dtype=X.dtype)
    methods = [METHODS.get(output.name, output.name) for output in proto.graph.output]
    offered = ["predict", "predict_proba", "decision_function"]
    assert methods == [method for method in offered if hasattr(estimator, method)]
    for method, actual in zip(methods, run(proto, X), strict=True):
        expected = getattr(estimator, method)(X)
        assert actual.shape == expected.shape
        if expected.dtype.kind == "f":
            assert_allclose(actual, expected, rtol=0, atol=atol)
        else:
            assert_array_equal(actual, expected)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("name", "n_classes"), KINDS)
def test_every_kind_and_kernel(name, n_classes, kernel):
    estimator, X = fit_case(name, n_classes, kernel)
    assert_exports(estimator, X[X.any(axis=1)])  # a row of zeros can lie on the boundary


@pytest.mark.parametrize("kernel", KERNELS[:-1])
def test_sparse_vectors_and_columns_that_they_lack(kernel):
    X, y, fresh = make_data(3)
    X[:, [1, 4]] = 0
    assert_exports(SVC(kernel=kernel).fit(scipy.sparse.csr_array(X), y), fresh)


@pytest.mark.parametrize("options", [{"break_ties": True}, {"decision_function_shape": "ovo"}])
def test_ways_of_voting(options):
    estimator, X = fit_case("SVC", 5, "linear", **options)
    assert_exports(estimator, X.astype(np.float32))


@pytest.mark.parametrize("rho", [b"-1 1 -1", b"0 0 0"])
def test_ties_in_a_libsvm_model(rho):
    text = b"svm_type c_svc\nkernel_type rbf\ngamma 1\nnr_class 3\ntotal_sv 0\nrho %b\n" % rho
    estimator = widemargin.load(io.BytesIO(text + b"label 9 1 4\nnr_sv 0 0 0\nSV\n"))
    assert_exports(estimator, np.zeros((1, 1)))


@pytest.mark.parametrize(
    "labels", [["é", "b", "c"], np.array(["z", "y", "x"], object), [True, False, True], [3.0, 1, 2]]
)
def test_labels(labels):
    X, _, fresh = make_data(3)
    assert_exports(SVC().fit(X, np.resize(labels, len(X))), fresh)


def test_a_class_of_weight_zero():
    assert_exports(*fit_case("SVC", 4, class_weight={7: 0}))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_where_float32_would_change_the_answers(n_classes):
    X, y, fresh = make_data(n_classes, n_rows=1500)
    estimator = SVC(C=1e4, gamma=0.02).fit(X + 1e6, y)
    assert estimator.n_support_.min() > 256  # several blocks for each class
    assert_exports(estimator, fresh + 1e6, atol=1e-7)


@pytest.mark.parametrize("name", ["BudgetSVC", "SVCCV", "SVRCV"])
def test_budgets_and_searches(name):
    X, y, fresh = make_data(2)
    options = {"budget": 20} if name == "BudgetSVC" else {"Cs": 2, "gammas": 2, "cv": 2}
    pipeline = make_pipeline(StandardScaler(), getattr(widemargin, name)(**options)).fit(X, y)
    assert_exports(pipeline[1], fresh)
    assert_allclose(run(widemargin.to_onnx(pipeline), fresh)[0].ravel(), pipeline.predict(fresh))


def test_a_range_scaler():
    X, y, fresh = make_data(3)
    X[:, 2] = 4
    assert_exports(make_pipeline(RangeScaler(), SVC()).fit(X, y), fresh)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("estimator", "n_classes"),
    [(SVC(), 2), (SVC(), 3), (SVC(probability=True), 3), (SVR(), 0), (OneClassSVM(), 0)],
)
def test_pipelines(estimator, n_classes, dtype):
    X, y, fresh = make_data(n_classes)
    pipeline = make_pipeline(StandardScaler(), RangeScaler(), estimator)
    pipeline.fit(X, y.astype(str) if n_classes == 3 else y)
    fresh, atol = fresh.astype(dtype), 1e-5 if dtype == np.float32 else 1e-11
    prediction, *others = run(widemargin.to_onnx(pipeline, dtype=dtype), fresh)
    if isinstance(estimator, SVR):
        assert_allclose(prediction[:, 0], pipeline.predict(fresh), atol=atol)
        return
    assert_array_equal(prediction.ravel(), pipeline.predict(fresh))
    expected = getattr(pipeline, "predict_proba", pipeline.decision_function)(fresh)
    assert_allclose(others[0][:, -1] if expected.ndim == 1 else others[0], expected, atol=atol)


def test_skl2onnxs_own_entry_point():
    X, y, fresh = make_data(3)
    pipeline = make_pipeline(StandardScaler(), SVC(probability=True)).fit(X, y)
    widemargin.register_onnx_converters()
    import skl2onnx  # which warns, unless widemargin has loaded it

    fresh = fresh.astype(np.float32)
    labels, probabilities = run(skl2onnx.to_onnx(pipeline, fresh[:1]), fresh)
    assert_array_equal(labels, pipeline.predict(fresh))
    table = [[row[label] for label in pipeline.classes_] for row in probabilities]
    assert_allclose(table, pipeline.predict_proba(fresh), atol=1e-5)


def test_refusals(monkeypatch):
    X, y, _ = make_data(2)
    with pytest.raises(NotFittedError):
        widemargin.to_onnx(SVC())
    with pytest.raises(ValueError, match="callable"):
        widemargin.to_onnx(SVC(kernel=lambda A, B: A @ B.T).fit(X, y))
    with pytest.raises(ValueError, match="dtype"):
        widemargin.to_onnx(SVC().fit(X, y), dtype=int)
    wide = scipy.sparse.csr_array(([1.0, 1.0], [0, 2 * 10**9], [0, 1, 2]))
    with pytest.raises(ValueError, match="2 GiB"):
        widemargin.to_onnx(SVC().fit(wide, [0, 1]))
    monkeypatch.setitem(sys.modules, "widemargin.io.onnx.standalone", None)
    with pytest.raises(ImportError, match=r"widemargin\[onnx\]"):
        widemargin.to_onnx(SVC().fit(X, y))
