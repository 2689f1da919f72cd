"""Damaged files are refused with a cause, or still give a model that works."""

import io
import json
import pickle
import tracemalloc
import zipfile

import numpy as np
import pytest

import widemargin
from model_files.cases import assert_same_answers, fit_case, saved
from widemargin.io import FormatError


def load(content):
    return widemargin.load(io.BytesIO(content))


def repack(members, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def mutants(content, count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        # Most of the structure is near the two ends.
        place = int(rng.beta(0.3, 0.3) * (len(content) - 1))
        new = rng.bytes(1) if rng.random() < 0.5 else rng.choice([b"", b"9", b"-", b"\n", b"e99"])
        yield content[:place] + new + content[place + rng.integers(2) :]


def use_if_it_loads(content):
    try:
        estimator = load(content)
    except FormatError:
        return False
    if estimator.n_features_in_ < 1000:
        assert len(estimator.predict(np.ones((2, estimator.n_features_in_)))) == 2
    return True


@pytest.fixture(scope="module")
def case():
    return fit_case("SVC", 3, sparse=True)


@pytest.fixture
def members(case):
    with zipfile.ZipFile(io.BytesIO(saved(case[0]))) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize("format", ["widemargin", "libsvm"])
def test_every_truncation_is_refused(case, format):
    content = saved(case[0], format)
    for size in [*range(20, len(content), 13), *range(len(content) - 30, len(content))]:
        with pytest.raises(FormatError, match="truncated"):
            load(content[:size])


def test_a_changed_byte_never_changes_our_models_answers(case):
    estimator, X = case
    refused = 0
    for content in mutants(saved(estimator), 1000):
        try:
            loaded = load(content)
        except FormatError:
            refused += 1
        else:
            assert_same_answers(loaded, estimator, X[:5])
    assert refused > 500


@pytest.mark.parametrize("kernel", ["poly", "precomputed"])
def test_fuzzed_libsvm_models(kernel):
    content = saved(fit_case("SVC", 3, kernel)[0], "libsvm")
    assert {use_if_it_loads(mutant) for mutant in mutants(content, 500)} == {False, True}


def test_fuzzed_arrays_with_valid_checksums(members):
    outcomes = {
        use_if_it_loads(repack({**members, name: mutant}))
        for name in members
        for mutant in mutants(members[name], 40)
    }
    assert outcomes == {False, True}


def test_every_entry_replaced_by_a_wrong_value(members):
    tree = json.loads(members["model.json"])
    outcomes, branches = set(), [tree]
    for branch in branches:
        for key, original in branch.items():
            if isinstance(original, dict):
                branches.append(original)
            for branch[key] in (None, -1, 10**400, 0.5, "text", [], {}, {"$tuple": [2**40, 2**40]}):
                outcomes.add(use_if_it_loads(repack({**members, "model.json": json.dumps(tree)})))
            branch[key] = original
    assert outcomes == {False, True}


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("model.intercept.npy", lambda a: a[1:], "intercept is float64 of shape"),
        ("model.dual_coef.npy", lambda a: a * np.nan, "NaN"),
        ("model.n_support.npy", lambda a: a + 1, "support is int32 of shape"),
        ("model.support.npy", lambda a: a + 1000, "outside the training set"),
        ("model.classes.npy", lambda a: a[::-1], "sorted"),
        ("model.classes.npy", lambda a: a.astype(object), "not a plain array"),
        ("model.support_vectors.indices.npy", lambda a: a + 1, "beyond the model's width"),
        ("model.support_vectors.indices.npy", lambda a: a * 0, "do not increase"),
        ("model.support_vectors.indptr.npy", lambda a: a[::-1], "indptr"),
    ],
)
def test_inconsistent_arrays(members, name, change, cause):
    members[name] = npy(change(np.load(io.BytesIO(members[name]))))
    with pytest.raises(FormatError, match=cause):
        load(repack(members))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b'"version": 1', b'"version": 2', "version 2.*upgrade"),
        (b'"class": "SVC"', b'"class": "load"', "not one of widemargin's estimators"),
        (b'"class": "SVC"', b'"class": "SVR"', "SVR"),
        (b'"intercept"', b'"other"', "lacks 'intercept'"),
    ],
)
def test_a_wrong_index(members, old, new, cause):
    members["model.json"] = members["model.json"].replace(old, new)
    with pytest.raises(FormatError, match=cause):
        load(repack(members))


def test_a_header_cannot_ask_for_memory(members):
    name = "model.intercept.npy"
    members[name] = members[name].replace(b"(3,), }" + b" " * 9, b"(3000000000,), }")
    tracemalloc.start()
    try:
        with pytest.raises(FormatError, match="header claims"):
            load(repack(members))
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"1 1:0.5\n", "not a model file"),
        (b"solver_type L2R_LR\n", "LIBLINEAR"),
        (pickle.dumps([1]), "pickle"),
        (repack({"other": b""}), "no model.json"),
        (repack({"model.json": b"[" * 100_000}), "malformed"),
        (repack({"model.json": bytes(10**6)}, zipfile.ZIP_DEFLATED), "compressed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_kinds_of_file(content, cause):
    with pytest.raises(FormatError, match=cause):
        load(content)
