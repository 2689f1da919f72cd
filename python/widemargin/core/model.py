"""A fitted model, as plain arrays, and its decision function."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widemargin import _native
from widemargin.core.columns import ColumnMap
from widemargin.core.convergence import Report
from widemargin.core.inputs import Floats, Rows, as_rows, count_rows, map_blocks, take_rows
from widemargin.core.kernels import Kernel, as_kernel_input
from widemargin.core.linear import linear_weights, sums_to_zero
from widemargin.core.pairs import class_blocks, count_pairs, pair_classes, pairs_of_class
from widemargin.core.parameters import Parameters
from widemargin.core.runtime import thread_count
from widemargin.core.sparse import Csr

# Temporaries hold this many of a callable's kernel values, or of the pairs' decision values.
_BLOCK_VALUES = 2**20
_BLOCK_DECISIONS = 2**22


@dataclass(frozen=True, eq=False)
class Model:
    """f(x) = Σ dual_coef · K(support vector, x) + intercept, for each pair of classes.

    The arrays have the shapes and signs of scikit-learn's fitted attributes.
    """

    parameters: Parameters
    kernel: Kernel
    training_shape: tuple[int, ...]  # only the rows, if a callable's input has no shape
    classes: NDArray[Any] | None
    support: NDArray[np.int32]  # row numbers in the training set, class by class
    support_vectors: Any  # those rows; empty for a precomputed kernel
    n_support: NDArray[np.int32]  # for each class, or one number
    dual_coef: Floats
    intercept: Floats
    report: Report | None = None  # None if the model was trained elsewhere
    # Each pair's Platt sigmoid, as in scikit-learn's probA_ and probB_.
    prob_a: Floats | None = None
    prob_b: Floats | None = None
    # LIBSVM lists the classes as classes[label_order], and a tied vote goes to the earliest there.
    label_order: NDArray[np.intp] | None = None

    @property
    def n_classes(self) -> int:
        """0 unless the model is a classifier."""
        return 0 if self.classes is None else len(self.classes)

    @cached_property
    def coef(self) -> Rows:
        """A linear kernel's weights: a row for each pair, sparse if the support vectors are."""
        # A model from elsewhere need not meet the dual's constraint: it may be one weight vector.
        zero_sum = self.parameters.kind != "one_class" and (
            self.report is not None or sums_to_zero(self.dual_coef, self.n_support)
        )
        return linear_weights(self.support_vectors, self.dual_coef, self.n_support, zero_sum)

    def decision_values(self, X: Any, n_jobs: int | None = None) -> Floats:
        """f in float64, with a column for each pair of classes."""
        threads = thread_count(n_jobs)
        if self.kernel.is_built_in and self.n_classes != 1:
            return self._evaluate(_native.Machine.decide, X, threads)
        X = self._of_own_width(as_kernel_input(X, self.kernel.name, threads, training=False))
        if self.n_classes == 1:  # as LIBSVM's files allow
            return np.empty((count_rows(X), 0))
        return self._given_kernel_values(X, threads)

    def class_scores(self, X: Any, n_jobs: int | None = None) -> Floats:
        """For more than two classes: each one's votes, with ties broken by confidence."""
        return map_blocks(
            lambda rows: _native.score_classes(self.decision_values(rows, n_jobs), self.n_classes),
            X,
            _BLOCK_DECISIONS // count_pairs(self.n_classes),
        )

    def predict(self, X: Any, n_jobs: int | None = None) -> NDArray[Any]:
        """The class with the most votes, ±1 for one class, or a regression's value."""
        if self.label_order is not None:
            return self.in_label_order.predict(X, n_jobs)
        if self.parameters.regresses or self.n_classes == 1 or not self.kernel.is_built_in:
            return self.outcomes(self.decision_values(X, n_jobs))
        return self._labels(self._evaluate(_native.Machine.classify, X, thread_count(n_jobs)))

    def outcomes(self, decisions: Floats) -> NDArray[Any]:
        """The predictions that follow from `decision_values`, with ties going by `classes`."""
        if self.parameters.regresses:
            return decisions[:, 0]
        if self.n_classes == 1:
            return self._labels(np.zeros(len(decisions), np.int32))
        return self._labels(_native.elect_classes(decisions, self.n_classes))

    @cached_property
    def in_label_order(self) -> Model:
        """The same classifier with its classes, and so its pairs, in `label_order`."""
        return replace(self) if self.label_order is None else self.reordered(self.label_order)

    def reordered(self, order: NDArray[np.integer]) -> Model:
        """The same classifier with the classes `classes[order]`, and no report or label order."""
        assert self.classes is not None
        k = self.n_classes
        if np.array_equal(order, np.arange(k)):
            return replace(self, report=None, label_order=None)
        runs = [run for run, _ in class_blocks(self.n_support)]
        rows = np.concatenate([np.arange(runs[own].start, runs[own].stop) for own in order])
        # A pair whose classes change places has its decision function negated.
        first, second = (order[side] for side in pair_classes(k))
        signs = np.where(first < second, 1.0, -1.0)
        old_pairs = np.empty(len(signs), np.intp)
        blocks = []
        for place, own in enumerate(order):
            others, pairs = np.delete(order, place), pairs_of_class(place, k)
            old_rows = others - (others > own)
            old_pairs[pairs] = pairs_of_class(own, k)[old_rows]
            blocks.append(self.dual_coef[old_rows, runs[own]] * signs[pairs, np.newaxis])
        vectors = self.support_vectors
        return replace(
            self,
            classes=self.classes[order],
            support=self.support[rows],
            support_vectors=take_rows(vectors, rows) if count_rows(vectors) else vectors,
            n_support=self.n_support[order],
            dual_coef=np.hstack(blocks),
            intercept=self.intercept[old_pairs] * signs,
            report=None,
            prob_a=None if self.prob_a is None else self.prob_a[old_pairs],
            prob_b=None if self.prob_b is None else self.prob_b[old_pairs] * signs,
            label_order=None,
        )

    def with_width(self, n_features: int) -> Model:
        """The same model for rows with more columns, in which its support vectors are zero."""
        extra = n_features - self.training_shape[1]
        if extra < 0:
            raise ValueError(
                f"The model needs {self.training_shape[1]} columns, but n_features={n_features}."
            )
        if extra == 0:
            return self
        if self.kernel.name == "precomputed":
            return replace(self, training_shape=(n_features, n_features))
        vectors = self.support_vectors
        vectors = vectors if isinstance(vectors, Csr) else Csr.from_dense(vectors)
        return replace(
            self,
            training_shape=(self.training_shape[0], n_features),
            support_vectors=replace(vectors, shape=(vectors.shape[0], n_features)),
        )

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _labels(self, winners: NDArray[np.int32]) -> NDArray[Any]:
        if self.classes is None:
            return 2 * winners.astype(np.intp) - 1
        return self.classes.take(winners)

    def _evaluate(self, method: Callable[..., NDArray[Any]], X: Any, threads: int) -> NDArray[Any]:
        # The machine notices values that are not finite, which spares a pass over X.
        rows = self._of_own_width(as_rows(X, check_finite=False))
        try:
            return method(self._machine, self._compact(rows), threads)
        except ValueError:
            as_rows(rows, threads)  # which names them, if they were the cause
            raise

    def _of_own_width(self, X: Any) -> Any:
        if self.kernel.name != "callable" and X.shape[1] != self.training_shape[1]:
            expected = self.training_shape[1]
            note = "" if self.kernel.is_built_in else ", the number of samples at training time"
            raise ValueError(
                f"X has {X.shape[1]} features, but the model is expecting {expected} features as "
                f"input{note}."
            )
        return X

    @cached_property
    def _columns(self) -> ColumnMap:
        return ColumnMap(self.support_vectors)

    def _compact(self, rows: Rows) -> Rows:
        return self._columns.compact(rows, 1 if self.kernel.name == "laplacian" else 2)

    @cached_property
    def _machine(self) -> _native.Machine:
        linear = self.kernel.name == "linear"
        return _native.Machine(
            self._compact(self.coef if linear else self.support_vectors),
            self.kernel.to_native(),
            self.n_classes,
            self.n_support,
            None if linear else self.dual_coef,
            self.intercept,
        )

    def _given_kernel_values(self, X: Any, threads: int) -> Floats:
        def decide(K: NDArray[np.floating], columns: NDArray[np.integer]) -> Floats:
            return _native.decide_from_table(
                K, columns, self.n_classes, self.n_support, self.dual_coef, self.intercept, threads
            )

        if self.kernel.name == "precomputed":
            return decide(X, self.support)
        columns = np.arange(len(self.support))
        if len(columns) == 0:
            return np.tile(self.intercept, (count_rows(X), 1))
        return map_blocks(
            lambda rows: decide(self.kernel.call(rows, self.support_vectors), columns),
            X,
            min(_BLOCK_VALUES, self.parameters.cache_bytes // 8) // len(columns),
        )
