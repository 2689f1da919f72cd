"""The textbook primal problems, written out for a general solver. Signs are ±1."""

import numpy as np
from scipy.optimize import linprog

from oracles import solve_qp


def explicit_features(K):
    """Rows whose dot products are K."""
    values, vectors = np.linalg.eigh(K)
    kept = values > 1e-12 * values.max()
    return vectors[:, kept] * np.sqrt(values[kept])


def _slack_constraints(features, signs):
    """sign · (features @ β + b) ≥ 1 − ε and ε ≥ 0, as A @ (β, b, ε) ≤ limits."""
    n, width = features.shape
    margins = np.column_stack([signs[:, None] * features, signs, np.eye(n)])
    positive = np.column_stack([np.zeros((n, width + 1)), np.eye(n)])
    return -np.vstack([margins, positive]), np.append(-np.ones(n), np.zeros(n))


def _solve(quadratic, slack_costs, A, limits):
    width, size = len(quadratic), A.shape[1]
    P = np.zeros((size, size))
    P[:width, :width] = quadratic
    q = np.append(np.zeros(width + 1), slack_costs)
    x, _ = solve_qp(P, q, np.empty((0, size)), [], A, limits)
    return x[:width], x[width]


def penalty_primal(features, signs, quadratic, slack_cost):
    """The β and b that minimise ½ βᵀ quadratic β + slack_cost Σε."""
    costs = np.full(len(signs), slack_cost)
    return _solve(quadratic, costs, *_slack_constraints(features, signs))


def budget_primal(features, signs, budget, weights):
    """The β and b that minimise ½‖β‖² with Σwε ≤ budget."""
    width = features.shape[1]
    A, limits = _slack_constraints(features, signs)
    A = np.vstack([A, np.append(np.zeros(width + 1), weights)])
    return _solve(np.eye(width), np.zeros(len(signs)), A, np.append(limits, budget))


def least_slack(features, signs, weights):
    """The smallest Σwε of any boundary, which is a linear programme."""
    costs = np.append(np.zeros(features.shape[1] + 1), weights)
    return linprog(costs, *_slack_constraints(features, signs), bounds=(None, None)).fun
