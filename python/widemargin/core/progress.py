"""A progress bar for training, on standard error."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from widemargin.core.training import Progress

_LAYOUT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}{postfix}"


class _Display:
    """Shows how many problems are done or, if there is only one, its gap closing."""

    def __init__(self, bar: Any, tol: float, unit: str) -> None:
        self._bar = bar
        self._tol = tol
        self._unit = unit
        self._widest_gap = tol

    def __call__(self, finished: int, total: int, gap: float) -> None:
        share, note = finished / total, f"{finished}/{total} {self._unit}"
        if total == 1:
            note = f"gap {gap:.2g}, tol {self._tol:g}" if math.isfinite(gap) else ""
            share = 1.0 if finished else self._share_closed(gap)
        self._bar.set_postfix_str(note, refresh=False)
        self._bar.update(max(0.0, share - self._bar.n))

    def _share_closed(self, gap: float) -> float:
        """On a log scale, since the gap falls roughly geometrically."""
        if not self._tol < gap < math.inf:
            return 0.0
        self._widest_gap = max(self._widest_gap, gap)
        return math.log(self._widest_gap / gap) / math.log(self._widest_gap / self._tol)


@contextmanager
def progress_bar(
    shown: bool, tol: float, title: str = "Training", unit: str = "pairs"
) -> Iterator[Progress | None]:
    """The `progress` argument for a `Trainer`'s methods: None unless the bar is shown."""
    if not shown:
        yield None
        return
    from tqdm import tqdm

    with tqdm(total=1.0, desc=title, bar_format=_LAYOUT, miniters=0) as bar:
        yield _Display(bar, tol, unit)
