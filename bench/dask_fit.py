"""Time widemargin.dask.fit on a local cluster beside a fit in memory, on generated rows.

python bench/dask_fit.py [--rows 2000000] [--chunks 8] [--workers 2]
"""

import argparse
import logging
import sys
from logging.handlers import BufferingHandler
from typing import Any

import dask.array as da
import numpy as np
import psutil
from distributed import Client, LocalCluster, wait
from numpy.typing import NDArray

import widemargin.dask
from widemargin import SVC
from widemargin.bench.generate import clusters
from widemargin.bench.measure import peak_megabytes, reset_peak, timed

FEATURES = 10
SPREAD = 0.3  # the classes barely overlap, so few rows are support vectors


def rows_of(y: NDArray[np.integer], block_id: tuple[int, ...]) -> NDArray[np.float64]:
    return clusters(np.random.default_rng(block_id[0]), y, FEATURES, SPREAD)


def loopback_bytes() -> int:
    """All that the scheduler, the workers and this process send one another, on Linux."""
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def measured(fit: Any) -> tuple[float, float]:
    """The seconds, and the megabytes by which this process's resident memory rose."""
    before = reset_peak()
    seconds = timed(fit)
    peak = peak_megabytes()
    return seconds, peak - before if peak and before else np.nan


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--chunks", type=int, default=8)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    rounds = BufferingHandler(sys.maxsize)
    logger = logging.getLogger("widemargin.dask")
    logger.setLevel(logging.INFO)
    logger.addHandler(rounds)

    chunk_rows = -(-options.rows // options.chunks)
    y = da.random.default_rng(0).integers(2, size=options.rows, chunks=chunk_rows)
    X = y.map_blocks(rows_of, new_axis=1, chunks=(y.chunks[0], FEATURES), meta=np.empty((0, 0)))
    spread, local = SVC(), SVC()
    with (
        LocalCluster(
            n_workers=options.workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        ) as cluster,
        Client(cluster) as client,
    ):
        # Imports and data come before the clock starts.
        client.run(exec, "import widemargin.dask")
        X, y = client.persist([X, y])
        wait([X, y])
        sent = loopback_bytes()
        seconds, memory = measured(lambda: widemargin.dask.fit(spread, X, y))
        sent = loopback_bytes() - sent
        X, y = da.compute(X, y)
    local_seconds, local_memory = measured(lambda: local.fit(X, y))

    print(*(record.getMessage() for record in rounds.buffer), sep="\n")
    print(f"\n{len(X):,} rows of {FEATURES} features, {X.nbytes / 2**20:.0f} MB\n")
    table = [
        ("Fit, s", f"{seconds:.2f}", f"{local_seconds:.2f}"),
        ("Rounds", len(rounds.buffer), ""),
        ("Moved, MB", f"{sent / 2**20:.1f}", ""),
        ("Driver's memory growth, MB", f"{memory:.0f}", f"{local_memory:.0f}, beside X"),
        ("Support vectors", *(len(each.support_) for each in (spread, local))),
        ("KKT gap", *(f"{each.kkt_gap_:.2g}" for each in (spread, local))),
        ("Dual objective", *(f"{each.dual_objective_:.4f}" for each in (spread, local))),
    ]
    print(f"| | Dask, {options.workers} workers | In memory |\n|---|---|---|")
    for row in table:
        print("|", " | ".join(map(str, row)), "|")


if __name__ == "__main__":
    main()
