"""The same command lines, given to us and to LIBSVM."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cli.programs import (
    attempt,
    header,
    make_files,
    needs_libsvm,
    numbers,
    ours,
    theirs,
    wording,
    write,
)

pytestmark = needs_libsvm

TWO, FOUR = (-1, 1), (7, -2, 30, 0)


def assert_same_text(text, expected, **tolerances):
    assert wording(text) == wording(expected)
    assert_allclose(numbers(text), numbers(expected), **tolerances)


def assert_interchangeable(options):
    """Both trainers report the same, and each model predicts the same in both programs."""
    reports = [
        re.sub(r"#iter = \d+\n", "", run(f"train -e 1e-7 {options} train {run.__name__}"))
        for run in (ours, theirs)
    ]
    assert_same_text(*reports, rtol=1e-3, atol=1e-4)
    assert header("ours").keys() == header("theirs").keys()
    assert header("ours").get("label") == header("theirs").get("label")
    expected_line = theirs("predict test theirs expected")
    for run, model in [(ours, "ours"), (ours, "theirs"), (theirs, "ours")]:
        assert_same_text(run(f"predict test {model} out"), expected_line, rtol=1e-3)
        assert_allclose(np.loadtxt("out"), np.loadtxt("expected"), atol=1e-3)


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (TWO, ""),
        ((2, 1), "-t 0 -c 0.5 -h 0 -m 1"),
        ((1, 2), "-t 1 -d 2 -g 0.5 -r 1"),
        (TWO, "-t 3 -g 0.015625 -r -5e-1"),
        (TWO, "-w-1 3 -w+1 0.5 -w1 0.5"),
        (FOUR, "-c 4 -g 0.5 -w30 2"),
        (TWO, "-s 1 -n 0.625"),
        (FOUR, "-s 1 -n 0.625"),
        (TWO, "-s 2 -n 0.25"),
        (None, "-s 3 -p 0.25 -c 2"),
        (None, "-s 4 -n 0.375 -c 2"),
    ],
)
def test_models_and_result_lines_match(labels, options):
    make_files(labels)
    assert_interchangeable(options)


@pytest.mark.parametrize(("labels", "options"), [(FOUR, ""), (TWO, "-s 2"), (None, "-s 3")])
def test_serial_numbers_select_kernel_columns_in_any_subset_and_order(labels, options):
    X, y = make_files(labels, n_rows=60)
    K = np.exp(-np.square(X[:, None] - X[:60]).sum(axis=2) / 4)
    table = np.column_stack([np.arange(1, 121), K])
    chosen = np.random.default_rng(1).permutation(60)[:45]
    write("train", table[chosen], y[chosen], first_index=0)
    write("test", table[60:], y[60:], first_index=0)
    assert_interchangeable(f"-t 4 {options}")


def test_tied_votes_go_to_the_label_that_appeared_first():
    make_files(FOUR, spread=0)
    rng = np.random.default_rng(1)
    write("test", rng.normal(size=(500, 4)), np.zeros(500))
    assert_interchangeable("-c 8")


@pytest.mark.parametrize("labels", [TWO, (2, 1), FOUR])
def test_probabilities_match_for_one_model_and_statistically_between_models(labels):
    make_files(labels, n_rows=400, spread=2)
    estimates = []
    for trainer in (ours, theirs):
        trainer("train -q -b 1 train model")
        assert ours("predict test model out") == theirs("predict test model expected")
        assert Path("out").read_text() == Path("expected").read_text()
        ours("predict -b 1 test model out")
        theirs("predict -b 1 test model expected")
        (title, *rows), (expected_title, *expected_rows) = (
            Path(name).read_text().splitlines() for name in ("out", "expected")
        )
        assert title == expected_title
        assert wording(rows[0]) == wording(expected_rows[0])
        table, expected = np.loadtxt(rows), np.loadtxt(expected_rows)
        assert_allclose(table[:, 1:], expected[:, 1:], atol=5e-3)
        assert_array_equal(table[:, 0], numbers(title)[table[:, 1:].argmax(axis=1)])
        estimates.append(table[:, 1:])
    assert np.abs(estimates[0] - estimates[1]).mean() < 0.02


def test_regression_noise_matches_statistically():
    make_files(None, n_rows=400)
    reports = [run(f"train -s 3 -b 1 train {run.__name__}") for run in (ours, theirs)]
    assert_same_text(*(re.search(r"Prob. model.*\n.*", text)[0] for text in reports), rtol=0.05)
    for model in ("ours", "theirs"):
        arguments = f"predict -b 1 test {model} out"
        assert_same_text(ours(arguments), theirs(arguments), rtol=1e-5)


@pytest.mark.parametrize(
    ("labels", "options"), [(FOUR, ""), (TWO, "-s 1"), (TWO, "-b 1"), (TWO, "-s 2"), (None, "-s 3")]
)
def test_cross_validation_matches_statistically(labels, options):
    make_files(labels, n_rows=400, spread=2)
    arguments = f"train -q -v 5 {options} train"
    assert_same_text(ours(arguments), theirs(arguments), rtol=0.08)
    assert not Path("train.model").exists()


@pytest.mark.parametrize(
    ("labels", "options"), [(FOUR, "-w7 2"), (TWO, "-s 1"), (TWO, "-s 2"), (None, "-s 4")]
)
def test_leave_one_out_matches_exactly(labels, options):
    make_files(labels, n_rows=30)
    arguments = f"train -q -e 1e-6 -v 30 {options} train"
    assert_same_text(ours(arguments), theirs(arguments), rtol=1e-4)


def test_a_fold_may_be_left_with_one_class():
    Path("train").write_text("1 1:0\n1 1:0.1\n1 1:0.2\n2 1:3\n")
    assert ours("train -q -v 4 train") == theirs("train -q -v 4 train")


@pytest.mark.parametrize("options", ["", "-b 1", "-s 1"])
def test_models_of_one_class_are_interchangeable(options):
    make_files((3,))
    for trainer in (attempt, theirs):
        trainer(f"train -q {options} train model")
        flags = options if "-b" in options else ""
        assert ours(f"predict {flags} test model out") == theirs(f"predict {flags} test model peer")
        assert Path("out").read_text() == Path("peer").read_text()
