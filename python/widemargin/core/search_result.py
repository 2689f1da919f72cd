"""What a cross-validated search found."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from widemargin.core.inputs import Floats
from widemargin.core.parameters import Parameters


@dataclass
class Trial:
    """One candidate on one fold."""

    candidate: int
    fold: int
    fit_seconds: float  # an equal share of the fits that ran together
    score_seconds: float = 0.0
    scores: Mapping[str, float] = field(default_factory=dict)
    shortfall: str | None = None
    failure: ValueError | None = None


def comparable_means(scores: Floats) -> Floats:
    """Each candidate's mean, without the folds on which none of them has a score."""
    informative = ~np.isnan(scores).all(axis=0)
    return (scores[:, informative] if informative.any() else scores).mean(axis=1)


def rank_candidates(scores: Floats) -> NDArray[np.int32]:
    """1 for the best mean score. Ties share the better rank, and NaN comes last."""
    losses = -comparable_means(scores)
    return np.searchsorted(np.sort(losses), losses).astype(np.int32) + 1


def best_candidate(scores: Floats) -> int:
    """The first of the candidates with the best mean score."""
    if np.isnan(scores).all():
        raise ValueError(
            "The score is undefined on every fold, so no candidate is best. R², for one, needs two "
            "held-out rows with weight: use fewer folds or another score."
        )
    return int(rank_candidates(scores).argmin())


@dataclass(frozen=True, eq=False)
class SearchResult:
    """The arrays have a row for each candidate and a column for each fold."""

    candidates: Sequence[Parameters]
    metrics: dict[str, Floats]  # a lone score is named "score"
    fit_seconds: Floats
    score_seconds: Floats
    failed: NDArray[np.bool_]
    failures: list[ValueError]
    shortfalls: list[str]  # of the fits that did not reach tol

    @classmethod
    def from_trials(
        cls, candidates: Sequence[Parameters], n_folds: int, trials: list[Trial]
    ) -> SearchResult:
        trials = sorted(trials, key=lambda trial: (trial.candidate, trial.fold))
        failures = [trial.failure for trial in trials if trial.failure is not None]
        if len(failures) == len(trials):
            failures[0].add_note(f"All the {len(trials)} fits of the cross-validation failed.")
            raise failures[0]

        def table(values: list[float]) -> Floats:
            return np.array(values, np.float64).reshape(len(candidates), n_folds)

        names = dict.fromkeys(name for trial in trials for name in trial.scores)
        return cls(
            candidates,
            {name: table([trial.scores.get(name, np.nan) for trial in trials]) for name in names},
            table([trial.fit_seconds for trial in trials]),
            table([trial.score_seconds for trial in trials]),
            table([trial.failure is not None for trial in trials]) > 0,
            failures,
            [trial.shortfall for trial in trials if trial.shortfall],
        )

    @property
    def scores(self) -> Floats:
        """The first score, which is usually the only one."""
        return next(iter(self.metrics.values()))

    @property
    def mean_scores(self) -> Floats:
        return comparable_means(self.scores)

    @property
    def best_index(self) -> int:
        return best_candidate(self.scores)

    @property
    def best(self) -> Parameters:
        return self.candidates[self.best_index]

    def failure_warning(self) -> str | None:
        if not self.failures:
            return None
        causes = Counter(map(str, self.failures))
        return f"{len(self.failures)} fits failed out of a total of {self.failed.size}." + "".join(
            f"\n{count} of them: {cause}" for cause, count in causes.items()
        )

    def convergence_warning(self) -> str | None:
        if not self.shortfalls:
            return None
        return (
            f"{len(self.shortfalls)} of the {self.failed.size} cross-validation fits did not "
            f"converge. The first: {self.shortfalls[0]}"
        )
