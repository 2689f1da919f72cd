"""The budget form: minimise ½‖β‖² subject to yᵢf(xᵢ) ≥ 1 − εᵢ, εᵢ ≥ 0 and Σwᵢεᵢ ≤ B.

C is the multiplier of the last constraint, so the answer is the penalty form's at the C whose total
slack S(C) equals B. S is continuous, piecewise linear and never rises. It starts from twice the
lighter class's weight at C = 0, where β = 0, and ends at the least slack that any f has. Where it
is flat, β is the same all along, so any C of the stretch will do; but a flat stretch may be
followed by a fall, so only the limit of float64 shows that a budget is out of reach.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np

from widemargin.core.convergence import NotSeparableError, Report, Stop
from widemargin.core.inputs import Floats
from widemargin.core.model import Model
from widemargin.core.training import Progress, Trainer
from widemargin.core.weights import require_two_classes

# C is measured in units of 1 / (total weight × the rows' variance in feature space). At the last
# value, the rounding error of f is larger than the margin.
_FIRST_C, _LAST_C = 100.0, 1e17
_LAST_START = 1e8  # a warm start beyond this is more likely to slow the search than to speed it
_STRIDE = 8.0  # between values of C, until the budget is bracketed
_FINEST_TOL = 1e-10
_MOST_REFINEMENTS = 100
_VARIANCE_ROWS = 128
# The time spent on the usable range of a budget that is already known to be refused.
_RANGE_SECONDS = 1.0


@dataclass(frozen=True)
class _Point:
    """A solution of the penalty form."""

    C: float
    coefficients: Floats  # one for each row
    slack: float
    model: Model | None = None  # None at C = 0


def total_weight(trainer: Trainer) -> float:
    return float(trainer.row_weights(trainer.sample_weight).sum())


def total_slack(trainer: Trainer, model: Model) -> float:
    """Σwᵢεᵢ over the training rows."""
    values = model.decision_values(trainer.X, trainer.parameters.n_jobs)[:, 0]
    slack = np.maximum(0, 1 - np.where(trainer.y == 1, values, -values))
    return float((trainer.row_weights(trainer.sample_weight) * slack).sum())


def fit_budget(
    trainer: Trainer, budget: float, start: Model | None = None, progress: Progress | None = None
) -> Model:
    """The two-class model with the widest margin within the budget; its C is the equivalent one.

    Its total slack is within tol × budget of the budget. The search begins at `start`, if given.
    """
    path = _Path(trainer, budget, progress)
    if budget >= path.origin.slack:
        path.refuse_quickly(ValueError, "is so large that β = 0 meets it, which leaves no boundary")
    if budget > 0:
        return path.solve(start)
    return path.hard_margin() or path.refuse_quickly(
        NotSeparableError, "asks for a hard margin, but this kernel cannot separate the classes"
    )


def _report(point: _Point) -> Report:
    assert point.model is not None
    assert point.model.report is not None
    return point.model.report


def _rounded(value: float, direction: np.ufunc) -> str:
    """Six digits, rounded towards the inside of the range."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 5) if value > 0 else 1
    return f"{direction(round(value / unit, 3)) * unit:.6g}"


class _Path:
    """The penalty form's solutions as C varies, searched for one total slack."""

    def __init__(self, trainer: Trainer, budget: float, progress: Progress | None) -> None:
        self.trainer, self.budget, self.progress = trainer, budget, progress
        self.tol = trainer.parameters.tol
        self.weights = trainer.row_weights(trainer.sample_weight)
        self.weight = total_weight(trainer)
        totals = trainer.class_totals(self.weights)
        require_two_classes(totals)
        self.origin = _Point(0.0, np.zeros(trainer.n_rows), 2 * float(totals.min()))
        self.least_slack = self.origin.slack

    def solve(self, start: Model | None) -> Model:
        self.trainer.share_kernel_values()
        low = self.origin
        for point in self._ascend(start):
            if self._ends_search(point):
                return self._finish(point)
            if point.slack < self.budget:
                return self._refine(low, point)
            low = point
        # A budget that is lost in the rounding of f is as good as none.
        if self.least_slack <= self.tol * self.weight and (model := self.hard_margin()):
            return model
        self._refuse(ValueError, "is too small: no boundary of this kernel has so little slack")

    def hard_margin(self) -> Model | None:
        try:
            parameters = replace(self.trainer.parameters, C=math.inf)
            return self.trainer.fit(parameters, progress=self.progress)
        except NotSeparableError:
            return None

    def refuse_quickly(self, error: type[ValueError], fault: str) -> NoReturn:
        self.trainer.limit_time(_RANGE_SECONDS)
        asked, self.budget = self.budget, 0.0
        for point in self._ascend():
            if _report(point).stops[0] in (Stop.STEP_LIMIT, Stop.TIME_LIMIT):
                fault += " (the search for the least usable budget was cut short)"
                break
            if self._meets_budget(point):
                self.least_slack = 0.0
                break
        self.budget = asked
        self._refuse(error, fault)

    def _refuse(self, error: type[ValueError], fault: str) -> NoReturn:
        least, most = self.least_slack, self.origin.slack
        if least >= most * (1 - 1e-9):
            advice = "No usable budget was found, as no boundary did better than β = 0."
        else:
            total, per_row = (
                f"from {_rounded(least / unit, np.ceil)} to below {_rounded(most / unit, np.floor)}"
                for unit in (1, self.weight)
            )
            advice = f"The usable range is {total} (budget_per_row {per_row})."
        raise error(f"A budget of {self.budget:g} {fault}. {advice}")

    def _ascend(self, start: Model | None = None) -> Iterator[_Point]:
        """Solutions for growing C, for as long as float64 can find them."""
        unit = 1 / (self.weight * self._feature_variance())
        before = last = self.origin
        C = _FIRST_C * unit
        if start is not None and unit < start.parameters.C < _LAST_START * unit:
            C = start.parameters.C
        while _LAST_C * unit >= C:
            before, last = last, self._evaluate(C, before, last, start)
            start = None
            yield last
            if self._fell_short(last):
                return
            C *= _STRIDE

    def _refine(self, low: _Point, high: _Point) -> Model:
        """False position with the Illinois rule; exact once both ends are on one linear piece."""
        above, below = low.slack - self.budget, self.budget - high.slack
        was_low = None
        for _ in range(_MOST_REFINEMENTS):
            C = float(low.C + (high.C - low.C) * above / (above + below))
            if not low.C < C < high.C:
                break
            point = self._evaluate(C, low, high)
            if self._ends_search(point):
                return self._finish(point)
            is_low = point.slack > self.budget
            damping = 0.5 if is_low == was_low else 1.0
            if is_low:
                low, above, below = point, point.slack - self.budget, below * damping
            else:
                high, above, below = point, above * damping, self.budget - point.slack
            was_low = is_low
        if low.model and _report(low).converged and _report(high).converged:
            raise ValueError(
                f"No model spends a budget of {self.budget:g}: the total slack jumps from "
                f"{low.slack:g} to {high.slack:g} at C={high.C:g}. That can happen if the kernel "
                "is not positive semi-definite, like the sigmoid; choose another kernel or budget."
            )
        return self._finish(high, Stop.PRECISION)

    def _evaluate(
        self, C: float, first: _Point, second: _Point, start: Model | None = None
    ) -> _Point:
        """Solve at C, starting on the line through two solutions, only as finely as is needed."""
        guess = second.coefficients
        if first is not second:
            share = (C - first.C) / (second.C - first.C)
            guess = first.coefficients + share * (guess - first.coefficients)
        tol = self.tol
        while True:
            parameters = replace(self.trainer.parameters, C=C, tol=tol)
            if second.model is not None:
                every_row = np.arange(len(guess), dtype=np.int32)
                start = replace(
                    second.model, parameters=parameters, support=every_row, dual_coef=guess[None]
                )
            model = self.trainer.fit(parameters, start=start, progress=self.progress)
            guess = np.zeros(len(guess))
            guess[model.support] = model.dual_coef[0]
            point = second = _Point(C, guess, total_slack(self.trainer, model), model)
            self.least_slack = min(self.least_slack, point.slack)
            # A KKT gap g moves each row's slack by about g, which must not blur the comparison.
            needed = max(abs(point.slack - self.budget), self._allowance(point)) / self.weight
            report = _report(point)
            if not report.converged or min(tol, report.gaps[0]) <= needed or tol <= _FINEST_TOL:
                return point
            tol = max(needed / 4, _FINEST_TOL)

    def _allowance(self, point: _Point) -> float:
        """How far the slack may be from the budget: an error e moves ½‖β‖² by C × e."""
        report = _report(point)
        for_margin = self.tol * report.squared_norms[0] / point.C
        if not report.converged:  # so no finer answer is to be had
            for_margin = max(for_margin, self.weight * report.gaps[0])
        return max(min(self.tol * self.budget, for_margin), self.weight * _FINEST_TOL)

    def _meets_budget(self, point: _Point) -> bool:
        return abs(point.slack - self.budget) <= self._allowance(point)

    def _fell_short(self, point: _Point) -> bool:
        """Whether the fit missed the caller's tol, rather than just a finer one."""
        report = _report(point)
        return not report.converged and not report.gaps[0] <= self.tol

    def _ends_search(self, point: _Point) -> bool:
        limited = _report(point).stops[0] in (Stop.STEP_LIMIT, Stop.TIME_LIMIT)
        return limited or self._meets_budget(point)

    def _finish(self, point: _Point, stop: Stop | None = None) -> Model:
        assert point.model is not None
        report = _report(point)
        if stop is None and self._meets_budget(point) and not self._fell_short(point):
            stop = Stop.CONVERGED
        if stop is not None:
            report = replace(report, stops=np.array([stop], np.uint8))
        parameters = replace(self.trainer.parameters, C=point.C)
        return replace(point.model, parameters=parameters, report=report)

    def _feature_variance(self) -> float:
        """The mean of ‖φ(x) − its mean‖², from a sample of the rows."""
        rows = np.flatnonzero(self.weights)
        rows = rows[:: math.ceil(len(rows) / _VARIANCE_ROWS)]
        K, shares = self.trainer.kernel_block(rows), self.weights[rows] / self.weights[rows].sum()
        variance = abs(float(shares @ K.diagonal() - shares @ K @ shares))
        return max(variance, 1e-12 * float(np.abs(K).max())) or 1.0
