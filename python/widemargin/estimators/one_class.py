"""Novelty detection with a one-class support vector machine."""

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin

from widemargin.core import Model
from widemargin.core.inputs import Floats
from widemargin.core.parameters import KernelFunction
from widemargin.estimators.base import BaseSVM


class OneClassSVM(OutlierMixin, BaseSVM):
    """Separates the rows from the origin of feature space, with f(x) = βᵀφ(x) − ρ.

    Parameters
    ----------
    nu : float in (0, 1], default=0.5
        At most this share of the weight is outside, and at least this share is on support
        vectors. The other parameters are as in `SVC`.

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        ρ. The fit stops at a KKT gap of tol · min(1, |ρ|).
    """

    _kind = "one_class"

    offset_: Floats

    def __init__(
        self,
        *,
        kernel: str | KernelFunction = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the region that holds most of X; y is ignored."""
        return super().fit(X, None, sample_weight)

    def decision_function(self, X: Any) -> Floats:
        """Positive for inliers, and negative for outliers."""
        model, X = self._query(X)
        return model.decision_values(X, self.n_jobs)[:, 0]

    def score_samples(self, X: Any) -> Floats:
        """The decision function without its offset."""
        return self.decision_function(X) + self.offset_

    def _views(self, model: Model) -> dict[str, Any]:
        return super()._views(model) | {"offset_": -model.intercept}
