"""What to train, and how far to take it."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

Kind = Literal["c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr"]
KernelFunction = Callable[[Any, Any], Any]

KINDS = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")
KERNEL_NAMES = ("linear", "poly", "rbf", "laplacian", "sigmoid", "precomputed")


class ParameterError(ValueError, TypeError):
    """A parameter has the wrong type or value; it is both errors, as in scikit-learn."""


def _real(value: Any) -> bool:
    return isinstance(value, (float, int, Real))  # the abstract class is slow to ask


def _whole(value: Any) -> bool:
    return isinstance(value, (int, Integral))


def _among(value: Any, names: tuple[str, ...]) -> bool:
    return isinstance(value, str) and value in names


_POSITIVE = (lambda v: _real(v) and 0 < v < math.inf, "a positive finite number")
_RULES: dict[str, tuple[Callable[[Any], Any], str]] = {
    "kind": (lambda v: _among(v, KINDS), f"one of {KINDS}"),
    "kernel": (
        lambda v: callable(v) or _among(v, KERNEL_NAMES),
        f"a callable or one of {KERNEL_NAMES}",
    ),
    "C": (lambda v: _real(v) and v > 0, "a positive number"),
    "nu": (lambda v: _real(v) and 0 < v <= 1, "a number in the range (0, 1]"),
    "epsilon": (lambda v: _real(v) and 0 <= v < math.inf, "a finite number, at least 0"),
    "degree": (lambda v: _whole(v) and 0 <= v < 2**31, "an integer, at least 0"),
    "gamma": (
        lambda v: _among(v, ("scale", "auto")) or (_real(v) and 0 <= v < math.inf),
        "'scale', 'auto' or a finite number, at least 0",
    ),
    "coef0": (lambda v: _real(v) and math.isfinite(v), "a finite number"),
    "tol": _POSITIVE,
    "shrinking": (lambda v: isinstance(v, (bool, np.bool_)), "True or False"),
    "cache_size": _POSITIVE,
    "max_iter": (lambda v: _whole(v) and v >= -1, "an integer, or -1 for no limit"),
    "max_time": (lambda v: v is None or (_real(v) and v > 0), "None or a positive number"),
    "n_jobs": (lambda v: v is None or (_whole(v) and v != 0), "None or a non-zero integer"),
}


@dataclass(frozen=True)
class Parameters:
    """scikit-learn's parameters, with its meanings; a kind ignores those that it has no use for."""

    kind: Kind = "c_svc"
    kernel: str | KernelFunction = "rbf"
    C: float = 1.0
    nu: float = 0.5
    epsilon: float = 0.1
    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0
    tol: float = 1e-3
    shrinking: bool = True
    cache_size: float = 200.0  # megabytes
    max_iter: int = -1  # pair updates, for each pair of classes
    max_time: float | None = None  # seconds
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        for name, (accepts, expected) in _RULES.items():
            value = getattr(self, name)
            if not accepts(value):
                raise ParameterError(
                    f"The {name!r} parameter must be {expected}. Got {value!r} instead."
                )
        if math.isinf(self.C) and self.regresses:
            raise ParameterError(
                "The 'C' parameter must be finite for regression. Got inf instead."
            )

    @property
    def classifies(self) -> bool:
        return self.kind in ("c_svc", "nu_svc")

    @property
    def regresses(self) -> bool:
        return self.kind in ("epsilon_svr", "nu_svr")

    @property
    def is_hard_margin(self) -> bool:
        return self.kind == "c_svc" and math.isinf(self.C)

    @property
    def cache_bytes(self) -> int:
        return min(int(self.cache_size * 2**20), 2**62)
