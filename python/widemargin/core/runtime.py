"""What the machine offers: threads and vector instructions."""

import math
import os
from functools import cache
from pathlib import Path

from widemargin import _native

simd_level = _native.simd_level
simd_levels = _native.simd_levels

# More threads than this for each core only wait for one another.
_MOST_THREADS_PER_CORE = 8


@cache
def _quota() -> float:
    """The cores that a container's CPU quota pays for, under cgroups 2 or 1."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            text = " ".join(Path("/sys/fs/cgroup", name).read_text() for name in names)
            quota, period = map(int, text.split())
        except OSError, ValueError:
            continue
        if quota > 0:
            return math.ceil(quota / period)
    return math.inf


def _cores() -> int:
    return int(min(os.process_cpu_count() or 1, _quota()))


def unlimited_threads() -> int:
    """The available cores, or fewer if OMP_NUM_THREADS says so, as it does in joblib's workers."""
    requested = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(_cores(), int(requested) or 1) if requested.isdecimal() else _cores()


def default_threads() -> int:
    """The threads that a call uses by default, under any limit that threadpoolctl has set."""
    return _native.thread_limit() or unlimited_threads()


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean the default, -2 one fewer, and so on."""
    if n_jobs is None:
        return default_threads()
    if n_jobs < 0:
        return max(1, default_threads() + 1 + n_jobs)
    return max(1, min(n_jobs, _MOST_THREADS_PER_CORE * _cores()))
