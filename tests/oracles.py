"""Answers that share no code with the solver: NumPy kernels, a general QP solver, the KKT test.

Kernels, parameters and models are those of `widemargin.core`. K is always a whole kernel matrix.
"""

from dataclasses import dataclass
from itertools import combinations

import clarabel
import numpy as np
from scipy import sparse

from widemargin.bench import kkt

ESTIMATOR_NAMES = {
    "c_svc": "SVC",
    "nu_svc": "NuSVC",
    "one_class": "OneClassSVM",
    "epsilon_svr": "SVR",
    "nu_svr": "NuSVR",
}


def make_problem(kind, n_rows, n_features=5, *, seed=0, n_classes=2, noise=0.5):
    """Standard normal rows, with noisy targets or equally large overlapping classes."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    signal = X @ rng.normal(size=n_features) / np.sqrt(n_features) + np.sin(2 * X[:, 0])
    y = signal + noise * rng.normal(size=n_rows)
    if kind in ("c_svc", "nu_svc"):
        y = y.argsort().argsort() * n_classes // n_rows
    return X, y


def bits(model):
    """Everything that a fit found, to compare two fits exactly."""
    arrays = [model.support, model.dual_coef, model.intercept, *vars(model.report).values()]
    return [array.tobytes() for array in arrays]


def kernel_matrix(A, B, kernel, dtype=np.float64):
    """K(a, b) for all rows of two arrays, straight from the definition."""
    A, B = np.asarray(A, dtype), np.asarray(B, dtype)
    if kernel.name in ("rbf", "laplacian"):
        term = np.square if kernel.name == "rbf" else np.abs
        return np.exp(-kernel.gamma * np.array([term(B - a).sum(axis=1) for a in A]))
    products = A @ B.T
    if kernel.name == "linear":
        return products
    argument = kernel.gamma * products + kernel.coef0
    return np.tanh(argument) if kernel.name == "sigmoid" else argument**kernel.degree


@dataclass(frozen=True)
class Solution:
    """f = K @ coefficients + intercept; for two classes, positive for the greater label."""

    coefficients: np.ndarray
    intercept: float
    objective: float


def solve_qp(P, q, equalities, sums, inequalities, limits):
    """Minimise ½xᵀPx + qᵀx. Returns x and the multipliers of the equalities."""
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.max_threads = 1
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-11
    result = clarabel.DefaultSolver(
        sparse.csc_matrix(np.triu(P)),
        q,
        sparse.csc_matrix(np.vstack([equalities, inequalities])),
        np.concatenate([sums, limits]),
        [clarabel.ZeroConeT(len(sums)), clarabel.NonnegativeConeT(len(limits))],
        settings,
    ).solve()
    assert str(result.status) in ("Solved", "AlmostSolved"), result.status
    return np.array(result.x), np.array(result.z[: len(sums)])


def dual_objective(K, y, coefficients, parameters):
    """The dual as a minimisation, at the coefficients of a finished model."""
    a = coefficients
    value = a @ K @ a / 2
    if parameters.kind == "c_svc":
        return value - np.abs(a).sum()
    if parameters.kind == "epsilon_svr":
        return value - y @ a + parameters.epsilon * np.abs(a).sum()
    return value - y @ a if parameters.kind == "nu_svr" else value


def reference_solution(K, y, parameters, weights=None):
    """The textbook dual of a regression, one-class or two-class problem, solved by Clarabel."""
    kind, n = parameters.kind, len(K)
    bounds = np.ones(n) if weights is None else np.asarray(weights, float)
    if kind in ("c_svc", "epsilon_svr", "nu_svr"):
        bounds = parameters.C * bounds
    share = parameters.nu * bounds.sum()

    # The variables are the α ≥ 0, and the coefficients are S @ α.
    if kind == "one_class":
        S, q = np.eye(n), np.zeros(n)
    elif parameters.classifies:
        S = np.diag(np.where(y == np.unique(y)[1], 1.0, -1.0))
        q = np.full(n, -1.0 if kind == "c_svc" else 0.0)
    else:
        S, bounds = np.hstack([np.eye(n), -np.eye(n)]), np.tile(bounds, 2)
        q = (parameters.epsilon if kind == "epsilon_svr" else 0) - y @ S
    equalities, sums = [S.sum(axis=0)], [share if kind == "one_class" else 0.0]
    if kind in ("nu_svc", "nu_svr"):
        equalities.append(np.ones(len(q)))
        sums.append(share)

    box = np.vstack([np.eye(len(q)), -np.eye(len(q))])
    limits = np.append(bounds, np.zeros(len(q)))
    alpha, multipliers = solve_qp(S.T @ K @ S, q, equalities, sums, box, limits)
    margin = -multipliers[1] if kind == "nu_svc" else 1
    coefficients = S @ alpha / margin
    return Solution(
        coefficients, multipliers[0] / margin, dual_objective(K, y, coefficients, parameters)
    )


def widest_margin(X, signs):
    """The hard margin's primal: the shortest β, and its b, with sign · (β·x + b) ≥ 1."""
    n, width = X.shape
    P = np.diag(np.append(np.ones(width), 0))
    sides = -signs[:, None] * np.column_stack([X, np.ones(n)])
    x, _ = solve_qp(P, np.zeros(width + 1), np.empty((0, width + 1)), [], sides, -np.ones(n))
    return x[:-1], x[-1]


def coefficient_table(model):
    """Each training row's coefficient, with a column for each pair of classes."""
    n_classes = max(2, model.n_classes)
    table = np.zeros((model.training_shape[0], n_classes * (n_classes - 1) // 2))
    if n_classes == 2:
        table[model.support, 0] = model.dual_coef[0]
        return table
    owners = np.repeat(np.arange(n_classes), model.n_support)
    for pair, (first, second) in enumerate(combinations(range(n_classes), 2)):
        for own, row in ((first, second - 1), (second, first)):
            table[model.support[owners == own], pair] = model.dual_coef[row, owners == own]
    return table


def estimator_gap(estimator, K, y, weights=None):
    """The largest KKT violation of anything with scikit-learn's attributes, in K's precision."""
    return kkt.kkt_gap(estimator, kkt.Gram(K, "precomputed", 0, 0, 0), y, weights)[0]


def model_gap(model, K, y, weights=None):
    """The same for a core model. The weights include those of the classes."""
    parameters = model.parameters
    attributes = {
        "support_": model.support,
        "dual_coef_": model.dual_coef,
        "C": min(parameters.C, 1e300),  # finite, since it is multiplied by weights of zero
        "nu": parameters.nu,
        "epsilon": parameters.epsilon,
    }
    if parameters.classifies:
        attributes |= {"classes_": model.classes, "class_weight_": np.ones(model.n_classes)}
    return estimator_gap(type(ESTIMATOR_NAMES[parameters.kind], (), attributes)(), K, y, weights)


def margin_violation(model, K, y, weights=None):
    """How far a support vector lies outside the margin or tube, or another row inside it.

    The gap ignores the intercept and ν-SVC's rescaling; this does not. At a KKT point it is zero.
    """
    parameters, table = model.parameters, coefficient_table(model)
    values, y = K @ table + model.intercept, np.asarray(y)[:, None]
    counts = np.ones((len(K), 1), bool) if weights is None else weights[:, None] > 0
    if parameters.classifies:
        first, second = model.classes[np.array(np.triu_indices(model.n_classes, 1))]
        signs = (y == first).astype(int) - (y == second)
        depths = 1 - values * (-signs if model.n_classes == 2 else signs)
        counts = counts & (signs != 0)
    elif parameters.kind == "one_class":
        depths = -values
    else:
        depths = np.where(table == 0, np.abs(y - values), np.sign(table) * (y - values))
        depths = depths - (parameters.epsilon if parameters.kind == "epsilon_svr" else 0)
    inside = np.max(depths, where=counts & (table == 0), initial=-np.inf)
    outside = np.max(-depths, where=table != 0, initial=-np.inf)
    # ν-SVR's tube may have any width that parts the two kinds of row.
    worst = (
        max(outside, (inside + outside) / 2)
        if parameters.kind == "nu_svr"
        else max(inside, outside)
    )
    return max(0.0, float(worst))


def allowed_gap(parameters, y, intercept, weights=None):
    """What `tol` promises: less for targets that vary little, and for a small one-class ρ."""
    if parameters.classifies:
        return parameters.tol
    if parameters.kind == "one_class":
        return parameters.tol * min(1, abs(intercept[0]))
    if np.ptp(y if weights is None else y[weights > 0]) == 0:
        return parameters.tol
    variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
    return parameters.tol * min(1, np.sqrt(variance))


def assert_feasible(model, weights=None):
    """The coefficients keep to their bounds and sums, without which the gap means nothing."""
    parameters, table = model.parameters, coefficient_table(model)
    weights = np.ones(len(table)) if weights is None else weights
    mass = np.abs(table).sum(axis=0)
    total = parameters.nu * weights.sum() if parameters.kind == "one_class" else 0
    assert (np.abs(table.sum(axis=0) - total) <= 1e-9 * mass).all(), "the coefficients' sum is off"
    assert not table[weights == 0].any(), "a row of weight zero has a coefficient"
    if parameters.kind != "nu_svc":  # whose bound depends on the margin found
        C = 1 if parameters.kind == "one_class" else parameters.C
        shares = np.abs(table[weights > 0]) / weights[weights > 0, None]
        assert shares.max() <= C * (1 + 1e-12), "a coefficient is beyond its bound"
    if parameters.kind == "nu_svr":
        limit = parameters.C * parameters.nu * weights.sum()
        assert mass[0] <= limit * (1 + 1e-9), "the coefficients exceed ν's share"


def assert_certified(model, K, y, weights=None):
    """The fit claims convergence, and a recomputation agrees with that and with its gap."""
    assert model.report.converged, model.report
    assert_feasible(model, weights)
    gap = model_gap(model, K, y, weights)
    allowed = allowed_gap(model.parameters, y, model.intercept, weights)
    assert gap <= allowed, f"the gap is {gap:g}, above {allowed:g}"
    assert margin_violation(model, K, y, weights) <= allowed, "the intercept is off"
    reported = model.report.gaps.max()
    rounding = np.finfo(float).eps * (np.abs(K) @ np.abs(coefficient_table(model))).max()
    slack = 1e-4 * allowed + min(allowed / 4, 16 * rounding)
    assert abs(reported - gap) <= slack, f"the gap is {gap:g}, but {reported:g} was reported"


def elect(decisions, n_classes):
    """The class number with the most one-versus-one votes; the lowest of those that tie.

    As in LIBSVM, a decision value of exactly zero is a vote for the pair's second class.
    """
    if n_classes == 2:
        return (decisions[:, 0] >= 0).astype(int)
    votes = np.zeros((len(decisions), n_classes), int)
    for pair, (first, second) in enumerate(combinations(range(n_classes), 2)):
        votes[np.arange(len(decisions)), np.where(decisions[:, pair] > 0, first, second)] += 1
    return votes.argmax(axis=1)
