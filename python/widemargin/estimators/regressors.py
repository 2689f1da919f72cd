"""Support vector regression."""

from sklearn.base import RegressorMixin

from widemargin.core.parameters import KernelFunction
from widemargin.estimators.base import BaseSVM


class BaseSVR(RegressorMixin, BaseSVM):
    """A regression, whose fit stops at a KKT gap of tol · min(1, std y)."""


class SVR(BaseSVR):
    """ε-support vector regression: minimise ½‖β‖² + C Σ max(0, |yᵢ − f(xᵢ)| − ε).

    Parameters
    ----------
    C : float, default=1.0
        The penalty on errors beyond the tube.
    epsilon : float, default=0.1
        The tube's half-width, in the units of y. The other parameters are as in `SVC`.
    """

    _kind = "epsilon_svr"

    def __init__(
        self,
        *,
        kernel: str | KernelFunction = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())


class NuSVR(BaseSVR):
    """ν-support vector regression: `SVR` with the tube's width chosen by `nu`.

    Parameters
    ----------
    nu : float in (0, 1], default=0.5
        At most this share of the weight lies outside the tube. The other parameters are as in
        `SVR`.
    """

    _kind = "nu_svr"

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: str | KernelFunction = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())
