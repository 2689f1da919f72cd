"""What to train, and how far to take it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal, get_args

import numpy as np

Kind = Literal["c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr"]
KernelFunction = Callable[[Any, Any], Any]
Rule = tuple[Callable[[Any], Any], str]  # a test of a value, and what it accepts in words

KINDS = get_args(Kind)
KERNEL_NAMES = ("linear", "poly", "rbf", "laplacian", "sigmoid", "precomputed")


class ParameterError(ValueError, TypeError):
    """A parameter has the wrong type or value; it is both errors, as in scikit-learn."""


def _real(value: Any) -> bool:
    return isinstance(value, (float, int, Real))  # the abstract class is slow to ask


def _whole(value: Any) -> bool:
    return isinstance(value, (int, Integral))


def is_count(value: Any) -> bool:
    return _whole(value) and value >= 0


def is_flag(value: Any) -> bool:
    return isinstance(value, (bool, np.bool_))


def is_size(value: Any) -> bool:
    return _real(value) and 0 <= value < math.inf


def check_rules(owner: object, rules: Mapping[str, Rule]) -> None:
    """Check those of the named attributes that the owner has."""
    for name, (accepts, expected) in rules.items():
        if hasattr(owner, name) and not accepts(value := getattr(owner, name)):
            raise ParameterError(
                f"The {name!r} parameter must be {expected}. Got {value!r} instead."
            )


def _among(value: Any, names: tuple[str, ...]) -> bool:
    return isinstance(value, str) and value in names


FLAG = (is_flag, "True or False")
_POSITIVE = (lambda v: _real(v) and 0 < v < math.inf, "a positive finite number")
_RULES: dict[str, Rule] = {
    "kind": (lambda v: _among(v, KINDS), f"one of {KINDS}"),
    "kernel": (
        lambda v: callable(v) or _among(v, KERNEL_NAMES),
        f"a callable or one of {KERNEL_NAMES}",
    ),
    "C": (lambda v: _real(v) and v > 0, "a positive number"),
    "nu": (lambda v: _real(v) and 0 < v <= 1, "a number in the range (0, 1]"),
    "epsilon": (is_size, "a finite number, at least 0"),
    "degree": (lambda v: is_count(v) and v < 2**31, "an integer, at least 0"),
    "gamma": (
        lambda v: _among(v, ("scale", "auto")) or is_size(v),
        "'scale', 'auto' or a finite number, at least 0",
    ),
    "coef0": (lambda v: _real(v) and math.isfinite(v), "a finite number"),
    "tol": _POSITIVE,
    "shrinking": FLAG,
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
        for name, value in vars(self).items():
            if isinstance(value, np.generic):  # whose narrow types would overflow or round
                object.__setattr__(self, name, value.item())
        check_rules(self, _RULES)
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
