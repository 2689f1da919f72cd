"""Handing a search to the joblib backend that the caller has chosen, such as a Dask cluster."""

from collections.abc import Callable, Iterable
from typing import Any

from joblib import effective_n_jobs
from joblib.parallel import LokyBackend, ThreadingBackend, get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from widemargin.core.search import Spread


def active_spread(n_jobs: int | None) -> Spread | None:
    """None under joblib's default, since the solver's own threads share one kernel matrix."""
    backend, _ = get_active_backend()
    # Inside its own workers, joblib's default is threads.
    nested_default = isinstance(backend, ThreadingBackend) and backend.nesting_level
    if isinstance(backend, LokyBackend) or nested_default:
        return None
    workers = effective_n_jobs(n_jobs)

    def starmap(function: Callable[..., Any], calls: Iterable[tuple[Any, ...]]) -> Iterable[Any]:
        return_as = "generator" if backend.supports_return_generator else "list"
        parallel = Parallel(n_jobs, return_as=return_as, batch_size=1, pre_dispatch="all")
        return parallel(delayed(function)(*arguments) for arguments in calls)

    return Spread(starmap, workers) if workers > 1 else None
