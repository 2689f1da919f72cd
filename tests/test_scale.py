"""Min-max scaling, range files and `widemargin scale`."""

import io
import random
import shutil
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import MinMaxScaler

from widemargin.core.scaling import Scaling, TargetScaling
from widemargin.core.sparse import Csr
from widemargin.io import FormatError, save_data
from widemargin.io.ranges import load_ranges, save_ranges

OURS = [sys.executable, "-m", "widemargin", "scale"]
TRAIN = b"10 1:1 2:7 3:4\n20 1:2 2:7\n50 1:5 2:7 3:-4\n"
RANGES = b"y\n0 1\n10 50\nx\n-1 1\n1 1 5\n3 -4 4\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train").write_bytes(TRAIN)
    return tmp_path


def scale(arguments, program=OURS, **options):
    return subprocess.run(program + arguments.split(), capture_output=True, check=False, **options)


def mixed_columns(rng, n_rows):
    """Dense, sparse, non-negative, whole-numbered, constant and empty columns."""
    X = rng.normal(size=(n_rows, 30)) * 10.0 ** rng.integers(-8, 8, 30)
    X[:, ::2] = abs(X[:, ::2])
    X[:, ::5] = rng.integers(-2, 3, (n_rows, 6))
    X[:, 8:] *= rng.random((n_rows, 22)) < 0.3
    X[:, 3], X[:, 13] = 7, 0
    return X


@pytest.mark.parametrize("limits", [(-1, 1), (0, 1), (2, 5)])
def test_dense_and_sparse_scaling_agree_with_scikit_learn(limits):
    rng = np.random.default_rng(0)
    train, test = np.split(mixed_columns(rng, 80), 2)
    expected = MinMaxScaler(limits).fit(train).transform(test) * (np.ptp(train, axis=0) > 0)
    dense = Scaling.fit(train, *limits).apply(test)
    sparse = Scaling.fit(Csr.from_dense(train), *limits).apply(Csr.from_dense(test))
    assert_allclose(dense, expected, atol=1e-12)
    for part in ("data", "indices", "indptr", "shape"):
        assert_array_equal(getattr(sparse, part), getattr(Csr.from_dense(dense), part))


@pytest.mark.parametrize(("row", "expected"), [([1.0], [0, -1]), ([1.0, 6, 9], [0, 2, 0])])
def test_missing_columns_are_zeros_and_unseen_ones_become_zero(row, expected):
    scaling = Scaling.fit(np.array([[0.0, 0], [2, 4]]))
    assert_array_equal(scaling.apply(np.array([row])), [expected])
    assert_array_equal(scaling.apply(Csr.from_dense(np.array([row]))).toarray(), [expected])


@pytest.mark.parametrize("column", [[np.nan, 1], [np.inf, 1], [-1e308, 1e308]])
@pytest.mark.parametrize("convert", [np.asarray, Csr.from_dense])
def test_values_that_cannot_be_scaled_are_refused(column, convert):
    X = convert(np.array([column]).T)
    with pytest.raises(ValueError, match="cannot scale"):
        Scaling.fit(X).apply(X)


def test_constant_target_scales_only_itself():
    target = TargetScaling.fit(np.array([3.0]), 0, 1)
    assert target.apply(np.array([3.0])) == 0
    with pytest.raises(ValueError, match="the one value 3"):
        target.apply(np.array([4.0]))


def rewritten(text):
    stream = io.BytesIO()
    save_ranges(stream, *load_ranges(io.BytesIO(text)))
    return stream.getvalue()


def test_range_file_as_an_editor_leaves_it():
    edited = b"\xef\xbb\xbfy\r\n0 1\r\n10\t50\r\n\r\nx # features\r\n-1 +1\r\n3 -4 4\r\n2 7 7\r\n"
    assert rewritten(edited + b" 1 1.0 5e0") == RANGES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "ends too early"),
        (b"y\n0 1\n10 50\n", "ends too early"),
        (TRAIN, "line 1: expected a range file's heading"),
        (b"x\n1 1\n", "line 2: .* equal"),
        (b"x\n0 1\n1 2", "line 3: expected 'index minimum maximum'"),
        (b"x\n0 1\n1 0,5 2", "line 3: .* as in 1234.5"),
        (b"x\n0 1\n1 3 2", "line 3: 3 to 2"),
        (b"x\n0 1\n1 0 nan", "line 3: 0 to nan"),
        (b"x\n0 1\n-1 0 1", "line 3: the index '-1'"),
        (b"x\n0 1\n1 0 1\n1 0 2", "line 4: index 1 is repeated"),
    ],
)
def test_malformed_range_file(text, message):
    with pytest.raises(FormatError, match=message):
        load_ranges(io.BytesIO(text))


def test_mutated_range_files_are_refused_or_survive_a_round_trip():
    rng = random.Random(0)
    accepted = 0
    for _ in range(3000):
        text = bytearray(RANGES)
        at = rng.randrange(len(text))
        pieces = rng.choices([*b"019 \n-.exy#\0\xff"], k=rng.randint(0, 2))
        text[at : at + rng.randint(0, 3)] = bytes(pieces) * rng.choice([1, 1, 30])
        try:
            once = rewritten(text)
        except FormatError:
            continue
        assert rewritten(once) == once
        accepted += 1
    assert 100 < accepted < 2900


def test_save_then_restore(folder):
    result = scale("-y 0 1 -s ranges train")
    assert (result.stdout, result.stderr) == (b"0 1:-1 3:1 \n0.25 1:-0.5 \n1 1:1 3:-1 \n", b"")
    assert (folder / "ranges").read_bytes() == RANGES
    result = scale("--restore ranges --output scaled -", input=b"90 1:9 4:1\n10 3:2\n")
    assert (folder / "scaled").read_bytes() == b"2 1:3 \n0 1:-1.5 3:0.5 \n"
    assert b"no range in ranges became 0: 4" in result.stderr


def test_first_and_last_possible_index_are_features_like_any_other():
    result = scale("-l -1e0 -", input=b"1 0:3\n2 2147483647:5\n")
    assert result.stdout == b"1 0:1 2147483647:-1 \n2 0:-1 2147483647:1 \n"
    assert b"non-zeros from 2 to 4" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("-l 1 train", "lower below upper"),
        ("-y 0 nan train", "must be finite"),
        ("-s a -r b train", "not allowed with"),
        ("-s ./train train", "would overwrite train"),
        ("-r train train", "train, line 1"),
        ("absent", "absent"),
        ("-s ranges -", "standard input: there are no rows"),
    ],
)
def test_errors_are_one_line_and_lose_nothing(arguments, cause, folder):
    result = scale(arguments, input="", text=True)
    assert result.returncode != 0
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert cause in result.stderr
    assert [path.read_bytes() for path in folder.iterdir()] == [TRAIN]


@pytest.mark.skipif(not shutil.which("svm-scale"), reason="LIBSVM's svm-scale is not installed")
@pytest.mark.parametrize("flags", ["", "-l 0", "-l -0.375 -u 2.75 -y -1 1"])
def test_output_and_range_file_have_the_same_bytes_as_svm_scale(flags, folder):
    # These limits are exact in float32, to which Debian's build rounds them.
    rng = np.random.default_rng(1)
    X, y = mixed_columns(rng, 3000), rng.normal(size=3000)
    save_data("train", X[:2500, :-2], y[:2500], first_index=1)
    save_data("wider", X[2500:], y[2500:], first_index=1)
    save_data("narrower", X[2500:, :20], y[2500:], first_index=1)
    expected = scale(f"{flags} -s theirs train", ["svm-scale"]).stdout
    assert expected.count(b"\n") == 2500
    assert scale(f"{flags} -s ours train").stdout == expected
    assert (folder / "ours").read_bytes() == (folder / "theirs").read_bytes()
    for arguments in ("-r ours wider", "-l -5 -y 3 4 -r theirs narrower"):
        assert scale(arguments).stdout == scale(arguments, ["svm-scale"]).stdout
