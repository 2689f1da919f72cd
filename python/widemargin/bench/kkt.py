"""The KKT gap of a fitted model, recomputed in float64 from its public attributes.

This shares no code with the solver, and reads any estimator with scikit-learn's attributes. With
r the negative gradient of the dual, the gap is the largest r among coefficients that may rise,
less the smallest r among those that may fall. It is in units of the decision function.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import cpu_count
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.metrics.pairwise import manhattan_distances
from threadpoolctl import threadpool_limits

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]

BLOCK = 512
# BLAS beats a sparse product on matrices this narrow.
DENSE_COLUMNS = 1000


def as_dense(matrix: Any) -> Any:
    return matrix.toarray() if issparse(matrix) else matrix


@dataclass(frozen=True)
class Gram:
    """The kernel matrix of the rows of X, computed a block at a time."""

    X: Any
    kernel: str
    gamma: float
    degree: int
    coef0: float

    def block(self, A: Any, B: Any) -> Floats:
        if self.kernel == "laplacian":
            return np.exp(-self.gamma * manhattan_distances(A, B))
        K = as_dense(A @ B.T)
        if self.kernel == "rbf":
            K -= (A * A).sum(axis=1)[:, None] / 2
            K -= (B * B).sum(axis=1) / 2
            K *= 2 * self.gamma
            return np.exp(K, out=K)
        K = self.gamma * K + self.coef0
        return np.tanh(K) if self.kernel == "sigmoid" else K**self.degree

    def times(self, rows: Rows, columns: Rows, coefficients: Floats) -> Floats:
        """K[rows, columns] @ coefficients."""
        X = self.X
        if self.kernel == "precomputed":
            return X[np.ix_(rows, columns)] @ coefficients
        if self.kernel == "linear":
            return X[rows] @ (X[columns].T @ coefficients)
        # Distances do not depend on the origin, but their rounding error does.
        origin = X[0] if self.kernel == "rbf" and not issparse(X) else 0

        def take(chosen: Rows) -> Any:
            return (
                X[chosen]
                if issparse(X) and X.shape[1] > DENSE_COLUMNS
                else as_dense(X[chosen]) - origin
            )

        starts = range(0, len(columns), BLOCK)
        panels = [(take(columns[s : s + BLOCK]), coefficients[s : s + BLOCK]) for s in starts]

        def sums(chosen: Rows) -> Floats:
            A = take(chosen)
            zero = np.zeros((len(chosen), *coefficients.shape[1:]))
            return sum((self.block(A, B) @ part for B, part in panels), zero)

        with ThreadPoolExecutor(cpu_count()) as pool:
            return np.concatenate(
                list(pool.map(sums, np.array_split(rows, len(rows) // BLOCK + 1)))
            )


def highest(values: Floats, where: Any) -> Any:
    return np.max(values, axis=0, where=where, initial=-np.inf)


def lowest(values: Floats, where: Any) -> Any:
    return np.min(values, axis=0, where=where, initial=np.inf)


def pair_coefficients(model: Any, labels: Rows) -> Floats:
    """α[s, c] ≥ 0: the coefficient of support vector s in its class's contest with class c."""
    # `dual_coef_` has one row for each class but the vector's own.
    others = np.arange(len(model.classes_)) != labels[model.support_, None]
    alpha = np.zeros(others.shape)
    alpha[others] = np.abs(as_dense(model.dual_coef_)).T.ravel()
    return alpha


def classifier_gap(
    model: Any, gram: Gram, y: NDArray[Any], weights: Floats, rows: Rows, near: float
) -> float:
    labels = np.searchsorted(model.classes_, y)
    classes = len(model.classes_)
    support = np.asarray(model.support_)
    owner = labels[support]
    alpha = pair_coefficients(model, labels)
    position = np.full(len(y), len(support))
    position[support] = np.arange(len(support))
    padded = np.vstack([alpha, np.zeros(classes)])
    weights = weights * model.class_weight_[labels]

    is_nu = type(model).__name__ == "NuSVC"
    if is_nu:
        # Before rescaling, the bound is the weight, and each class sums to half of ν Σw.
        totals = np.bincount(labels, weights, classes)
        sums = np.array([alpha[owner == c].sum(axis=0) for c in range(classes)])
        C = (sums + sums.T) / (model.nu * (totals[:, None] + totals))
    else:
        C = np.full((classes, classes), model.C)

    # Entry [c, d] is over the rows of class c, in the pair (c, d), taking c as positive.
    rise, fall = np.empty((2, classes, classes))
    for c in range(classes):
        mine = rows[labels[rows] == c]
        signed = alpha * (owner == c)[:, None]
        signed[np.arange(len(support)), owner] -= alpha[:, c]
        residual = 1 - gram.times(mine, support, signed)
        own = padded[position[mine]]
        rise[c] = highest(residual, own < near * weights[mine, None] * C[c])
        fall[c] = lowest(residual, own > 0)
    # ν-SVC fixes each class's sum, so its rows trade within a class only.
    gaps = rise - fall if is_nu else np.maximum(rise, -fall.T) - np.minimum(fall, -rise.T)
    return gaps[~np.eye(classes, dtype=bool)].max()


def single_gap(
    model: Any, gram: Gram, y: NDArray[Any], weights: Floats, rows: Rows, near: float
) -> float:
    """The gap of a formulation with one coefficient a row: SVR, ν-SVR or one-class."""
    everyone = np.zeros(len(y))
    everyone[model.support_] = as_dense(model.dual_coef_)[0]
    a = everyone[rows]
    f = gram.times(rows, np.asarray(model.support_), everyone[model.support_])
    kind = type(model).__name__
    if kind == "OneClassSVM":
        return highest(-f, a < near * weights[rows]) - lowest(-f, a > 0)
    r = y[rows] - f
    bound = near * model.C * weights[rows]
    if kind == "NuSVR" and np.abs(everyone).sum() >= near * model.C * model.nu * weights.sum():
        # The limit on ‖a‖₁ binds, so each sign's sum is fixed. Where it is slack, ε is 0.
        positive = highest(r, a < bound) - lowest(r, a > 0)
        return max(positive, highest(r, a < 0) - lowest(r, a > -bound))
    epsilon = model.epsilon if kind == "SVR" else 0
    rise = highest(r - np.where(a >= 0, epsilon, -epsilon), a < bound)
    return rise - lowest(r - np.where(a > 0, epsilon, -epsilon), a > -bound)


def kkt_gap(
    model: Any, gram: Gram, y: NDArray[Any], weights: Floats | None = None, budget: float = np.inf
) -> tuple[float, bool]:
    """The largest KKT violation, and whether every row was examined.

    If all rows would take more than `budget` kernel values, a sample is examined, up to half of it
    support vectors. The result is then a lower bound.
    """
    rows = np.arange(len(y))
    affordable = budget / max(1, len(model.support_))
    if affordable < len(y) and gram.kernel != "linear":
        rng, half = np.random.default_rng(0), int(affordable / 2) + 1
        rows = np.union1d(rng.permutation(model.support_)[:half], rng.permutation(rows)[:half])
    # A coefficient within rounding of its bound is at the bound.
    near = 1 - (1e-5 if model.dual_coef_.dtype == np.float32 else 1e-10)
    weights = np.ones(len(y)) if weights is None else weights
    formulation = classifier_gap if hasattr(model, "classes_") else single_gap
    with threadpool_limits(1, "blas"):
        gap = formulation(model, gram, y, weights, rows, near)
    return max(float(gap), 0.0), len(rows) == len(y)
