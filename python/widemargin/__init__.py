"""Exact support vector machines, with scikit-learn's interface."""

from importlib import import_module
from typing import TYPE_CHECKING

from widemargin import _thread_limits

__version__ = "0.1.0"

# scikit-learn takes about a second to import, and the commands set BLAS's threads before NumPy
# loads, so these names load on first use.
_HOMES = {
    "NotSeparableError": "widemargin.core",
    "load": "widemargin.io.estimators",
    "save": "widemargin.io.estimators",
    "register_onnx_converters": "widemargin.io.onnx",
    "to_onnx": "widemargin.io.onnx",
    "SVC": "widemargin.estimators",
    "NuSVC": "widemargin.estimators",
    "SVR": "widemargin.estimators",
    "NuSVR": "widemargin.estimators",
    "OneClassSVM": "widemargin.estimators",
    "BudgetSVC": "widemargin.estimators",
    "SVCCV": "widemargin.estimators",
    "SVRCV": "widemargin.estimators",
}

__all__ = [
    "SVC",
    "SVCCV",
    "SVR",
    "SVRCV",
    "BudgetSVC",
    "NotSeparableError",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "load",
    "register_onnx_converters",
    "save",
    "to_onnx",
]

if TYPE_CHECKING:
    from widemargin.core import NotSeparableError
    from widemargin.estimators import SVC, SVCCV, SVR, SVRCV, BudgetSVC, NuSVC, NuSVR, OneClassSVM
    from widemargin.io.estimators import load, save
    from widemargin.io.onnx import register_onnx_converters, to_onnx
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(_HOMES[name]), name)
        return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


# Now, since a limit covers only the libraries that threadpoolctl knew when it was set.
_thread_limits.register()
