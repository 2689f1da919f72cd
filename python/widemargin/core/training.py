"""From the caller's data to fitted models."""

import math
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from widemargin import _native
from widemargin.core.convergence import NotSeparableError, Report, Stop
from widemargin.core.inputs import (
    Floats,
    as_targets,
    as_weights,
    count_rows,
    encode_labels,
)
from widemargin.core.kernels import as_kernel_input, choose_kernel, training_kernel
from widemargin.core.model import Model
from widemargin.core.pairs import pair_classes
from widemargin.core.parameters import Parameters
from widemargin.core.path import FittedPath, with_vectors
from widemargin.core.runtime import thread_count
from widemargin.core.weights import (
    ClassWeight,
    require_feasible_nu,
    require_two_classes,
    weigh_classes,
)

# Called now and then with the problems finished, their total, and a running one's current gap.
Progress = Callable[[int, int, float], object]

_ROUNDING = 1e-13  # of a sum of kernel values, relative to its size


class Trainer:
    """A checked training set with its kernel, on which any number of models can be fitted.

    The parameters given to its methods may differ from its own in C, nu, epsilon and tol.
    `max_time` counts from its construction.
    """

    def __init__(
        self,
        X: Any,
        y: ArrayLike | None,
        parameters: Parameters,
        sample_weight: ArrayLike | None = None,
        class_weight: ClassWeight = None,
    ) -> None:
        self._deadline = time.monotonic() + (parameters.max_time or math.inf)
        self.parameters = parameters
        self.threads = thread_count(parameters.n_jobs)
        self.X = as_kernel_input(X, parameters.kernel, self.threads, training=True)
        self.n_rows = count_rows(self.X)
        self.classes: NDArray[Any] | None = None
        self.y: NDArray[Any]  # a classifier's class numbers
        if parameters.kind == "one_class":
            self.y = np.zeros(self.n_rows)
        elif y is None:
            raise ValueError("This model requires y to be passed, but the target y is None.")
        elif parameters.classifies:
            self.classes, self.y = encode_labels(y, self.n_rows)
        else:
            self.y = as_targets(y, self.n_rows)
        self.sample_weight = as_weights(sample_weight, self.n_rows)
        self._class_weight = class_weight
        self.kernel = choose_kernel(parameters, self.X, self.sample_weight, self.threads)
        self._table_bytes = 0

    @property
    def labels(self) -> NDArray[Any]:
        """y in the caller's own terms, once checked."""
        return self.y if self.classes is None else self.classes[self.y]

    def class_totals(self, weights: Floats) -> Floats:
        assert self.classes is not None
        return np.bincount(self.y, weights, len(self.classes)).astype(np.float64, copy=False)

    def class_factors(self, sample_weight: Floats) -> Floats:
        """The class weights, which for "balanced" follow the given sample weights."""
        assert self.classes is not None
        return weigh_classes(self._class_weight, self.classes, self.class_totals(sample_weight))

    def row_weights(self, sample_weight: Floats) -> Floats:
        """What multiplies each row's bound: its sample weight and its class's."""
        if self.classes is None or self._class_weight is None:
            return sample_weight
        return sample_weight * self.class_factors(sample_weight)[self.y]

    def fit(
        self,
        parameters: Parameters | None = None,
        *,
        start: Model | None = None,
        progress: Progress | None = None,
    ) -> Model:
        """Fit one model. `start` only speeds that up, and is ignored if its shape differs."""
        return self._fit_one(parameters or self.parameters, start, None, progress)[0]

    def fit_with_held_out(
        self,
        folds: NDArray[np.integer],
        parameters: Parameters | None = None,
        *,
        start: Model | None = None,
        progress: Progress | None = None,
    ) -> tuple[Model, Floats]:
        """Fit a classifier, and refit it without each fold, given each row's fold number.

        Also returns each row's decision values from the refit that lacks it, laid out like
        `dual_coef` with a column for every row. Rows of weight zero get zeros.
        """
        return self._fit_one(parameters or self.parameters, start, folds, progress)

    def fit_paths(
        self,
        path: Sequence[Parameters],
        sample_weights: Sequence[Floats],
        *,
        progress: Progress | None = None,
    ) -> list[FittedPath]:
        """For each set of sample weights, the models along the path, each started from the last.

        A row of weight zero has no part in a model. All the fits share kernel values.
        """
        if len(path) * len(sample_weights) > 1:
            self.share_kernel_values()
        results = iter(self._solve(path, sample_weights, None, None, progress))

        def attempt(step: Parameters) -> Model | ValueError:
            try:
                return self._model(step, next(results))
            except ValueError as error:
                return error.with_traceback(None)  # whose frames would keep the kernel alive

        return [FittedPath(self.X, [attempt(step) for step in path]) for _ in sample_weights]

    def share_kernel_values(self) -> None:
        """Ahead of many fits, compute the kernel matrix once, if that pays and fits the cache."""
        if not self._table_bytes:
            self._table_bytes = self._gram.prepare_for_many(self._settings(self.parameters.tol))

    def kernel_block(self, rows: NDArray[np.integer]) -> NDArray[np.floating]:
        """The kernel matrix of a few rows, whose features may have been centred."""
        return _native.kernel_block(self._gram, rows, rows, False)[0]

    def limit_time(self, seconds: float) -> None:
        """Stop every later fit once this long has passed, if `max_time` has not already."""
        self._deadline = min(self._deadline, time.monotonic() + seconds)

    @cached_property
    def _gram(self) -> _native.TrainingKernel:
        return training_kernel(self.X, self.kernel, self.parameters, self.threads)

    def _fit_one(
        self,
        parameters: Parameters,
        start: Model | None,
        folds: NDArray[np.integer] | None,
        progress: Progress | None,
    ) -> tuple[Model, Floats]:
        guess = None if start is None else self._guess(start)
        (result,) = self._solve([parameters], [self.sample_weight], guess, folds, progress)
        if progress is not None:  # the solver's last call carried an earlier gap
            progress(len(result["gaps"]), len(result["gaps"]), float(result["gaps"].max()))
        return with_vectors(self._model(parameters, result), self.X), result["held_out"]

    def _guess(self, start: Model) -> tuple[Floats, float] | None:
        """Every row's coefficients, and the C that they were for."""
        n_classes = 0 if self.classes is None else len(self.classes)
        if (start.training_shape[0], start.n_classes) != (self.n_rows, n_classes):
            return None
        guess = np.zeros((len(start.dual_coef), self.n_rows))
        guess[:, start.support] = start.dual_coef
        return guess, start.parameters.C

    def _solve(
        self,
        path: Sequence[Parameters],
        sample_weights: Sequence[Floats],
        guess: tuple[Floats, float] | None,
        folds: NDArray[np.integer] | None,
        progress: Progress | None,
    ) -> list[dict[str, Any]]:
        own = self.parameters
        weightings = [self.row_weights(weights) for weights in sample_weights]
        if self.classes is not None:
            for totals in map(self.class_totals, weightings):
                require_two_classes(totals)
                if own.kind == "nu_svc":
                    require_feasible_nu(max(step.nu for step in path), totals)
        kind = _native.Kind.__members__[own.kind]
        return _native.train(
            self._gram,
            self.y,
            0 if self.classes is None else len(self.classes),
            weightings,
            [_native.Formulation(kind, step.C, step.nu, step.epsilon) for step in path],
            self._settings(min(step.tol for step in path)),
            guess,
            folds,
            progress,
        )

    def _settings(self, tol: float) -> _native.Settings:
        return _native.Settings(
            tol=tol,
            shrinking=bool(self.parameters.shrinking),
            max_iter=min(self.parameters.max_iter, 2**62),
            max_time=self._deadline - time.monotonic(),
            cache_bytes=self.parameters.cache_bytes - self._table_bytes,
            threads=self.threads,
        )

    def _model(self, parameters: Parameters, result: dict[str, Any]) -> Model:
        """The solver's result as a model, so far without its support vectors."""
        report = Report(
            *(result[name] for name in ("gaps", "objectives", "squared_norms", "steps", "stops"))
        )
        if parameters.is_hard_margin:
            self._require_separable(report)
        if not report.converged and not np.isfinite(report.objectives + result["intercepts"]).all():
            raise ValueError(
                "The dual coefficients or intercepts are not finite: the problem overflows "
                "float64. Scale the features and targets, or lower C."
            )
        support, intercept = result["support"], result["intercepts"]
        if parameters.kind == "one_class" and report.converged:
            # Rows on the boundary have f within ±gap/2, so rounding would decide their labels.
            # The lowest ρ that the gap allows makes them all inliers.
            spare = parameters.tol * np.minimum(1, np.abs(intercept)) - report.gaps
            rounding = np.minimum(_ROUNDING * np.abs(intercept), spare / 4)
            intercept = intercept + report.gaps / 2 + rounding
        return Model(
            parameters=parameters,
            kernel=self.kernel,
            training_shape=tuple(getattr(self.X, "shape", (self.n_rows,))),
            classes=self.classes,
            support=support,
            support_vectors=np.empty((0, 0)),
            n_support=result["support_sizes"],
            dual_coef=result["coefficients"],
            intercept=intercept,
            report=report,
        )

    def _require_separable(self, report: Report) -> None:
        assert self.classes is not None
        for pair in np.flatnonzero(report.stops == Stop.NO_MARGIN)[:1]:
            a, b = self.classes[[side[pair] for side in pair_classes(len(self.classes))]].tolist()
            raise NotSeparableError(
                f"Classes {a!r} and {b!r} cannot be separated with this kernel: their convex hulls "
                "meet, to within float64 resolution. Use a finite C to allow violations."
            )
