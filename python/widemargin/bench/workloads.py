"""What to fit: the workloads declared in workloads.toml."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

DEFINITIONS = Path(__file__).with_name("workloads.toml")


@dataclass(frozen=True)
class Workload:
    """One problem. bench/README.md describes the fields."""

    name: str
    group: str
    title: str
    data: str | dict[str, Any]
    test: str | None = None
    rows: int | None = None
    dense: bool = False
    standardize: bool = False
    weighted: bool = False
    estimator: str = "SVC"
    params: dict[str, Any] = field(default_factory=dict)
    one_vs_rest: bool = False
    grid: dict[str, list[float]] | None = None
    peers: Sequence[str] = ("intelex-float32", "scikit-learn", "intelex-float64")
    one_row: bool = False
    built_in: bool = False

    @property
    def kernel(self) -> str:
        return self.params.get("kernel", "rbf")

    @property
    def classifies(self) -> bool:
        return self.estimator.endswith("SVC")


def load_workloads() -> list[Workload]:
    """Every declared workload. A group's own keys are defaults for its members."""
    workloads = []
    for group, defaults in tomllib.loads(DEFINITIONS.read_text("utf-8")).items():
        for name, fields in defaults.pop("workloads").items():
            workloads.append(Workload(name, group, **(defaults | fields)))
    return workloads


def select_workloads(names: Sequence[str]) -> list[Workload]:
    """The workloads that `names` name, singly or by group, in their declared order."""

    def aliases(workload: Workload) -> set[str]:
        return {workload.name, workload.group, "all", "built-in" if workload.built_in else "all"}

    workloads = load_workloads()
    for name in names:
        if not any(name in aliases(workload) for workload in workloads):
            raise ValueError(
                f"{name!r} is no workload or group (see --list), nor a single data file"
            )
    return [workload for workload in workloads if aliases(workload) & set(names)]
