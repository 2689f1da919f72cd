"""The data file reader and writer, on examples."""

import bz2
import gzip
import io
import locale
import lzma
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from widemargin.core.sparse import Csr
from widemargin.io import FormatError, load_data, rows, save_data

CLEAN = b"1 1:0.5 3:-2\n-1\n2.5 2:1000\n"
DENSE = np.array([[0, 0.5, 0, -2], [0, 0, 0, 0], [0, 0, 1000, 0]])
LABELS = [1, -1, 2.5]
CODECS = {".gz": gzip, ".bz2": bz2, ".xz": lzma}


def load(text, **options):
    return load_data(io.BytesIO(text), **options)


def saved(X, y, **options):
    stream = io.BytesIO()
    save_data(stream, X, y, **options)
    return stream.getvalue()


def assert_is_clean(X, y):
    assert_array_equal(X.toarray(), DENSE)
    assert_array_equal(X.indices, [1, 3, 2])
    assert_array_equal(y, LABELS)


FORMS = {
    "clean": CLEAN,
    "CRLF": CLEAN.replace(b"\n", b"\r\n"),
    "CR": CLEAN.replace(b"\n", b"\r"),
    "no last newline": CLEAN[:-1],
    "byte-order mark": b"\xef\xbb\xbf" + CLEAN,
    "blank lines": b"\n" + CLEAN.replace(b"\n", b"\n \t\n\n"),
    "tabs": CLEAN.replace(b" ", b"\t"),
    "padding": b"  1   1: 0.5 3:-2 \n\t-1 \n2.5 2:1000\t",
    "comments": b"# caf\xe9, 1:2\n1 1:0.5 3:-2 # 4:4\n-1#\n2.5 2:1000#x",
    "qid": b"1 qid:7 1:0.5 3:-2\n-1 qid:7\n2.5 qid:8 2:1000\n",
    "unsorted": b"1 3:-2 1:0.5\n-1\n2.5 2:1000\n",
    "spellings": b"+1 01:.5 +3:-2.\n-1.000000000000000000000\n25e-1 2:+1E+3\n",
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("block_bytes", [1, 7, 1000])
def test_every_form_reads_the_same(form, block_bytes, monkeypatch):
    monkeypatch.setattr(rows, "BLOCK_BYTES", block_bytes)
    assert_is_clean(*load(FORMS[form]))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"1 2:1 2:3", "index 2 is repeated"),
        (b"1 2:1 5:1 2:1", "index 2 is repeated"),
        (b"1:2 3:4", "label is missing"),
        (b"cat 1:2", "'cat' is not a finite number"),
        (b"nan 1:2", "'nan' is not a finite number"),
        (b"1 1:2 3", "expected index:value, found '3'"),
        (b"1 1:", "value of '1:'"),
        (b"1 1: 2:3", "value of '1:'"),
        (b"1 1:inf", "value of '1:inf'"),
        (b"1 1:1e999", "value of '1:1e999'"),
        (b"1 1:1e", "value of '1:1e'"),
        (b"1 1:+-1", "value of '1:+-1'"),
        (b"1 1:0x10", "value of '1:0x10'"),
        ("1 1:−2".encode(), r"value of '1:\u22122'"),
        (b"1 -1:2", "index of '-1:2'"),
        (b"1 :2", "index of ':2'"),
        (b"1 1.5:2", "index of '1.5:2'"),
        (b"1 2147483648:2", "from 0 to 2147483647"),
        (b"1 18446744073709551617:2", "from 0 to 2147483647"),
        (b"1 1:0,5 2:3", "a value contains a comma"),
        (b"1,2 1:5", "the label contains a comma"),
        (b"1,0.5,3", "CSV"),
        (b"label;width;height", "CSV"),
        (b"1\t0.5\t3", "CSV"),
        (b"1,2020-01-01 10:30:00,3", "CSV"),
        ("1 1:2".encode("utf-16"), "UTF-16"),
        (gzip.compress(CLEAN, mtime=0), "compressed"),
    ],
)
def test_malformed_line_is_reported_with_file_line_and_cause(line, cause, tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "BLOCK_BYTES", 10)
    path = tmp_path / "bad"
    path.write_bytes(b"# title\r\n\r\n1 1:1\r\n" + line + b"\n1 1:1\n")
    with pytest.raises(FormatError) as caught:
        load_data(path)
    assert str(caught.value).startswith(f"{path}, line 4: ")
    assert cause in caught.value.cause
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_columns_do_not_depend_on_which_indices_a_file_uses():
    assert_array_equal(load(b"1 0:5 1:6 2:7")[0].toarray(), [[5, 6, 7]])
    assert_array_equal(load(b"1 1:6", n_features=3)[0].toarray(), [[0, 6, 0]])
    assert_array_equal(load(b"1 2:6", n_features=3, first_index=1)[0].toarray(), [[0, 6, 0]])
    with pytest.raises(FormatError, match=r"'0:5' .* from 1 to"):
        load(b"1 0:5", first_index=1)
    with pytest.raises(FormatError, match=r"'3:5' .* from 0 to 2$"):
        load(b"1 3:5", n_features=3)


def test_precomputed_kernel_file_keeps_serial_numbers_and_zeros():
    text = b"1 0:100000 1:4 2:0\n-1 0:2 1:0 2:9\n"
    X, y = load(text)
    assert_array_equal(X.toarray(), [[100000, 4, 0], [2, 0, 9]])
    assert saved(X, y) == text


def test_huge_index_costs_no_memory():
    text = b"1 2147483647:3\n"
    tracemalloc.start()
    X, y = load(text)
    again = saved(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (X.shape, again) == ((1, 2**31), text)
    assert peak < 2e6


def test_empty_file_has_no_rows():
    X, y = load(b"# nothing\n")
    assert (X.shape, y.shape, saved(X, y)) == ((0, 0), (0,), b"")


@pytest.mark.parametrize("suffix", CODECS)
def test_compressed_files(suffix, tmp_path):
    path = tmp_path / f"data{suffix}"
    save_data(path, DENSE, LABELS)
    packed = path.read_bytes()
    assert CODECS[suffix].decompress(packed) == CLEAN
    assert_is_clean(*load_data(path))
    for damaged in (packed[:-5], CLEAN):
        path.write_bytes(damaged)
        with pytest.raises(FormatError, match="cannot decompress"):
            load_data(path)


def test_standard_streams_without_scipy_or_scikit_learn():
    script = (
        "import sys; from widemargin.io import *; save_data('-', *load_data('-'));"
        "assert not {'scipy', 'sklearn'} & set(sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], input=FORMS["qid"]) == CLEAN


def test_decimal_comma_locale_changes_nothing():
    previous = locale.setlocale(locale.LC_NUMERIC)
    try:
        locale.setlocale(locale.LC_NUMERIC, "de_DE.UTF-8")
    except locale.Error:
        pytest.skip("the de_DE.UTF-8 locale is not installed")
    try:
        assert saved(*load(b"0.5 1:1.25e-30 2:1.5e-999\n")) == b"0.5 1:1.25e-30 2:0\n"
    finally:
        locale.setlocale(locale.LC_NUMERIC, previous)


@pytest.mark.parametrize(
    "convert",
    [np.ndarray.tolist, np.asfortranarray, np.float32, Csr.from_dense, scipy.sparse.csc_array],
)
def test_every_kind_of_matrix_is_written_the_same(convert):
    assert saved(convert(DENSE), LABELS) == CLEAN
    assert saved(convert(DENSE[:, 1:]), LABELS, first_index=1) == CLEAN


def test_unsorted_scipy_matrix_is_written_in_order_and_left_alone():
    X = scipy.sparse.csr_matrix(([1.0, 2, 4], [2, 0, 2], [0, 3]))
    assert saved(X, [1]) == b"1 0:2 2:5\n"
    assert_array_equal(X.indices, [2, 0, 2])


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        ([[np.nan]], [1], "X contains NaN"),
        (scipy.sparse.csr_array([[np.inf]]), [1], "X contains NaN"),
        ([[1]], [np.inf], "y contains NaN"),
        ([[1]], ["cat"], "only real numbers"),
        ([[1j]], [1], "only real numbers"),
        ([[1]], [1, 2], "y must have shape"),
        ([1], [1], "two dimensions"),
        (scipy.sparse.csr_array((1, 2**31 + 1)), [1], "highest index"),
    ],
)
def test_unwritable_data_leave_the_old_file(X, y, cause, tmp_path):
    path = tmp_path / "data"
    path.write_bytes(CLEAN)
    with pytest.raises(ValueError, match=cause):
        save_data(path, X, y)
    assert path.read_bytes() == CLEAN


def test_text_mode_file_is_refused():
    with pytest.raises(TypeError, match="binary mode"):
        load_data(io.StringIO("1 1:1"))


def test_scikit_learn_agrees_both_ways_over_many_blocks():
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(3000, 40)) * (rng.random((3000, 40)) < 0.5)
    y = rng.normal(size=3000)
    for X in (dense, Csr.from_dense(dense)):
        peer_X, peer_y = load_svmlight_file(io.BytesIO(saved(X, y)), zero_based=True)
        assert_array_equal(peer_X.toarray(), dense)
        assert_array_equal(peer_y, y)
    stream = io.BytesIO()
    dump_svmlight_file(dense, y, stream, comment="a header", query_id=np.arange(3000))
    peer_X, peer_y = load_svmlight_file(io.BytesIO(stream.getvalue()), zero_based=True)
    X, y = load(stream.getvalue())
    assert_array_equal(X.to_scipy().toarray(), peer_X.toarray())
    assert_array_equal(y, peer_y)


def test_support_vector_lines_have_several_leading_numbers():
    text = b"0.5 -1 1:2 \n0 0.25 \n"
    X, coefficients = rows.read_rows(io.BytesIO(text), "model", n_leading=2)
    assert_array_equal(coefficients, [[0.5, -1], [0, 0.25]])
    stream = io.BytesIO()
    rows.write_rows(stream, X, coefficients, style=rows.Style(17, 8, trailing_space=True))
    assert stream.getvalue() == text
    with pytest.raises(FormatError, match=r"model, line 11: expected 2 numbers .* found 1"):
        rows.read_rows(io.BytesIO(text + b"1 1:2"), "model", n_leading=2, first_line=9)
