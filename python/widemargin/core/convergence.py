"""How a fit ended, and what to tell the user when it fell short."""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from widemargin.core.inputs import Floats
from widemargin.core.parameters import Parameters


class NotSeparableError(ValueError):
    """A hard margin was asked for, but the classes' convex hulls meet."""


class Stop(IntEnum):
    """Why the solver stopped; the numbers are those of `Stop` in csrc/solver/solver.hpp."""

    CONVERGED = 0
    STEP_LIMIT = 1
    TIME_LIMIT = 2
    PRECISION = 3
    STALLED = 4
    NO_MARGIN = 5


@dataclass(frozen=True)
class Report:
    """One entry for each pair of classes, or a single entry."""

    gaps: Floats  # the largest KKT violation in float64, in units of the decision function
    objectives: Floats  # of the dual, written as a minimisation
    squared_norms: Floats  # ‖β‖², of the weight vector in feature space
    steps: NDArray[np.int64]
    stops: NDArray[np.uint8]

    @property
    def converged(self) -> bool:
        return not self.stops.any()


_RESCALE = "Scale the features, for example with StandardScaler"


def _cause_and_remedy(stop: Stop, parameters: Parameters) -> tuple[str, str]:
    if stop == Stop.STEP_LIMIT:
        return f"it reached max_iter={parameters.max_iter}", f"{_RESCALE}, or raise max_iter"
    if stop == Stop.TIME_LIMIT:
        return f"it reached max_time={parameters.max_time}", f"{_RESCALE}, or raise max_time"
    if stop == Stop.NO_MARGIN and parameters.kind == "one_class":
        cause = "the rows surround the origin, so the best boundary is f = 0 everywhere"
        return cause, "Use the RBF kernel, or do not centre the features"
    if stop == Stop.NO_MARGIN:
        return f"the classes overlap too much to leave a margin at nu={parameters.nu}", "Raise nu"
    if parameters.is_hard_margin:
        ease = "use a finite C"
    elif parameters.regresses:
        ease = "scale the targets, lower C"
    else:
        ease = "raise nu" if parameters.kind in ("nu_svc", "one_class") else "lower C"
    if parameters.kernel == "poly":
        ease += ", lower gamma or degree"
    cause = "float64 rounding is as large as tol" if stop == Stop.PRECISION else "it stalled"
    return cause, f"{_RESCALE}, {ease}, or raise tol"


def _tightening(gap: float, parameters: Parameters) -> str:
    """Why a gap below tol can still fall short."""
    if not gap <= parameters.tol:
        return ""
    if parameters.regresses:
        return " times min(1, std y)"
    return " times min(1, |rho|)" if parameters.kind == "one_class" else ""


def _margin_bounds(gap: float, objective: float, squared_norm: float) -> str:
    """The model's own worst row bounds the best margin below, and its two hull points above."""
    if squared_norm <= 0:
        return ""
    norm = math.sqrt(squared_norm)
    total_coefficient = squared_norm / 2 - objective
    lowest, highest = max(0.0, 1 - gap / 2) / norm, norm / total_coefficient
    return f" The widest margin lies between {lowest:.3g} and {highest:.3g}."


def shortfall(report: Report, parameters: Parameters) -> str | None:
    """The text of a convergence warning, if the fit needs one."""
    if report.converged:
        return None
    failed = np.flatnonzero(report.stops)
    worst = failed[report.gaps[failed].argmax()]
    cause, remedy = _cause_and_remedy(Stop(report.stops[worst]), parameters)
    message = (
        f"Solver terminated early: {cause}. The KKT gap is {report.gaps[worst]:.3g}, "
        f"for tol={parameters.tol:g}{_tightening(report.gaps[worst], parameters)}. {remedy}."
    )
    if parameters.is_hard_margin:
        message += _margin_bounds(
            report.gaps[worst], report.objectives[worst], report.squared_norms[worst]
        )
    return message
