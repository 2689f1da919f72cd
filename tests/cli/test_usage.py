"""Options, files, errors and start-up."""

import gzip
import os
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from cli.programs import OURS, attempt, make_files, ours, refusal
from widemargin import cli


@pytest.fixture(autouse=True)
def files(folder):
    make_files(n_rows=40)


def test_long_options_in_any_place_mean_the_same_as_flags():
    ours("train -s 0 -t 1 -d 2 -g 0.5 -r -1e-1 -c 3 -e 1e-4 -m 5 -h 0 -b 1 -w1 2 train short")
    ours(
        "train --type c-svc --kernel polynomial --degree 2 --gamma 0.5 train --coef0 -1e-1 "
        "--cost 3 --tol 1e-4 --cache-size 5 --shrinking 0 long --probability 1 --weight 1 2"
    )
    assert Path("short").read_text() == Path("long").read_text()


def test_options_that_the_model_does_not_use_are_not_checked():
    assert ours("train -t 0 -n 7 -p -1 -g -1 train -q -") == ours("train -q -t 0 train -")


@pytest.mark.parametrize("command", ["train", "predict", "tune"])
def test_help_has_examples(command):
    assert f"examples:\n  widemargin {command} " in ours(f"{command} --help")
    assert command in ours("--help")


def test_the_model_is_named_after_the_data_in_the_current_folder(folder):
    os.mkdir("data")
    Path("data/a.gz").write_bytes(gzip.compress(Path("train").read_bytes()))
    assert ours("train -q data/a.gz") == ""
    assert Path("a.gz.model").read_text() == ours("train -q - -", input=Path("train").read_text())


def test_result_lines_stay_out_of_data_on_standard_output():
    ours("train train")
    assert ours("predict -q test train.model out") == ""
    for arguments, file in [
        ("train train -", "train.model"),
        ("predict test train.model -", "out"),
    ]:
        result = attempt(arguments)
        assert result.stdout == Path(file).read_text()
        assert " = " in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train", "DATA"),
        ("train missing model", "error: missing: No such file"),
        ("train -z 1 train model", "-z"),
        ("train -s 5 train model", "4 or nu_svr"),
        ("train -c 0 train model", "'C'"),
        ("train -c one train model", "one"),
        ("train -g -1 train model", "'gamma' parameter must be a finite number"),
        ("train -v 1 train model", "at least 2"),
        ("train -b 2 train model", "-b"),
        ("train -w1 -2 train model", "-w1"),
        ("train -w1 nan train model", "-w1"),
        ("train -s 1 -n 1.5 train model", "'nu'"),
        ("train -s 1 -n 0.9 -w1 9 train model", "largest feasible nu"),
        ("train -t 4 train model", "0:serial"),
        ("train train train", "overwrite"),
        ("train train nowhere/model", "existing folder"),
        ("train -", "name the model"),
        ("predict test model test", "overwrite"),
        ("predict test model model", "overwrite"),
        ("predict test train out", "train"),
        ("predict -b 1 test model out", "-b 1"),
        ("predict - - out", "standard input"),
        ("tune -s 2 train -o model", "one_class"),
        ("tune -c 1,x train -o model", "1,x"),
        ("tune train missing -o model", "missing"),
        ("tune train -o model --plot surface.doc", "surface.doc"),
        ("tune train test -o test", "overwrite"),
        ("tune - - -o model", "only one"),
        ("scale -r - -", "only one"),
        ("scale -s - train", "both go to standard output"),
        ("scale -s ranges -o nowhere/scaled train", "existing folder"),
        ("bench train --json train", "overwrite"),
    ],
)
def test_an_error_is_one_line_and_changes_no_file(arguments, cause, folder):
    Path("model").write_text(
        "svm_type c_svc\nkernel_type linear\nnr_class 2\ntotal_sv 2\nrho 0\nlabel 1 2\nnr_sv 1 1\n"
        "SV\n1 1:1\n-1 1:-1\n"
    )
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert cause in refusal(arguments, input="")
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(
    ("options", "text", "cause"),
    [
        ("", "", "no rows"),
        ("", "1 1:1\n2 1:x\n", "line 2"),
        ("", "1,0.5,3\n", "CSV"),
        ("", "1 1:1\n2.5 1:2\n", "-s 3"),
        ("", "1 1:1\n3e9 1:2\n", "row 2"),
        ("-v 2", "1 1:1\n", "two rows"),
        ("-t 4", "1 0:1 1:1 2:0\n2 0:3 1:0 2:1\n", "row 2 has serial number 3"),
        ("-t 4", "1 0:1 1:1 2:0\n2\n", "row 2 must begin"),
        ("-t 4", "1 0:1 1:1 2:5\n2 0:2 1:0 2:1\n", "symmetric"),
    ],
)
def test_bad_data_is_refused_with_its_cause(options, text, cause):
    assert cause in refusal(f"train {options} - model", input=text)


def test_a_test_file_without_the_needed_kernel_columns_is_refused():
    ours("train -t 4 - model", input="1 0:1 1:1 2:0\n2 0:2 1:0 2:1\n")
    assert "kernel column 2" in refusal("predict - model out", input="1 0:1 1:1\n")


def test_more_folds_than_rows_means_leave_one_out():
    result = attempt("train -v 1000000000 train")
    assert "leave-one-out" in result.stderr
    assert result.stdout == ours("train -v 40 train")


def test_a_fit_that_falls_short_warns_even_when_quiet():
    result = attempt("train -q -e 1e-300 train")
    assert result.returncode == 0
    assert "KKT gap" in result.stderr
    assert "widemargin scale" in result.stderr


@pytest.mark.parametrize(
    "arguments", ["train -b 1 train", "predict -b 1 test model out", "tune -c 1,2 -g 1 train test"]
)
def test_no_heavy_package_is_imported(arguments):
    ours("train -b 1 train model")
    command = [sys.executable, "-X", "importtime", *OURS[1:], *arguments.split()]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    packages = {line.split("|")[-1].strip().split(".")[0] for line in log.splitlines()}
    assert "numpy" in packages
    assert not packages & {"sklearn", "scipy", "tqdm", "matplotlib"}


def test_blas_starts_no_threads(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    script = (
        "import threadpoolctl, widemargin.cli; widemargin.cli.main(['train', '-q', 'train']);"
        "pools = threadpoolctl.threadpool_info();"
        "print(max([1] + [p['num_threads'] for p in pools if p['internal_api'] == 'openblas']))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1\n"


@pytest.mark.parametrize(
    ("arguments", "title"),
    [
        ("train train", "Training"),
        ("train -v 2 train", "Cross-validating"),
        ("tune -c 1,2 -g 1 train", "Searching"),
        ("predict test model out", "Predicting"),
        ("train -q train", None),
    ],
)
def test_a_terminal_gets_a_progress_bar(arguments, title):
    termios = pytest.importorskip("termios")
    ours("train train model")
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    subprocess.run(OURS + arguments.split(), stdout=subprocess.PIPE, stderr=terminal, check=True)
    os.write(terminal, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(screen, 4096)
    os.close(terminal)
    os.close(screen)
    assert f"{title}: 100%".encode() in shown if title else shown == b"end"


def test_leave_one_out_does_not_hold_every_split_at_once(monkeypatch):
    monkeypatch.setattr("widemargin.core.search._BATCH_BYTES", 0)
    n_rows = 1000
    make_files(n_rows=n_rows, spread=20)
    tracemalloc.start()
    try:
        assert cli.main(f"train -t 0 --threads 1 -v {n_rows} train".split()) == 0
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 * n_rows**2  # the training rows' numbers alone would take twice this


def in_shell(arguments):
    command = ["sh", "-c", f'unset PYTHONUNBUFFERED; "$@" {arguments}', "sh", *OURS]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
@pytest.mark.parametrize("arguments", ["train train", "train train -", "scale train"])
def test_standard_output_on_a_full_disk_is_one_error(arguments):
    result = in_shell(f"{arguments} > /dev/full")
    assert (result.returncode, result.stderr) == (1, "widemargin: error: No space left on device\n")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
def test_closed_standard_streams_are_as_good_as_empty():
    assert in_shell("train train model >&-").returncode == 0
    assert in_shell("train -w7 2 train - 2>&-").stdout == Path("model").read_text()
    assert "no rows" in in_shell("train - model <&-").stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs named pipes and signals")
def test_ctrl_c_kills_by_the_signal_so_that_a_calling_script_stops_too():
    os.mkfifo("pipe")
    with subprocess.Popen(
        [*OURS, "train", "pipe"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        with open("pipe", "w"):  # returns once the command has opened it too
            process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", -signal.SIGINT)
