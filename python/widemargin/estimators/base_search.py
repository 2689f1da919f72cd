"""What the cross-validated estimators share: the search, the refit and the delegation to it."""

import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.model_selection import check_cv
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from widemargin.core import Trainer
from widemargin.core.grid import Axis, Kernels, as_list, make_grid, searched_values
from widemargin.core.parameters import ParameterError
from widemargin.core.progress import progress_bar
from widemargin.core.scores import Scorer, default_score
from widemargin.core.search import search
from widemargin.core.search_result import SearchResult, best_candidate
from widemargin.estimators.backend import active_spread
from widemargin.estimators.base import BaseSVM
from widemargin.estimators.cv_results import cv_results, score_tables
from widemargin.estimators.scoring import FoldScorer, Scorers, named_scorers, weights_for

_NO_REFIT = "{} is available only after a refit, but refit=False."


def refitted_has(method: str) -> Callable[[BaseSearch], bool]:
    def check(searcher: BaseSearch) -> bool:
        if not searcher.refit:
            raise AttributeError(_NO_REFIT.format(method))
        getattr(getattr(searcher, "best_estimator_", None) or searcher._template(), method)
        return True

    return check


class SearchScore:
    """Goes before scikit-learn's mixins, whose `score` would ignore `scoring`."""

    @available_if(refitted_has("score"))
    def score(self: Any, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The score of `best_estimator_`, by the measure that chose it."""
        best = self._refitted()
        scorers = named_scorers(best, self.scoring)
        if "score" not in scorers and not isinstance(self.refit, str):
            raise ValueError("With several scores, `score` needs refit to name one of them.")
        scorer = scorers.get("score") or scorers[str(self.refit)]
        score = scorer(best, X, y, **weights_for(scorer, sample_weight))
        return float(score[self.refit] if isinstance(score, dict) else score)


class BaseSearch(BaseEstimator):
    """A grid search over the kernel, C and γ of `_base`, whose other parameters it also takes."""

    _base: ClassVar[type[BaseSVM]]
    __metadata_request__fit: ClassVar = {"groups": UNUSED}  # they are the splitter's to ask for

    Cs: Axis
    gammas: Axis
    kernels: Kernels
    cv: Any
    scoring: Any
    refit: bool | str | Callable[[dict[str, Any]], int]
    error_score: float | str
    return_train_score: bool
    verbose: bool | int
    n_jobs: int | None

    best_estimator_: Any

    _store = BaseSVM._store

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        **metadata: Any,
    ) -> Self:
        """Search, and refit the best setting to all rows. If that fails, nothing changes.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            For a precomputed kernel, its square matrix.
        y : array-like of shape (n_samples,)
            Class labels or regression targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Weighs the rows in training and in scoring.
        groups : array-like of shape (n_samples,), default=None
            For a splitter such as `GroupKFold`.
        **metadata
            With scikit-learn's metadata routing, whatever else the splitter and scorers request.
        """
        if not (isinstance(self.error_score, Real) or self.error_score == "raise"):
            raise ParameterError(
                "The 'error_score' parameter must be 'raise' or a number. "
                f"Got {self.error_score!r} instead."
            )
        template = self._template()
        trainer = template._trainer(X, y, sample_weight)
        weights = None if sample_weight is None else trainer.sample_weight
        scorers = named_scorers(template, self.scoring)
        if len(scorers) > 1:
            self._deciding_score([f"test_{name}" for name in scorers])
        split_keywords, score_keywords = self._route(scorers, weights, groups, metadata)
        rows = X if hasattr(X, "shape") else trainer.X
        scorer: Scorer = default_score
        # The core's own score knows only the plain vote, on the held-out rows.
        if (
            self.scoring is not None
            or self.return_train_score
            or getattr(self, "break_ties", False)
        ):
            scorer = FoldScorer(template, scorers, score_keywords, rows, self.return_train_score)
        result = self._search(template, trainer, rows, split_keywords, scorer)

        fitted = self._summarise(result)
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(template, name):
                fitted[name] = getattr(template, name)
        if self.refit:
            began = time.perf_counter()
            best = self._template().set_params(**fitted["best_params_"]).fit(X, y, sample_weight)
            fitted["refit_time_"] = time.perf_counter() - began
            fitted |= {"best_estimator_": best, "n_iter_": best.n_iter_}
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        for name, value in fitted.items():
            setattr(self, name, value)
        return self

    @available_if(refitted_has("predict"))
    def predict(self, X: Any) -> NDArray[Any]:
        """The predictions of `best_estimator_`."""
        return self._refitted().predict(X)

    def get_metadata_routing(self) -> MetadataRouter:
        """`fit` uses the weights itself, and passes on what the splitter and scorers request."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        if hasattr(self.cv, "split"):
            router.add(
                splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split")
            )
        if self.scoring is not None:
            scorers = named_scorers(self._template(), self.scoring)
            router.add(
                method_mapping=MethodMapping().add(caller="fit", callee="score"),
                **{f"scorer_{name}": scorer for name, scorer in scorers.items()},
            )
        return router

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        kernels = self.kernels if isinstance(self.kernels, (list, tuple, set, np.ndarray)) else None
        tags.input_tags.pairwise = "precomputed" in ([self.kernels] if kernels is None else kernels)
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def _template(self) -> Any:
        """An unfitted base estimator, with the kernel that is least strict about X."""
        names = [name for name in self._base._get_param_names() if hasattr(self, name)]
        kernel = max(as_list(self.kernels, "kernels"), key=callable)
        return self._base().set_params(kernel=kernel, **{n: getattr(self, n) for n in names})

    def _refitted(self) -> Any:
        message = None if self.refit else _NO_REFIT.format("The best model")
        check_is_fitted(self, "best_estimator_", msg=message)
        return self.best_estimator_

    def _route(
        self, scorers: Scorers, weights: Any, groups: Any, metadata: dict[str, Any]
    ) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
        """The keywords for the splitter, and for each scorer."""
        given = {} if groups is None else {"groups": groups}
        if not get_config()["enable_metadata_routing"]:
            if metadata:
                raise TypeError(
                    f"fit got the unexpected arguments {sorted(metadata)}, which need "
                    "sklearn.set_config(enable_metadata_routing=True)."
                )
            return given, {name: weights_for(scorer, weights) for name, scorer in scorers.items()}
        given |= metadata
        if weights is not None and self.scoring is not None:
            given["sample_weight"] = weights
        routed = process_routing(self, "fit", **given)
        for_splitter = dict(routed["splitter"]["split"]) if hasattr(self.cv, "split") else {}
        if self.scoring is None:
            return for_splitter, {"score": weights_for(scorers["score"], weights)}
        return for_splitter, {name: dict(routed[f"scorer_{name}"]["score"]) for name in scorers}

    def _search(
        self, template: Any, trainer: Trainer, X: Any, keywords: dict[str, Any], scorer: Scorer
    ) -> SearchResult:
        y = trainer.labels
        splits = check_cv(self.cv, y, classifier=is_classifier(self)).split(X, y, **keywords)
        spread = active_spread(self.n_jobs)
        # A backend's workers already fill the cores that it has.
        parameters = replace(trainer.parameters, n_jobs=1) if spread else trainer.parameters
        weights = trainer.sample_weight
        grid = make_grid(trainer.X, y, parameters, self.Cs, self.gammas, self.kernels, weights)
        title = type(self).__name__
        with progress_bar(bool(self.verbose), parameters.tol, title, "fits") as progress:
            result = search(
                trainer.X,
                y,
                grid,
                splits,
                sample_weight=weights,
                class_weight=getattr(template, "class_weight", None),
                scorer=scorer,
                progress=progress,
                spread=spread,
            )
        if result.failures and self.error_score == "raise":
            raise result.failures[0]
        if message := result.failure_warning():
            message += f"\nTheir score is error_score={self.error_score}."
            warnings.warn(message, FitFailedWarning, stacklevel=3)
        if message := result.convergence_warning():
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return result

    def _deciding_score(self, names: list[str]) -> str | None:
        """Which of the scores chooses the best candidate, if one does."""
        tests = [name for name in names if name.startswith("test_")]
        if callable(self.refit):
            return None
        if f"test_{self.refit}" in tests:
            return f"test_{self.refit}"
        if len(tests) == 1:
            return tests[0]
        if self.refit:
            raise ParameterError(
                "With several scores, the 'refit' parameter must name one of them, or be a "
                f"callable or False. Got {self.refit!r} instead."
            )
        return None

    def _summarise(self, result: SearchResult) -> dict[str, Any]:
        tables = score_tables(
            result, np.nan if isinstance(self.error_score, str) else self.error_score
        )
        results = cv_results(result, tables)
        fitted: dict[str, Any] = {"cv_results_": results, "n_splits_": result.failed.shape[1]}
        if name := self._deciding_score(list(tables)):
            best = best_candidate(tables[name])
            fitted["best_score_"] = float(results[f"mean_{name}"][best])
            if (np.isnan(tables[name]) & ~result.failed).any():
                message = "Some test scores are undefined (NaN); see cv_results_."
                warnings.warn(message, UserWarning, stacklevel=3)
        elif callable(self.refit):
            best = range(len(result.candidates))[self.refit(results)]
        else:
            return fitted
        return fitted | {
            "best_index_": best,
            "best_params_": searched_values(result.candidates[best]),
        }
