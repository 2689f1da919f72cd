"""Run a workload's contenders one after another, each in a process of its own."""

import math
import os
import pickle
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from widemargin.bench import contenders
from widemargin.bench.contenders import Contender
from widemargin.bench.datasets import prepare
from widemargin.bench.host import Host, Job
from widemargin.bench.report import fit_time
from widemargin.bench.results import Measurement, Outcome
from widemargin.bench.workloads import Workload

# Kernel values to spend on recomputing a gap, for widemargin and for a peer. NumPy computes up
# to about 10⁹ a second.
GAP_BUDGETS = {"capped": (4e9, 1e8), "full": (math.inf, math.inf), "own": (4e9, 0), "none": (0, 0)}
DEFAULT_CACHE_MB = 200
ALLOWANCE_MB = 100


def beaten_after(best: float) -> float:
    """When a fit is clearly slower than `best`, allowing for noise and a cold first run."""
    return 1.05 * best + 0.25


class Race(ExitStack):
    """The settings of a run, and the host processes, which end with the `with` block."""

    def __init__(
        self,
        folder: Path | None = None,
        peers: Sequence[str] | None = None,
        also: Sequence[str] = (),
        time_limit: float = 120,
        finish: bool = False,
        gap: str = "capped",
    ) -> None:
        if not hasattr(os, "fork"):
            raise OSError("the benchmark runner needs Linux or macOS")
        super().__init__()
        self.folder, self.peers, self.also = folder, peers, also
        self.time_limit, self.finish, self.gap = time_limit, finish, gap
        self.hosts: dict[str, Host] = {}
        self.data_file = Path(self.enter_context(TemporaryDirectory()), "data.pickle")

    def run(self, declared: Workload) -> Outcome:
        workload, data = prepare(declared, self.folder)
        with self.data_file.open("wb") as file:
            pickle.dump(data, file, pickle.HIGHEST_PROTOCOL)
        cache = workload.params.get("cache_size", DEFAULT_CACHE_MB)
        memory_limit = cache + 2 * data.train_bytes / 2**20 + ALLOWANCE_MB
        rows, features = data.X_train.shape
        del data

        own = {c.name: self.measure(c, workload, self.time_limit) for c in self.variants(workload)}
        peers: dict[str, Measurement] = {}
        limit = self.time_limit
        for name in workload.peers if self.peers is None else self.peers:
            peer = contenders.PEERS[name]
            if find_spec(peer.module.partition(".")[0]):
                result = peers[name] = self.measure(peer, workload, limit)
                if result.status == "ok" and result.fit and not self.finish:
                    limit = min(limit, beaten_after(result.fit))
        return Outcome(workload, int(rows), int(features), memory_limit, own, peers)

    def variants(self, workload: Workload) -> list[Contender]:
        """widemargin at its defaults, and the other ways of running it to compare with."""
        chosen = [contenders.OURS, *(contenders.ON_REQUEST[name] for name in self.also)]
        if workload.params.get("probability"):
            chosen.append(contenders.PLAIN_FIT)
        if workload.grid:
            chosen.append(contenders.GRID_SEARCH)
        return chosen

    def measure(self, contender: Contender, workload: Workload, limit: float) -> Measurement:
        key = f"{contender.module} {contender.environment}"
        if key not in self.hosts:
            self.hosts[key] = Host(contender)
            self.callback(self.hosts[key].close)
        # Threads do not change our model, so only another SIMD level gets the full check again.
        thorough = contender in (contenders.OURS, contenders.AVX2)
        budget = GAP_BUDGETS[self.gap][0 if thorough else 1]
        job = Job(contender, workload, self.data_file, budget, limit, self.time_limit)
        result = self.hosts[key].run(job)
        print(f"    {contender.name}: {fit_time(result)}", file=sys.stderr)
        return result
