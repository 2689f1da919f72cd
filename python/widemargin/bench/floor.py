"""The least that a fit's kernel values could cost."""

import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widemargin import _native
from widemargin.core import Kernel, Parameters
from widemargin.core.inputs import as_rows
from widemargin.core.kernels import training_kernel
from widemargin.core.runtime import default_threads


def kernel_pass_seconds(
    X: Any, rows: NDArray[np.integer], columns: NDArray[np.integer], kernel: Kernel
) -> float | None:
    """Time the solver's fused loop over one kernel value for each of `rows` and `columns`.

    None if the solver may compute such data's whole matrix at once instead.
    """
    threads = default_threads()
    gram = training_kernel(as_rows(X), kernel, Parameters(), threads)
    if not gram.is_prepared:
        return None
    weights = np.ones(len(columns))
    start = time.perf_counter()
    _native.kernel_sums(gram, columns, weights, rows, True, threads)
    return time.perf_counter() - start
