"""The scaling that `widemargin tune` stores with a model, as the first step of a pipeline."""

from typing import Any, Self

from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from widemargin.core import Csr
from widemargin.core.inputs import as_rows
from widemargin.core.scaling import Scaling
from widemargin.estimators.validation import checked_features


class RangeScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Maps each feature's range onto [lower, upper], as `widemargin scale` does.

    Unlike `MinMaxScaler`, it takes sparse input, and makes a constant feature zero.
    """

    def __init__(self, lower: float = -1.0, upper: float = 1.0) -> None:
        self.lower = lower
        self.upper = upper

    @classmethod
    def from_scaling(cls, scaling: Scaling, n_features: int) -> Self:
        scaler = cls(scaling.lower, scaling.upper)
        scaler.n_features_in_ = n_features
        return scaler._adopt(scaling)

    def to_scaling(self) -> Scaling:
        check_is_fitted(self)
        return Scaling(self.columns_, self.minima_, self.maxima_, *self.limits_)

    def fit(self, X: Any, y: object = None) -> Self:
        rows = as_rows(checked_features(self, X, reset=True))
        return self._adopt(Scaling.fit(rows, self.lower, self.upper))

    def transform(self, X: Any) -> Any:
        scaled = self.to_scaling().apply(as_rows(checked_features(self, X, reset=False)))
        return scaled.to_scipy() if isinstance(scaled, Csr) else scaled

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _adopt(self, scaling: Scaling) -> Self:
        # Plain values, so that a pickle names none of the core's classes.
        self.columns_, self.minima_, self.maxima_ = scaling.columns, scaling.minima, scaling.maxima
        self.limits_ = (scaling.lower, scaling.upper)
        return self
