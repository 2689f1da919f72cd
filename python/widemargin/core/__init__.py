"""Training and prediction on NumPy alone; the estimators and commands are built on this."""

from widemargin.core.convergence import NotSeparableError
from widemargin.core.kernels import Kernel
from widemargin.core.model import Model
from widemargin.core.parameters import Parameters
from widemargin.core.sparse import Csr
from widemargin.core.training import Trainer

__all__ = ["Csr", "Kernel", "Model", "NotSeparableError", "Parameters", "Trainer"]
