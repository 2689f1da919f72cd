"""What a run found, the figures that follow from it, and its JSON form."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

from widemargin.bench.workloads import Workload
from widemargin.io.atomic import atomic_write


@dataclass
class Measurement:
    """One contender on one workload. Times are in seconds and memory in MB.

    `status` is "ok", "unsupported", "failed", or "stopped", when `fit` is the time at which it was.
    """

    status: str = "ok"
    fit: float | None = None
    predict: float | None = None
    one_row: float | None = None
    memory: float | None = None
    score: float | None = None
    cv_score: float | None = None
    gap: float | None = None
    gap_is_full: bool = True
    support_vectors: int | None = None
    floor_values: int | None = None
    floor: float | None = None
    serial_share: float | None = None
    notes: list[str] = field(default_factory=list)


class Ratio(NamedTuple):
    """How many times faster we are; a lower bound if the other side was stopped."""

    value: float
    is_lower_bound: bool = False

    def __str__(self) -> str:
        digits = 0 if self.value >= 100 else 1 if self.value >= 3 else 2
        return f"{'> ' if self.is_lower_bound else ''}{self.value:.{digits}f}×"


def speed_up(ours: Measurement, other: Measurement, task: str = "fit") -> Ratio | None:
    mine, theirs = getattr(ours, task), getattr(other, task)
    if ours.status != "ok" or not mine or not theirs:
        return None
    return Ratio(theirs / mine, other.status == "stopped")


def mean_ratio(ratios: Sequence[Ratio]) -> Ratio:
    return Ratio(geometric_mean(r.value for r in ratios), any(r.is_lower_bound for r in ratios))


def serial_share(seconds: float, gained: float, threads: int) -> float:
    """The share of a job's work that had no help, given the time that helpers took off it.

    With serial work S and shared work P, seconds = S + P / threads and seconds + gained = S + P.
    """
    return 1 - gained * threads / (threads - 1) / (seconds + gained)


@dataclass
class Outcome:
    """Every contender on one workload."""

    workload: Workload
    rows: int
    features: int
    memory_limit: float
    own: dict[str, Measurement]
    peers: dict[str, Measurement]

    @property
    def ours(self) -> Measurement:
        return self.own["widemargin"]

    def fastest_peer(self, task: str = "fit") -> tuple[str, Measurement]:
        """The peer with the least time for "fit", "predict" or "one_row"; blank if none has one."""
        timed = [(name, peer) for name, peer in self.peers.items() if getattr(peer, task)]
        return min(timed, key=lambda item: getattr(item[1], task), default=("", Measurement()))

    def ratio(self, task: str = "fit", variant: str = "widemargin") -> Ratio | None:
        return speed_up(self.own.get(variant, Measurement()), self.fastest_peer(task)[1], task)


@dataclass
class Results:
    machine: dict[str, str]
    outcomes: list[Outcome] = field(default_factory=list)

    def groups(self) -> dict[str, list[Outcome]]:
        """The outcomes under their groups' titles."""
        groups: dict[str, list[Outcome]] = {}
        for outcome in self.outcomes:
            groups.setdefault(outcome.workload.title, []).append(outcome)
        return groups

    def save(self, path: Path) -> None:
        document = asdict(self)
        for entry, outcome in zip(document["outcomes"], self.outcomes, strict=True):
            ratios = {task: outcome.ratio(task) for task in ("fit", "predict", "one_row")}
            entry["ratios"] = {task: ratio._asdict() for task, ratio in ratios.items() if ratio}
        with atomic_write(path) as file:
            file.write(f"{json.dumps(document, indent=1)}\n".encode())

    @classmethod
    def load(cls, path: Path) -> Results:
        def outcome(entry: dict[str, Any]) -> Outcome:
            del entry["ratios"]
            for side in ("own", "peers"):
                entry[side] = {name: Measurement(**saved) for name, saved in entry[side].items()}
            return Outcome(Workload(**entry.pop("workload")), **entry)

        try:
            document = json.loads(path.read_bytes())
            return cls(document["machine"], [outcome(entry) for entry in document["outcomes"]])
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} does not hold results saved by --json: {error}") from None
