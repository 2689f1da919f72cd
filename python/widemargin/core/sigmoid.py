"""Platt's sigmoid, P(positive | f) = 1 / (1 + exp(A f + B)), fitted to many pairs at once.

The cross-entropy is convex in (A, B), so Newton's method with step halving finds its minimum.
All pairs' values lie end to end in one array, so a step costs a fixed number of NumPy calls.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from widemargin.core.inputs import Floats

_MAX_STEPS = 100
# Of the mean loss. One more full step follows, which squares the error.
_DECREMENT = 1e-6
_RIDGE = 1e-12
# Decision values have their margin at ±1; a smaller spread than this is rounding.
_LEAST_SPREAD = 1e-12
# Beyond this, log(1 + exp(z)) is z in float64.
_SATURATION = 40.0


def sigmoid(z: Floats) -> Floats:
    """1 / (1 + exp(z)), without overflow."""
    return 1 / (1 + np.exp(np.minimum(z, 700.0)))


def fit_sigmoids(
    values: Floats, targets: Floats, weights: Floats, sizes: NDArray[np.intp]
) -> tuple[Floats, Floats]:
    """A ≤ 0 and B for each run of `sizes` entries. Targets lie in (0, 1); weights are positive."""
    starts = sizes.cumsum() - sizes

    def sums(terms: Floats) -> Floats:
        return np.add.reduceat(terms, starts, axis=-1)

    # In terms of the standardised values u, the exponent is z = slope · u + level.
    weights = weights / sums(weights).repeat(sizes)
    mean = sums(weights * values)
    u = values - mean.repeat(sizes)
    weighted_u = weights * u
    spread = np.sqrt(sums(weighted_u * u))
    covariance = sums(weighted_u * targets)
    # Values that point the wrong way, as a handful can by chance, give a flat sigmoid.
    scale = ((covariance > 0) & (spread > _LEAST_SPREAD)) / np.maximum(spread, _LEAST_SPREAD)
    u *= scale.repeat(sizes)
    powers = np.array([weights, weights * u, weights * u * u])
    prior, target_moment = sums(weights * targets), covariance * scale
    terms = np.empty((6, len(u)))

    def evaluate(point: Floats) -> tuple[Floats, Floats, Floats]:
        """The loss, Newton's step, and the decrement that it predicts."""
        level, slope = point
        z = slope.repeat(sizes) * u + level.repeat(sizes)
        odds = np.exp(np.minimum(z, _SATURATION))
        denominator = odds + 1
        p = 1 / denominator
        np.multiply(weights, np.maximum(np.log(denominator), z), out=terms[0])
        np.multiply(powers[:2], p, out=terms[1:3])
        np.multiply(powers, odds * p * p, out=terms[3:])
        softplus, p0, p1, h0, h1, h2 = sums(terms)
        g0, g1 = prior - p0, target_moment - p1
        h0, h2 = h0 + _RIDGE, h2 + _RIDGE
        step = np.array([h1 * g1 - h2 * g0, h1 * g0 - h0 * g1]) / (h0 * h2 - h1 * h1)
        loss = softplus + (prior - 1) * level + target_moment * slope
        return loss, step, -(g0 * step[0] + g1 * step[1])

    # Start from linear discriminant analysis, tempered where the classes are far apart.
    variance = prior * (1 - prior)
    slope = -target_moment / (1.1 * variance - 0.8 * target_moment**2)
    point = np.array([np.log(1 / prior - 1), slope])
    loss, step, decrement = evaluate(point)
    for _ in range(_MAX_STEPS):
        running = decrement > _DECREMENT * loss
        if not running.any():
            point = point + step
            break
        trial = point + step
        new_loss, new_step, new_decrement = evaluate(trial)
        better = new_loss <= loss
        if better.all():
            point, loss, step, decrement = trial, new_loss, new_step, new_decrement
        else:
            point, step = np.where(better, trial, point), np.where(better, new_step, step / 2)
            loss = np.where(better, new_loss, loss)
            decrement = np.where(better, new_decrement, decrement)
    a = point[1] * scale
    return a, point[0] - a * mean
