"""Fits seeded random problems, and reports each one on which the solver breaks a promise.

    python tests/stress.py 5000              seeds 0 to 4999
    python tests/stress.py 100 --first 300   seeds 300 to 399
    python tests/stress.py --seed 317        one problem, in this process, with its details

A finding is a crash, a hang, a slow fit, a gap above `tol` without a warning, or a warning or
refusal on a problem that LIBSVM solves. Both solvers are judged by the same recomputed gap.
"""

import argparse
import multiprocessing
import sys
import time
import warnings
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

import oracles
from widemargin.core import Kernel, Model, Parameters, Trainer
from widemargin.core.convergence import shortfall
from widemargin.core.parameters import KINDS

LIBSVM_STEPS = 200_000
SLOW_SECONDS = 5
HANG_SECONDS = 120
ACCEPTABLE = ("solved", "warned", "refused")


@dataclass(frozen=True)
class Problem:
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    is_sparse: bool
    parameters: Parameters

    def trainer(self):
        rows = csr_array(self.X) if self.is_sparse else self.X
        return Trainer(rows, self.y, self.parameters, self.weights)


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def distort_rows(rng, X):
    n_rows, width = X.shape
    if rng.random() < 0.15:
        X = X.round()
    if rng.random() < 0.15:
        X = X + log_uniform(rng, 1, 1e4)
    if rng.random() < 0.3:
        X = X * (rng.random(X.shape) < rng.uniform(0.03, 0.5))
    if rng.random() < 0.2:
        X = X * log_uniform(rng, 1e-2, 1e2, width)
    if rng.random() < 0.5:
        X = X * log_uniform(rng, 1e-6, 1e6)
    if rng.random() < 0.25:
        X[rng.integers(n_rows, size=n_rows // 3)] = X[rng.integers(n_rows, size=n_rows // 3)]
    return X.astype(np.float32) if rng.random() < 0.1 else X


def random_problem(seed):
    rng = np.random.default_rng(seed)
    kind = str(rng.choice(KINDS))
    n_rows = int(log_uniform(rng, 8, 128) if rng.random() < 0.4 else log_uniform(rng, 129, 700))
    X, y = oracles.make_problem(
        kind,
        n_rows,
        int(log_uniform(rng, 1, 150)),
        seed=seed,
        n_classes=rng.choice([2, 2, 3, 4]),
        noise=rng.choice([0, 0.3, 2]),
    )
    X = distort_rows(rng, X)
    weights = log_uniform(rng, 1e-2, 1e2, n_rows) if rng.random() < 0.3 else np.ones(n_rows)
    nu, unit = rng.uniform(0.01, 1), 1.0
    dropped = rng.random(n_rows) < rng.choice([0, 0, 0.2])
    if kind in ("c_svc", "nu_svc"):
        dropped[np.unique(y, return_index=True)[1]] = False
        totals = np.bincount(y, weights * ~dropped)
        nu *= 2 * totals.min() / (totals.min() + totals.max())
    elif rng.random() < 0.3:
        unit = log_uniform(rng, 1e-6, 1e6)
        y = y * unit
    spread = X.shape[1] * float(X.var(dtype=float)) or 1
    parameters = Parameters(
        kind,
        str(rng.choice(["linear", "poly", "rbf", "rbf", "laplacian", "sigmoid"])),
        C=float(log_uniform(rng, 1e-4, 1e6)),
        nu=float(nu),
        epsilon=float(unit * rng.choice([0, 0.01, 0.1, 1])),
        degree=int(rng.integers(1, 6)),
        gamma=["scale", "scale", "auto", float(log_uniform(rng, 1e-2, 1e2) / spread)][seed % 4],
        coef0=float(rng.choice([0, 1])),
        tol=float(rng.choice([1e-3, 1e-3, 1e-5, 1e-8])),
        shrinking=bool(rng.random() < 0.8),
        cache_size=float(rng.choice([200, 0.1, 1e-4])),
        n_jobs=int(rng.integers(1, 3)),
    )
    return Problem(X, y, weights * ~dropped, bool(rng.random() < 0.3), parameters)


def violation(model, K, y, weights):
    return max(
        oracles.model_gap(model, K, y, weights), oracles.margin_violation(model, K, y, weights)
    )


def libsvm_solves(problem, K):
    """Whether LIBSVM, within its step limit, meets the promise that widemargin makes."""
    parameters, kept = problem.parameters, problem.weights > 0
    K, y, weights = K[kept][:, kept], problem.y[kept], problem.weights[kept]
    estimator = getattr(svm, oracles.ESTIMATOR_NAMES[parameters.kind])(kernel="precomputed")
    numbers = {"C", "nu", "epsilon", "tol"} & estimator.get_params().keys()
    estimator.set_params(max_iter=LIBSVM_STEPS, **{n: getattr(parameters, n) for n in numbers})
    with warnings.catch_warnings(action="error", category=ConvergenceWarning):
        try:
            estimator.fit(K.astype(float), y, sample_weight=weights)
        except ConvergenceWarning, ValueError:
            return False
    model = Model(
        parameters=parameters,
        kernel=Kernel("precomputed"),
        training_shape=K.shape,
        classes=getattr(estimator, "classes_", None),
        support=estimator.support_,
        support_vectors=None,
        n_support=estimator.n_support_,
        dual_coef=estimator.dual_coef_,
        intercept=estimator.intercept_,
    )
    return violation(model, K, y, weights) < oracles.allowed_gap(
        parameters, y, model.intercept, weights
    )


def judge(problem):
    """A verdict, its details, and the seconds that the fit took."""
    X, y, weights = problem.X, problem.y, problem.weights
    trainer, started = problem.trainer(), time.perf_counter()
    try:
        model = trainer.fit()
        verdict, details = "warned", shortfall(model.report, problem.parameters)
    except ValueError as error:
        verdict, details = "refused", str(error)
    seconds = time.perf_counter() - started

    # Extended precision, because on the hard problems float64 is too noisy to judge.
    K = oracles.kernel_matrix(X, X, trainer.kernel, np.longdouble)
    if details:
        return "LIBSVM does better" if libsvm_solves(problem, K) else verdict, details, seconds
    try:
        oracles.assert_feasible(model, weights)
    except AssertionError as error:
        return "infeasible", str(error), seconds
    if trainer.kernel.name == "linear" and problem.parameters.kind != "one_class":
        # The coefficients sum to zero only within rounding, which rows far from the origin would
        # magnify. The model's weights are free of that, so judge it from an origin among the rows.
        centred = X.astype(np.longdouble) - X[0]
        K = centred @ centred.T
        model = replace(model, intercept=model.decision_values(X[:1])[0])
    gap = violation(model, K, y, weights)
    allowed = oracles.allowed_gap(problem.parameters, y, model.intercept, weights)
    details = f"gap {gap:.3g}, reported {model.report.gaps.max():.3g}, allowed {allowed:.3g}"
    return "solved" if gap <= allowed else "silent gap", details, seconds


def judge_in_turn(seeds, connection):
    for seed in seeds:
        connection.send(judge(random_problem(seed)))


def judge_in_children(seeds):
    """Each seed with its result. A new process takes over after a crash or a hang."""
    context = multiprocessing.get_context("spawn")
    while seeds:
        receiver, sender = context.Pipe(duplex=False)
        child = context.Process(target=judge_in_turn, args=(seeds, sender), daemon=True)
        child.start()
        sender.close()
        while seeds:
            seed, seeds = seeds[0], seeds[1:]
            if not receiver.poll(HANG_SECONDS):
                yield seed, ("hang", "no answer", HANG_SECONDS)
                break
            try:
                yield seed, receiver.recv()
            except EOFError:
                child.join()
                yield seed, ("crash", f"exit code {child.exitcode}", 0)
                break
        child.kill()
        child.join()


def describe(problem):
    parameters, (n_rows, width) = problem.parameters, problem.X.shape
    return (
        f"{parameters.kind} {parameters.kernel} {n_rows}×{width} C={parameters.C:.2g} "
        f"nu={parameters.nu:.2g} tol={parameters.tol:g} max|x|={np.abs(problem.X).max():.2g}"
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("count", type=int, nargs="?", default=200, help="problems to fit")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seed", type=int, help="fit only this problem")
    parser.add_argument("--all", action="store_true", help="also list warnings and refusals")
    arguments = parser.parse_args()
    if arguments.seed is None:
        results = judge_in_children(range(arguments.first, arguments.first + arguments.count))
    else:
        problem = random_problem(arguments.seed)
        print(problem.parameters, flush=True)
        results = [(arguments.seed, judge(problem))]

    tally = Counter()
    for seed, (verdict, details, seconds) in results:
        if verdict in ACCEPTABLE and seconds > SLOW_SECONDS:
            verdict = "slow"
        tally[verdict] += 1
        expected = ("solved",) if arguments.all else ACCEPTABLE
        if verdict not in expected or arguments.seed is not None:
            summary = describe(random_problem(seed))
            print(f"seed {seed}: {verdict}, {seconds:.2f} s: {summary}\n    {details}", flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in tally.most_common()))
    return 0 if set(tally) <= set(ACCEPTABLE) else 1


if __name__ == "__main__":
    sys.exit(main())
