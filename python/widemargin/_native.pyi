from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from widemargin.core.sparse import Csr

_Rows = NDArray[Any] | Csr
_Floats = NDArray[np.float64]
_Indices = NDArray[np.int32]

class KernelType:
    __members__: ClassVar[dict[str, KernelType]]

class Kind:
    __members__: ClassVar[dict[str, Kind]]

class Kernel:
    def __init__(self, type: KernelType, gamma: float, degree: int, coef0: float) -> None: ...

class Formulation:
    def __init__(self, kind: Kind, C: float, nu: float, epsilon: float) -> None: ...

class Settings:
    def __init__(
        self,
        tol: float,
        shrinking: bool,
        max_iter: int,
        max_time: float,
        cache_bytes: int,
        threads: int,
    ) -> None: ...

class TrainingKernel:
    @staticmethod
    def of_rows(rows: _Rows, kernel: Kernel, zero_sum: bool, threads: int) -> TrainingKernel: ...
    @staticmethod
    def of_table(table: NDArray[Any]) -> TrainingKernel: ...
    @staticmethod
    def of_callback(
        function: Callable[[_Indices, _Indices], NDArray[Any]],
        diagonal: ArrayLike,
        cache_bytes: int,
    ) -> TrainingKernel: ...
    @property
    def is_prepared(self) -> bool: ...
    def prepare_for_many(self, settings: Settings) -> int: ...

class Machine:
    def __init__(
        self,
        vectors: _Rows,
        kernel: Kernel,
        classes: int,
        support_sizes: ArrayLike,
        coefficients: ArrayLike | None,
        intercepts: ArrayLike,
    ) -> None: ...
    def decide(self, rows: _Rows, threads: int) -> _Floats: ...
    def classify(self, rows: _Rows, threads: int) -> _Indices: ...
    def estimate(self, rows: _Rows) -> tuple[_Floats, _Floats]: ...

def train(
    kernel: TrainingKernel,
    y: ArrayLike,
    classes: int,
    weightings: Sequence[ArrayLike],
    path: Sequence[Formulation],
    settings: Settings,
    guess: tuple[ArrayLike, float] | None,
    folds: ArrayLike | None,
    progress: Callable[[int, int, float], object] | None,
) -> list[dict[str, Any]]: ...
def fit_sigmoids(
    held_out: ArrayLike, labels: ArrayLike, weights: ArrayLike, doubts: ArrayLike, threads: int
) -> tuple[_Floats, _Floats]: ...
def decide_from_table(
    table: NDArray[Any],
    columns: ArrayLike,
    classes: int,
    support_sizes: ArrayLike,
    coefficients: ArrayLike,
    intercepts: ArrayLike,
    threads: int,
) -> _Floats: ...
def linear_weights(
    vectors: _Rows,
    origin: ArrayLike,
    classes: int,
    support_sizes: ArrayLike,
    coefficients: ArrayLike,
) -> tuple[_Floats, _Indices, NDArray[np.int64]]: ...
def elect_classes(decisions: ArrayLike, classes: int) -> _Indices: ...
def score_classes(decisions: ArrayLike, classes: int) -> _Floats: ...
def check_rows(rows: object) -> None: ...
def all_finite(rows: _Rows, threads: int) -> bool: ...
def weighted_variance(rows: _Rows, weights: ArrayLike, threads: int) -> float: ...
def asymmetry(table: NDArray[Any], threads: int) -> float: ...
def simd_level() -> str: ...
def simd_levels() -> list[str]: ...
def thread_limit() -> int: ...
def set_thread_limit(limit: int) -> None: ...
def kernel_block(
    kernel: TrainingKernel, rows: ArrayLike, columns: ArrayLike, float32: bool
) -> tuple[NDArray[np.floating], _Floats]: ...
def kernel_sums(
    kernel: TrainingKernel,
    sources: ArrayLike,
    weights: ArrayLike,
    targets: ArrayLike,
    float32: bool,
    threads: int,
) -> _Floats: ...
def cholesky_solve(
    matrix: ArrayLike, side: ArrayLike, removed: ArrayLike, threads: int
) -> _Floats: ...
def replay_cache(
    kernel: TrainingKernel, bytes: int, turns: Sequence[tuple[float, Any, Any, Any]]
) -> list[list[float]]: ...
def replay_lru(capacity: int, keys: Sequence[int]) -> list[tuple[bool, int]]: ...
def seconds_gained() -> float: ...
