"""Exact support vector machines, with scikit-learn's interface."""

from importlib import import_module
from typing import TYPE_CHECKING

from widemargin.core import NotSeparableError, thread_limits

__version__ = "0.1.0"

# scikit-learn takes about a second to import, so the names that need it load on first use.
_HOMES = {
    "SVC": "widemargin.estimators",
    "NuSVC": "widemargin.estimators",
    "SVR": "widemargin.estimators",
    "NuSVR": "widemargin.estimators",
    "OneClassSVM": "widemargin.estimators",
}

__all__ = ["SVC", "SVR", "NotSeparableError", "NuSVC", "NuSVR", "OneClassSVM"]

if TYPE_CHECKING:
    from widemargin.estimators import SVC, SVR, NuSVC, NuSVR, OneClassSVM
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(_HOMES[name]), name)
        return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


# Now, since a limit covers only the libraries that threadpoolctl knew when it was set.
thread_limits.register()
