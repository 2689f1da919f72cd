"""The driver's loop: solve on the rows held, ask the chunks which rows object, and add those.

A row that is not held has coefficient zero, so a solution on the held rows is feasible for the
whole problem. No row is dropped, and each round adds one or is the last, so the loop ends.
"""

import logging
import math
import time
from dataclasses import replace
from itertools import count

import numpy as np
from numpy.typing import NDArray

from widemargin.core import Model, Parameters, Trainer
from widemargin.core.convergence import Stop
from widemargin.core.inputs import Floats, as_weights, encode_labels
from widemargin.core.kernels import scale_gamma
from widemargin.core.pairs import class_blocks
from widemargin.core.training import Progress
from widemargin.core.weights import ClassWeight, weigh_classes
from widemargin.dask.arrays import Partition
from widemargin.dask.chunks import Moments, Summary, merge, pooled_variance, summarise
from widemargin.dask.scan import Findings, Query, scan

# The first sample's size, and the least that a round may add: solving for so many takes about as
# long as scheduling a round.
BATCH_ROWS = 2048
# While the model is rough, violators are easy to find. The first round tests about this many rows,
# and each later one this many times more, until all are tested.
FIRST_TESTED_ROWS = 2**16
_TESTED_GROWTH = 4
# The held rows are solved this much tighter, so that rounding does not fail them in the scan.
_HEADROOM = 0.9

logger = logging.getLogger("widemargin.dask")


def _target_unit(parts: list[Moments]) -> float:
    """The solver holds a regression to tol · min(1, std y)."""
    return min(1.0, math.sqrt(pooled_variance(parts))) or 1.0


class Driver:
    """One fit. `max_time` counts from `started`, a reading of `time.monotonic`."""

    def __init__(
        self, data: Partition, parameters: Parameters, class_weight: ClassWeight, started: float
    ) -> None:
        self._data = data
        self._parameters = parameters
        self._deadline = started + (parameters.max_time or math.inf)
        sample_sizes = np.ceil(BATCH_ROWS * data.shares).astype(int).tolist()
        summaries: list[Summary] = data.map(summarise, parameters.classifies, sample_sizes)
        entries = [summary.entries for summary in summaries]
        as_weights([each.weight for each in entries], len(entries))  # refuses if all are zero

        self._classes, self.class_factors = None, np.ones(1)
        self._tolerance = parameters.tol
        if parameters.classifies:
            labels = np.concatenate([summary.labels for summary in summaries])
            self._classes, codes = encode_labels(labels, len(labels))
            weights = np.concatenate([summary.label_weights for summary in summaries])
            totals = np.bincount(codes, weights).astype(np.float64, copy=False)
            self.class_factors = weigh_classes(class_weight, self._classes, totals)
        else:
            self._tolerance *= _target_unit([each.targets for each in summaries if each.targets])

        self._held = merge([summary.sample for summary in summaries])
        self._gamma = parameters.gamma
        if self._gamma == "scale":
            self._gamma = scale_gamma(self._held.X.shape[1], pooled_variance(entries))

    def fit(self, progress: Progress | None = None) -> Model:
        model, findings = None, None
        stride = max(1, self._data.n_rows // FIRST_TESTED_ROWS)
        for number in count(1):
            model = self._solve(model)
            limit = self._limit_reached(model)
            stride = 1 if limit else stride  # the last round reports the gap over all the rows
            findings = self._scan(model, stride, findings)
            extremes = np.max([each.extremes for each in findings], axis=0)
            gap = float(_gaps(extremes).max())
            logger.info(
                "Round %d: %d rows held, %d support vectors, gap %.3g over 1/%d of the rows",
                *(number, len(self._held), len(model.support), gap, stride),
            )
            if progress:
                progress(0, 1, gap)
            has_violators = any(each.violators.any() for each in findings)
            if stride == 1 and (gap <= self._tolerance or limit or not has_violators):
                break
            self._held = merge([self._held, *(each.rows for each in findings)])
            stride = max(1, stride // _TESTED_GROWTH)
        if progress:
            progress(1, 1, gap)
        assert model is not None
        return self._certified(model, extremes, limit)

    def _solve(self, last: Model | None) -> Model:
        """The optimum on the held rows, as a model of the whole training set."""
        held, own = self._held, self._parameters
        weights, tol = held.weights, _HEADROOM * self._tolerance
        if self._classes is None:
            tol /= _target_unit([Moments.of(held.y[:, None], weights)])
        else:
            weights = weights * self.class_factors[self._classes.searchsorted(held.y)]
        steps = last.report.steps if last and last.report else np.zeros(1, np.int64)
        parameters = replace(
            own,
            gamma=self._gamma,
            tol=tol,
            max_iter=-1 if own.max_iter < 0 else max(0, own.max_iter - int(steps.max())),
            max_time=max(self._deadline - time.monotonic(), math.ulp(0)),
        )
        start = last and _renumbered(last, held.numbers.searchsorted(last.support), len(held))
        model = Trainer(held.X, held.y, parameters, weights).fit(start=start)
        assert model.report is not None
        report = replace(model.report, steps=steps + model.report.steps)
        model = replace(model, parameters=own, report=report)
        return _renumbered(model, held.numbers[model.support], self._data.n_rows)

    def _limit_reached(self, model: Model) -> Stop | None:
        assert model.report is not None
        if Stop.STEP_LIMIT in model.report.stops:
            return Stop.STEP_LIMIT
        return Stop.TIME_LIMIT if time.monotonic() >= self._deadline else None

    def _scan(self, model: Model, stride: int, last: list[Findings] | None) -> list[Findings]:
        """Each side of a pair may gain as many rows as the pair has support vectors.

        So the rounds are few even if the support vectors are many. A chunk's part of that follows
        its size or, if that gives more, its part of the last round's violators.
        """
        n_pairs = len(model.intercept)
        support_sizes = np.zeros(n_pairs)
        for run, pairs in class_blocks(model.n_support):
            support_sizes[pairs] += np.count_nonzero(model.dual_coef[:, run], axis=1)
        shares = self._data.shares[:, None, None] * np.ones((2, n_pairs))
        if last:
            violators = np.array([each.violators for each in last])
            shares = np.maximum(shares, violators / violators.sum(axis=0).clip(min=1))
        quotas = shares * np.maximum(support_sizes, BATCH_ROWS / (2 * n_pairs))
        numbers = self._held.numbers
        held = np.split(numbers, numbers.searchsorted(self._data.edges[1:-1]))
        query = Query(model, self.class_factors, self._tolerance, stride)
        return self._data.map(scan, query, held, quotas)

    def _certified(self, model: Model, extremes: Floats, limit: Stop | None) -> Model:
        """The model with the gaps over all the rows, and intercepts midway between the extremes."""
        assert model.report is not None
        gaps, stops = _gaps(extremes), model.report.stops
        stops = np.where(stops == Stop.CONVERGED, limit or Stop.PRECISION, stops)
        # A gap within rounding's reach proves nothing, so the solver's word on that stands.
        stops[(gaps <= self._tolerance) & (model.report.stops != Stop.PRECISION)] = Stop.CONVERGED
        # A pair with a class of no weight has only one side, and its intercept is already right.
        rise, fall = np.where(np.isfinite(extremes).all(axis=0), extremes, 0)
        report = replace(model.report, gaps=gaps, stops=stops.astype(np.uint8))
        return replace(model, intercept=model.intercept + (rise - fall) / 2, report=report)


def _gaps(extremes: Floats) -> Floats:
    return np.maximum(0, extremes.sum(axis=0))


def _renumbered(model: Model, support: NDArray[np.integer], n_rows: int) -> Model:
    shape = (n_rows, model.training_shape[1])
    return replace(model, support=support.astype(np.int32), training_shape=shape)
