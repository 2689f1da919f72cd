"""The command line's frame, and the bench, demo and info commands."""

import json
import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file, load_iris

import widemargin
from widemargin import cli
from widemargin.bench.contenders import GRID_SEARCH, LIBSVM, OURS
from widemargin.bench.datasets import prepare
from widemargin.bench.measure import measure
from widemargin.bench.workloads import Workload
from widemargin.core import runtime


def run(*words, python=()):
    command = [sys.executable, *python, "-m", "widemargin", *map(str, words)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False)


def test_info_shows_the_level_and_imports_nothing_heavy():
    done = run("info", python=["-X", "importtime"])
    assert done.returncode == 0
    assert widemargin.__version__ in done.stdout
    assert ["SIMD", "level", runtime.simd_level()] in map(str.split, done.stdout.splitlines())
    assert "sklearn" not in done.stderr
    assert "scipy" not in done.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["frobnicate"], "frobnicate"),
        (["bench", "no-such-workload"], "no-such-workload"),
        (["bench", "spam"], "--data"),
        (["bench", "spam", "--data", "nowhere"], "spam.npz"),
        (["bench", "iris", "-C", "3"], "data file"),
        (["bench", "--time-limit", "0"], "positive"),
        (["bench", "--json", "nowhere/run.json"], "nowhere"),
        (["bench", "--chart", "run.txt"], ".png"),
        (["bench", "--load", __file__], "--json"),
    ],
)
def test_a_mistake_is_one_line_that_names_it(words, cause, capsys):
    assert cli.main(words) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_ctrl_c_exits_with_130(monkeypatch):
    def interrupt(args):
        raise KeyboardInterrupt

    monkeypatch.setattr("widemargin.cli.info.run", interrupt)
    assert cli.main(["info"]) == 130


def test_demo_scores_as_scikit_learn_does(monkeypatch, capsys):
    monkeypatch.setattr("widemargin.cli.demo.WORKLOADS", ["digits"])
    assert cli.main(["demo"]) == 0
    (row,) = (line for line in capsys.readouterr().out.splitlines() if line.startswith("| digits"))
    ours, theirs = map(float, row.split("|")[3:5])
    assert ours == pytest.approx(theirs, abs=0.003)
    assert ours > 0.97


def test_bench_races_on_a_users_file(tmp_path):
    data, saved, chart = (tmp_path / name for name in ("iris.txt", "run.json", "run.png"))
    dump_svmlight_file(*load_iris(return_X_y=True), str(data), zero_based=False)
    done = run(
        "bench", data, "-C", 10, "--peers", "scikit-learn", "--json", saved, "--chart", chart
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "| iris.txt" in done.stdout
    assert chart.read_bytes().startswith(b"\x89PNG")
    (outcome,) = json.loads(saved.read_text())["outcomes"]
    ours, peer = outcome["own"]["widemargin"], outcome["peers"]["scikit-learn"]
    assert outcome["workload"]["params"]["C"] == 10
    assert outcome["ratios"]["fit"]["value"] == peer["fit"] / ours["fit"]
    assert ours["score"] == peer["score"]
    assert ours["gap"] <= 1e-3
    assert ours["floor"] > 0


@pytest.mark.parametrize(
    "fields",
    [
        {"params": {"kernel": "laplacian"}},
        {"params": {"kernel": "callable"}},
        {"params": {"kernel": "precomputed"}},
        {"params": {"kernel": "linear"}, "one_vs_rest": True},
        {"weighted": True},
        {"grid": {"C": [0.01, 10], "gamma": [0.1]}},
    ],
    ids=str,
)
def test_contenders_solve_the_same_problem(fields):
    workload, data = prepare(Workload("w", "g", "t", "wine", standardize=True, **fields), None)
    scores = []
    for contender in (OURS, LIBSVM, *([GRID_SEARCH] if workload.grid else [])):
        steps = measure(contender, workload, data, np.inf)
        figures = {name: value for step in steps for name, value in step.items()}
        assert figures["gap"] < 1.1e-3
        scores.append((figures["score"], round(figures["cv_score"] or 0, 6)))
    assert len(set(scores)) == 1
