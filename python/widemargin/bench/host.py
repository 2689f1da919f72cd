"""A process that has imported one library, and forks a fresh copy of itself for each job.

Forking gives every measurement its own process without paying a second or two of imports for it.
Jobs arrive pickled on standard input. Figures leave as lines of JSON, and a bare exit status ends
each job.
"""

import json
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TextIO

from widemargin.bench.contenders import Contender, UnsupportedError
from widemargin.bench.measure import measure
from widemargin.bench.results import Measurement
from widemargin.bench.workloads import Workload

# These override OpenBLAS's choice of code for the processor, and would slow its users.
BLAS_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


@dataclass(frozen=True)
class Job:
    contender: Contender
    workload: Workload
    data: Path
    gap_budget: float
    fit_limit: float
    predict_limit: float


class Host:
    """The runner's handle on a host process."""

    def __init__(self, contender: Contender) -> None:
        inherited = {k: v for k, v in os.environ.items() if k not in BLAS_OVERRIDES}
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=inherited | contender.environment,
            start_new_session=True,
        )

    def run(self, job: Job) -> Measurement:
        assert self.process.stdin
        assert self.process.stdout
        pickle.dump(job, self.process.stdin)
        self.process.stdin.flush()
        result = Measurement()
        for message in map(json.loads, self.process.stdout):
            if isinstance(message, dict):
                vars(result).update(message)
                continue
            if message == -signal.SIGALRM and result.fit is None:
                result.status, result.fit = "stopped", job.fit_limit
            elif message == -signal.SIGALRM:
                result.notes.append(f"prediction stopped after {job.predict_limit:g} s")
            elif message:
                result.status = "failed"
                result.notes.append(f"the process ended with status {message}")
            return result
        raise ChildProcessError(f"the process for {job.contender.name} ended unexpectedly")

    def close(self) -> None:
        """End the host, and the job that it may be running."""
        with suppress(ProcessLookupError, BrokenPipeError), self.process:
            os.killpg(self.process.pid, signal.SIGKILL)


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Have the system end this process after `seconds`, even inside compiled code."""
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def send(message: object, channel: TextIO) -> None:
    print(json.dumps(message), file=channel, flush=True)


def work(job: Job, channel: TextIO) -> None:
    limits = partial(time_limit, job.fit_limit), partial(time_limit, job.predict_limit)
    try:
        with job.data.open("rb") as file:
            data = pickle.load(file)
        for figures in measure(job.contender, job.workload, data, job.gap_budget, *limits):
            send(figures, channel)
    except UnsupportedError as reason:
        send({"status": "unsupported", "notes": [str(reason)]}, channel)
    except Exception as error:
        send({"status": "failed", "notes": [f"{type(error).__name__}: {error}"]}, channel)


def serve() -> None:
    # Whatever a library prints must not mix with the figures.
    channel = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # End quietly if the runner has gone.
    while True:
        try:
            job = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        with suppress(Exception):  # The job meets the same error, and reports it.
            getattr(import_module(job.contender.module), job.workload.estimator)
        if (child := os.fork()) == 0:
            try:
                work(job, channel)
            finally:
                os._exit(0)
        send(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), channel)
