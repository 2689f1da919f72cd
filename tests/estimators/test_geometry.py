"""Margins and slacks, on problems that can be solved on paper."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from widemargin import SVC, NotSeparableError, NuSVC


def test_the_maximal_margin_is_half_the_distance_between_the_classes():
    fitted = SVC(C=np.inf, kernel="linear").fit([[0, 0], [-2, 1], [3, 4], [9, 3]], list("aabb"))
    assert isinstance(fitted.margin_, float)
    assert fitted.margin_ == pytest.approx(2.5, rel=1e-3)
    rows = np.outer([-1, 0.25, 0.75, 0.75], [3, 4])
    assert_allclose(fitted.slack(rows, list("aaab")), [0, 0.5, 1.5, 0.5], atol=2e-3)
    with pytest.raises(ValueError, match="label 'c'"):
        fitted.slack(rows, list("aabc"))


def test_each_pair_has_its_margin_and_slack():
    fitted = SVC(C=np.inf, kernel="linear").fit([[0], [2], [8]], [0, 1, 2])
    assert_allclose(fitted.margin_, [1, 4, 3])
    assert_allclose(fitted.slack([[2], [5]], [0, 2]), [[2, 0.5, 0], [0, 0.75, 1]], atol=1e-9)


def test_overlapping_classes_have_no_hard_margin(noisy):
    with pytest.raises(NotSeparableError, match="finite C"):
        SVC(C=np.inf, kernel="linear").fit(*noisy)


def test_margin_and_slack_make_up_the_primal_objective(noisy):
    fitted = SVC(C=2, tol=1e-9).fit(*noisy)
    primal = 0.5 / fitted.margin_**2 + 2 * fitted.slack(*noisy).sum()
    assert primal == pytest.approx(-fitted.dual_objective_)


@pytest.mark.parametrize("cls", [SVC, NuSVC])
def test_a_model_trained_elsewhere_has_its_margin(cls, iris):
    fitted = cls(kernel="linear").fit(*iris)
    imported = cls.from_model(replace(fitted.to_model(), report=None))
    for estimator in fitted, imported:
        assert_allclose(estimator.margin_, 1 / np.linalg.norm(fitted.coef_, axis=1), rtol=1e-5)
    assert np.isnan(imported.kkt_gap_)
