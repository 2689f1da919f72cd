"""scikit-learn estimators over the core."""

from widemargin.core import Model
from widemargin.estimators.base import BaseSVM
from widemargin.estimators.budget import BudgetSVC
from widemargin.estimators.classifiers import SVC, BaseSVC, NuSVC
from widemargin.estimators.one_class import OneClassSVM
from widemargin.estimators.regressors import SVR, BaseSVR, NuSVR
from widemargin.estimators.search import SVCCV, SVRCV

__all__ = [
    "SVC",
    "SVCCV",
    "SVR",
    "SVRCV",
    "BaseSVC",
    "BaseSVM",
    "BaseSVR",
    "BudgetSVC",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "from_model",
]

_CLASSES: tuple[type[BaseSVM], ...] = (SVC, NuSVC, SVR, NuSVR, OneClassSVM)


def from_model(model: Model) -> BaseSVM:
    """A fitted estimator of the class that trains this kind of model."""
    return next(cls for cls in _CLASSES if cls._kind == model.parameters.kind).from_model(model)
