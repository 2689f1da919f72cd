"""The settings that a search tries, by default centred on the scale of the data."""

import math
from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from widemargin.core.inputs import Floats, as_targets, as_weights, count_rows
from widemargin.core.kernels import as_kernel_input, entry_variance, scale_gamma
from widemargin.core.parameters import KernelFunction, ParameterError, Parameters
from widemargin.core.runtime import thread_count

# The values themselves, or how many to spread over the default range.
Axis = int | float | str | Iterable[Any]
Kernels = str | KernelFunction | Iterable[str | KernelFunction]

DEFAULT_CS = 7
DEFAULT_GAMMAS = 6

# Default ranges, as powers of two times the unit that the data gives.
_C_POWERS = (-3, 9)
_GAMMA_POWERS = {"rbf": (-6, 4), "laplacian": (-6, 4), "poly": (-3, 2), "sigmoid": (-5, 0)}


def uses_gamma(kernel: str | KernelFunction) -> bool:
    return isinstance(kernel, str) and kernel in _GAMMA_POWERS


def as_list(values: Any, name: str) -> list[Any]:
    if isinstance(values, (np.ndarray, np.generic)):
        values = values.tolist()
    listed = [values] if isinstance(values, str) or not np.iterable(values) else list(values)
    if not listed:
        raise ParameterError(f"The {name!r} parameter must hold at least one value.")
    return listed


def _ladder(count: Any, name: str, unit: float, powers: tuple[int, int]) -> list[float]:
    if count < 1:
        raise ParameterError(
            f"The {name!r} parameter must be a list of values, or their number, at least 1. "
            f"Got {count!r} instead."
        )
    exponents = np.linspace(*powers, count) if count > 1 else np.zeros(1)
    return (unit * 2.0**exponents).tolist()


def _unit_gamma(kernel: Any, X: Any, weights: Floats, threads: int) -> float:
    """The γ that brings the kernel's typical argument to about 1."""
    n_features = X.shape[1]
    spread = entry_variance(X, weights, threads)
    if kernel in ("poly", "sigmoid"):  # dot products grow with the mean too
        dense = isinstance(X, np.ndarray)
        total = weights @ X.sum(axis=1) if dense else weights[X.entry_rows()] @ X.data
        spread += float(total / (weights.sum() * n_features)) ** 2
    return scale_gamma(n_features, math.sqrt(spread) if kernel == "laplacian" else spread)


def _unit_c(parameters: Parameters, X: Any, y: Any, weights: Floats, threads: int) -> float:
    """f is a sum of coefficients up to C times kernel values, and must reach the size of y."""
    unit = 1.0
    if parameters.regresses:
        targets = as_targets(y, len(weights))[:, None]
        unit = math.sqrt(entry_variance(targets, weights, threads)) or 1.0
    if parameters.kernel == "linear":
        unit *= _unit_gamma("linear", X, weights, threads)
    elif parameters.kernel == "precomputed":
        unit /= float(np.average(np.abs(X.diagonal()), weights=weights)) or 1.0
    return unit


def make_grid(
    X: Any,
    y: ArrayLike | None,
    parameters: Parameters,
    Cs: Axis = DEFAULT_CS,
    gammas: Axis = DEFAULT_GAMMAS,
    kernels: Kernels | None = None,
    sample_weight: ArrayLike | None = None,
) -> list[Parameters]:
    """`parameters` with every combination of the values, in the order of scikit-learn's grids.

    C varies slowest and the kernel fastest. A kernel without a γ appears once for each C.
    """
    threads = thread_count(parameters.n_jobs)
    kernels = as_list(parameters.kernel if kernels is None else kernels, "kernels")
    if "precomputed" in kernels and len(kernels) > 1:
        raise ParameterError(
            "'precomputed' cannot be searched with other kernels, which take X as features."
        )
    Cs, gammas = (
        axis if isinstance(axis, Integral) else as_list(axis, name)
        for axis, name in ((Cs, "Cs"), (gammas, "gammas"))
    )
    placed = []
    for k, kernel in enumerate(kernels):
        base = replace(parameters, kernel=kernel)
        rows = as_kernel_input(X, kernel, threads, training=True)
        weights = as_weights(sample_weight, count_rows(rows))
        own_cs, own_gammas = Cs, gammas if uses_gamma(kernel) else [base.gamma]
        if not isinstance(own_cs, list):
            own_cs = _ladder(Cs, "Cs", _unit_c(base, rows, y, weights, threads), _C_POWERS)
        if not isinstance(own_gammas, list):
            unit = _unit_gamma(kernel, rows, weights, threads)
            own_gammas = _ladder(gammas, "gammas", unit, _GAMMA_POWERS[str(kernel)])
        placed += [
            ((c, g, k), replace(base, C=C, gamma=gamma))
            for c, C in enumerate(own_cs)
            for g, gamma in enumerate(own_gammas)
        ]
    return [candidate for _, candidate in sorted(placed, key=lambda entry: entry[0])]


def searched_values(candidate: Parameters) -> dict[str, Any]:
    """What tells one point of a grid from the others."""
    gamma = {"gamma": candidate.gamma} if uses_gamma(candidate.kernel) else {}
    return {"C": candidate.C, **gamma, "kernel": candidate.kernel}
