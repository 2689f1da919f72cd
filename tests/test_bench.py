"""The benchmark runner's workloads, processes, arithmetic and reports."""

import logging
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.svm import SVC

from widemargin.bench import contenders
from widemargin.bench.chart import draw_chart
from widemargin.bench.datasets import prepare, require_files
from widemargin.bench.generate import generate
from widemargin.bench.race import Race
from widemargin.bench.report import markdown_table, report
from widemargin.bench.results import Measurement, Outcome, Ratio, Results, serial_share
from widemargin.bench.workloads import Workload, load_workloads, select_workloads

MACHINE = {"processor": "a processor", "threads": "2", "SIMD level": "avx2"}


def workload(name="toy", data="iris", **fields):
    return Workload(name, "group", "A group", data, **fields)


def outcome(name, fit, **peers):
    return Outcome(workload(name), 10, 2, 300, {"widemargin": Measurement(fit=fit)}, peers)


@pytest.fixture
def results():
    return Results(
        MACHINE,
        [
            outcome("a", 1, quick=Measurement(fit=2), slow=Measurement("stopped", fit=2.5)),
            outcome("b", 1, quick=Measurement("unsupported"), slow=Measurement("stopped", fit=8)),
        ],
    )


def test_declared_workloads_are_consistent():
    declared = load_workloads()
    names = [w.name for w in declared] + list({w.group for w in declared})
    assert len(set(names)) == len(names)
    assert all(peer in contenders.PEERS for w in declared for peer in w.peers)
    assert len(select_workloads(["suite"])) == 17
    assert [w.name for w in select_workloads(["iris", "spam", "iris"])] == ["spam", "iris"]
    assert not any(require_files(w, None) for w in select_workloads(["built-in"]))


def test_generator_gives_the_shape_asked_for():
    X, _ = generate(200, 1000, density=0.01)
    assert (X.shape, X.nnz, X.has_canonical_format) == ((200, 1000), 2000, True)
    assert set(generate(200, 1000, density=0.01, binary=True)[0].data) == {1}
    X, y = generate(20_000, 30, imbalance=100)
    assert X.shape == (20_000, 30)
    assert y.mean() == pytest.approx(1 / 101, rel=0.25)
    assert len(np.unique(generate(1000, 3, copies=20)[0], axis=0)) == 50


def test_npz_is_cut_then_standardised_by_its_training_rows(tmp_path):
    X = csr_array(np.array([[0.0], [2.0], [50.0]]))
    parts = {f"X_train_{part}": getattr(X, part) for part in ("data", "indices", "indptr", "shape")}
    parts |= {name.replace("train", "test"): array for name, array in parts.items()}
    np.savez(tmp_path / "d.npz", y_train=[0, 1, 0], y_test=[0, 1, 0], **parts)
    _, data = prepare(workload(data="d.npz", rows=2, dense=True, standardize=True), tmp_path)
    assert data.X_train.tolist() == [[-1], [1]]
    assert data.X_test.tolist() == [[-1], [1], [49]]


def test_sparse_files_of_unequal_width_get_scikit_learns_gamma(tmp_path):
    (tmp_path / "train").write_text("1 1:2\n-1 9:3\n")
    (tmp_path / "test").write_text("1 12:1\n")
    prepared, data = prepare(workload(data="train", test="test"), tmp_path)
    assert data.X_train.shape[1] == data.X_test.shape[1] == 12
    assert prepared.params["gamma"] == pytest.approx(SVC().fit(data.X_train, data.y_train)._gamma)


def test_a_stopped_peer_bounds_the_ratio_only_when_none_finished(results):
    assert [o.ratio() for o in results.outcomes] == [Ratio(2, False), Ratio(8, True)]
    assert "Fit: > 4.0× in geometric mean over 2 of 2 workloads; least 2.00×" in report(results)


def test_serial_share_counts_the_work_that_had_no_help():
    # Of 10 s of work, 2 s are serial, and seven helpers take 7 s off the other 8 s.
    assert serial_share(seconds=3, gained=7, threads=8) == pytest.approx(0.2)


def test_saved_results_report_the_same(results, tmp_path):
    results.save(tmp_path / "run.json")
    assert report(Results.load(tmp_path / "run.json")) == report(results)


def test_chart_bars_end_at_the_ratios(results):
    bars = draw_chart(results).axes[0].patches
    assert [bar.get_x() + bar.get_width() for bar in bars] == [2, 8]


def test_table_keeps_names_as_text_and_drops_blank_columns():
    table = markdown_table([{"Name": "a|b", "Blank": "", "Time": "1 s"}])
    assert table.splitlines() == ["| Name | Time |", "| ---- | ---: |", r"| a\|b |  1 s |"]


def test_intelex_may_not_pass_off_scikit_learn_as_its_own():
    log = logging.getLogger("sklearnex").info
    with contenders.refusing_fallback():
        log("sklearn.svm.SVC.fit: running accelerated version on CPU")
        with pytest.raises(contenders.UnsupportedError):
            log("sklearn.svm.SVC.fit: fallback to original Scikit-learn")


def test_a_stopped_or_failed_fit_does_not_disturb_the_next(monkeypatch):
    monkeypatch.setattr(Race, "variants", lambda *_: [])
    endless = workload(data="breast_cancer", params={"kernel": "linear", "C": 1e9})
    with Race(peers=["scikit-learn"]) as race:
        race.time_limit = 0.05
        stopped = race.run(endless).peers["scikit-learn"]
        race.time_limit = 60
        failed = race.run(replace(endless, params={"C": -1})).peers["scikit-learn"]
        finished = race.run(workload()).peers["scikit-learn"]
    assert (stopped.status, stopped.fit) == ("stopped", 0.05)
    assert failed.status == "failed"
    assert "'C'" in failed.notes[0]
    assert finished.status == "ok"
    assert finished.score > 0.9
    assert 0 < finished.gap < 1.1e-3


def test_a_huge_column_index_costs_the_peers_nothing(tmp_path):
    (tmp_path / "train").write_text("1 1:2\n-1 2000000000:3\n")
    _, data = prepare(workload(data="train", test="train"), tmp_path)
    assert data.X_train.shape == (2, 2)


def test_a_regression_file_names_its_estimator(tmp_path):
    (tmp_path / "train").write_text("0.5 1:2\n1.5 1:3\n")
    with pytest.raises(ValueError, match="--estimator SVR"):
        prepare(workload(data="train", test="train"), tmp_path)
