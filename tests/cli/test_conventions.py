"""LIBSVM's conventions, checked against values worked out here."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import widemargin
from cli.programs import attempt, header, make_files, numbers, ours, refusal, write
from widemargin.core.confidence import density_marks, laplace_scale, normal_probabilities


@pytest.mark.parametrize(
    ("labels", "order"),
    [((5, 2, 9), "5 2 9"), ((0, 1), "0 1"), ((-1, 1), "1 -1"), ((-1, 1, 0), "-1 1 0")],
)
def test_labels_and_probability_columns_come_in_order_of_appearance(labels, order):
    _, y = make_files(labels, spread=8)
    ours("train -b 1 train")
    assert header("train.model")["label"] == order
    ours("predict -b 1 test train.model out")
    title, *rows = Path("out").read_text().splitlines()
    assert title == f"labels {order}"
    table = np.loadtxt(rows)
    assert_array_equal(numbers(order)[table[:, 1:].argmax(axis=1)], y[120:])
    assert_allclose(table[:, 1:].sum(axis=1), 1, atol=1e-5)


def test_predict_votes_unless_asked_for_probabilities():
    # The weight moves the boundary far from where the classes are equally likely.
    make_files()
    ours("train -w1 10 train plain")
    ours("train -w1 10 -b 1 train calibrated")
    ours("predict test plain votes")
    assert "disabled in prediction" in ours("predict test calibrated out")
    assert Path("out").read_text() == Path("votes").read_text()
    ours("predict -b 1 test calibrated out")
    assert (np.loadtxt("out", skiprows=1)[:, 0] != np.loadtxt("votes")).sum() > 10


@pytest.mark.parametrize("option", ["", "-g 0"])
def test_gamma_is_one_over_the_highest_index(option):
    Path("train").write_text("1 2:1\n2 8:0\n")
    ours(f"train {option} train")
    assert header("train.model")["gamma"] == "0.125"


def test_rows_with_no_features_train():
    Path("train").write_text("1\n1\n2\n")
    ours("train train")
    assert "(2/3)" in ours("predict train train.model out")


def test_a_tube_that_holds_every_row_gives_a_constant():
    Path("train").write_text("1 1:1\n3 1:2\n")
    assert "nSV = 0, nBSV = 0" in ours("train -s 3 -p 5 train")
    assert ours("predict train train.model out") == (
        "Mean squared error = 1 (regression)\nSquared correlation coefficient = nan (regression)\n"
    )


def test_an_unknown_weight_label_only_warns():
    make_files((1, 2, 3))
    ours("train -w1 2 train expected")
    result = attempt("train -w1 2 -w9 5 train model")
    assert result.returncode == 0
    assert "warning" in result.stderr
    assert "9" in result.stderr
    assert Path("model").read_text() == Path("expected").read_text()


def test_weights_apply_to_nu_svc():
    make_files()
    counts = []
    for weight in (1, 2):
        ours(f"train -s 1 -w1 {weight} train")
        ours("predict test train.model out")
        counts.append(np.count_nonzero(np.loadtxt("out") == 1))
    assert counts[1] > counts[0]


def test_a_file_with_one_class_trains():
    Path("train").write_text("4 1:1\n4 1:2\n")
    result = attempt("train train")
    assert (result.returncode, result.stdout) == (0, "Total nSV = 0\n")
    assert "only one class" in result.stderr
    assert "(1/2)" in ours("predict - train.model out", input="4 1:9\n5 3:1\n")
    assert Path("out").read_text() == "4\n4\n"
    assert ours("train -q -v 2 train") == "Cross Validation Accuracy = 100%\n"


@pytest.mark.parametrize("index", [0, 2, 3, 2_000_000_000])
def test_columns_unseen_in_training_count_in_the_distance(index):
    # By symmetry f(x) = a (K(x, 1) - K(x, -1)), so a further distance of 2 multiplies it by e⁻¹.
    Path("train").write_text("1 1:1\n-1 1:-1\n")
    Path("test").write_text(f"0 1:1\n0 1:1 {index}:2\n")
    ours("train -s 3 -p 0 -c 100 -g 0.25 -e 1e-9 train")
    ours("predict test train.model out")
    assert_allclose(np.loadtxt("out"), [1, np.exp(-1)], rtol=1e-7)


def test_a_test_file_may_lack_the_last_columns():
    Path("train").write_text("1 1:1 2000000000:1\n2 1:-1 2000000000:1\n")
    ours("train -g 1 train")
    assert "(2/2)" in ours("predict - train.model out", input="1 1:1\n2 1:-1\n")


def test_a_precomputed_kernel_gives_the_model_of_its_features():
    X, y = make_files((3, 1, 2), n_rows=40)
    chosen = np.random.default_rng(0).permutation(40)[:30]
    table = np.column_stack([np.arange(1, 81), X @ X[:40].T])
    write("train", X[chosen], y[chosen])
    write("train.kernel", table[chosen], y[chosen], first_index=0)
    write("test.kernel", table[40:], y[40:], first_index=0)
    outputs = []
    for kernel, suffix in [(0, ""), (4, ".kernel")]:
        ours(f"train -t {kernel} -e 1e-7 train{suffix} model")
        ours(f"predict test{suffix} model out")
        outputs.append((Path("out").read_text(), ours(f"train -t {kernel} -v 3 train{suffix}")))
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize("options", ["-s 3 -v 3 train", "-s 3 -b 1 train -", "-b 1 train -"])
def test_folds_follow_the_seed(options):
    make_files(None if "-s 3" in options else (1, 2))
    first, again, other = (ours(f"train -q {seed} {options}") for seed in ("", "", "--seed 1"))
    assert first == again != other


def test_one_class_probabilities_match_libsvm_3_37():
    svmutil = pytest.importorskip("libsvm.svmutil", reason="libsvm-official is missing")
    X, y = make_files((1,), n_rows=200)
    options = "-q -s 2 -n 0.3 -g 0.02 -e 1e-8 -b 1"
    ours(f"train {options} train ours")
    peer = svmutil.svm_train(y[:200], X[:200], options)
    svmutil.svm_save_model("theirs", peer)
    # Free support vectors lie at zero, so rounding decides their side and can move a mark a little.
    marks, expected = (numbers(header(name)["prob_density_marks"]) for name in ("ours", "theirs"))
    assert_allclose(marks, expected, atol=0.03 * np.ptp(expected))
    for name in ("ours", "theirs"):
        model = svmutil.svm_load_model(name)
        labels, _, estimates = svmutil.svm_predict(y[200:], X[200:], model, "-q -b 1")
        ours(f"predict -b 1 test {name} out")
        title, *rows = Path("out").read_text().splitlines()
        assert title == "label normal outlier"
        assert_allclose(np.loadtxt(rows), np.column_stack([labels, estimates]))


def test_too_few_rows_for_density_marks_only_warns():
    make_files((1,), n_rows=8)
    result = attempt("train -s 2 -b 1 train")
    assert result.returncode == 0
    assert "too few" in result.stderr
    assert "prob_density_marks" not in header("train.model")


def test_density_marks_are_the_middles_of_equally_filled_bins():
    marks = density_marks(np.array([*range(-10, 0), 2.0, 4, 6, 8, 10]))
    assert_array_equal(marks, [-9, -7, -5, -3, -1, 1, 3, 5, 7, 9])
    chances = normal_probabilities(np.array([-20.0, -9, 0, 8, 9, 20]), marks)
    assert_array_equal(chances, [0.001, 0.1, 0.5, 0.9, 0.999, 0.999])


def test_laplace_scale_leaves_out_wild_errors():
    assert laplace_scale(np.array([1.0, -3] * 50 + [100])) == 2
    assert laplace_scale(np.zeros(3)) == 0


def test_a_model_saved_in_python_takes_index_i_as_column_i():
    X, y = make_files(n_rows=40)
    model = widemargin.SVC().fit(X[:40], y[:40])
    widemargin.save(model, "model")
    many = np.random.default_rng(1).normal(size=(5000, 4))  # more than one block of rows
    write("many", many, np.zeros(5000), first_index=0)
    ours("predict many model out")
    assert_array_equal(np.loadtxt("out"), model.predict(many))
    assert "columns 0 to 3" in attempt("predict test model out").stderr

    widemargin.save(model.fit(X, np.where(y == 1, "a", "b")), "model")
    assert "not numbers" in refusal("predict many model out")
