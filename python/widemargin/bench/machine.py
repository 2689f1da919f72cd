"""The hardware and the library versions that a timing depends on."""

import platform
import re
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import widemargin
from widemargin.core import runtime

PACKAGES = ("numpy", "scipy", "scikit-learn", "scikit-learn-intelex")


def proc_field(file: str, name: str) -> str | None:
    """The value of a `name: value` line in one of Linux's /proc files; None elsewhere."""
    path = Path("/proc", file)
    found = path.exists() and re.search(rf"^{name}\s*:\s*(.+)$", path.read_text(), re.MULTILINE)
    return found[1] if found else None


def describe_machine() -> dict[str, str]:
    facts = {
        "widemargin": widemargin.__version__,
        "SIMD level": runtime.simd_level(),
        "SIMD levels available": " ".join(runtime.simd_levels()),
        "threads": str(runtime.default_threads()),
        "processor": proc_field("cpuinfo", "model name") or platform.machine(),
        "system": f"{platform.system()} {platform.machine()}",
        "Python": platform.python_version(),
    }
    for package in PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            facts[package] = metadata.version(package)
    return facts
