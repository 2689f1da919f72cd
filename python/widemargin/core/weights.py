"""Class weights, and what they leave feasible."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widemargin.core.inputs import Floats
from widemargin.core.parameters import ParameterError

ClassWeight = Mapping[Any, float] | str | None


def weigh_classes(class_weight: ClassWeight, classes: NDArray[Any], totals: Floats) -> Floats:
    """Each class's factor, given the total sample weight of each."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        present = totals > 0
        share = totals.sum() / present.sum()
        return np.divide(share, totals, out=np.zeros(len(classes)), where=present)
    if not isinstance(class_weight, Mapping):
        raise ParameterError(
            "The 'class_weight' parameter must be 'balanced', a dict or None. "
            f"Got {class_weight!r} instead."
        )
    labels = classes.tolist()
    unweighted = [label for label in labels if label not in class_weight]
    # A fold may lack a class, but unused keys together with unweighted classes look like a typo.
    if unweighted and len(labels) - len(unweighted) < len(class_weight):
        raise ValueError(f"The classes, {unweighted}, are not in class_weight")
    factors = np.array([class_weight.get(label, 1.0) for label in labels], np.float64)
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError(f"class_weight must be finite and not negative. Got {class_weight!r}.")
    return factors


def require_two_classes(totals: Floats) -> None:
    if np.count_nonzero(totals) < 2:
        raise ValueError(
            "Invalid input - all samples with positive weights belong to the same class; "
            "at least two classes need weight."
        )


def largest_nu(totals: Floats) -> float:
    """Each class of a pair must be able to carry ν/2 of the pair's weight."""
    lightest, heaviest = totals[totals > 0].min(), totals.max()
    return float(2 * lightest / (lightest + heaviest))


def is_feasible_nu(nu: float, totals: Floats) -> bool:
    return nu <= largest_nu(totals) * (1 + 1e-12)


def require_feasible_nu(nu: float, totals: Floats) -> None:
    if not is_feasible_nu(nu, totals):
        largest = largest_nu(totals)
        digits = 3 - math.floor(math.log10(largest))
        shown = math.floor(largest * 10**digits * (1 + 1e-13)) / 10**digits
        raise ValueError(
            f"specified nu is infeasible: the largest feasible nu is {shown:g}, twice the lightest "
            f"class's share of its weight and the heaviest's together. Got {nu!r}."
        )
