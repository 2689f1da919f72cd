"""A search's result in the layout of `GridSearchCV.cv_results_`."""

from typing import Any

import numpy as np

from widemargin.core.grid import searched_values
from widemargin.core.inputs import Floats
from widemargin.core.search_result import SearchResult, rank_candidates


def score_tables(result: SearchResult, error_score: float) -> dict[str, Floats]:
    """Each score for every candidate and fold, under a name like "test_score"."""
    return {
        "test_score" if name == "score" else name: np.where(result.failed, error_score, table)
        for name, table in result.metrics.items()
    }


def cv_results(result: SearchResult, tables: dict[str, Floats]) -> dict[str, Any]:
    columns: dict[str, Any] = {}

    def summarise(name: str, table: Floats) -> None:
        with np.errstate(invalid="ignore"):  # the spread of infinite scores is NaN
            columns.update({f"mean_{name}": table.mean(axis=1), f"std_{name}": table.std(axis=1)})

    summarise("fit_time", result.fit_seconds)
    summarise("score_time", result.score_seconds)
    params = [searched_values(candidate) for candidate in result.candidates]
    for name in sorted({name for point in params for name in point}):
        columns[f"param_{name}"] = _parameter_column(params, name)
    columns["params"] = params
    for name, table in tables.items():
        columns.update({f"split{fold}_{name}": scores for fold, scores in enumerate(table.T)})
        summarise(name, table)
        if name.startswith("test_"):
            columns[f"rank_{name}"] = rank_candidates(table)
    return columns


def _parameter_column(params: list[dict[str, Any]], name: str) -> np.ma.MaskedArray:
    """Masked for the candidates that have no such parameter."""
    values = {row: point[name] for row, point in enumerate(params) if name in point}
    numeric = not any(isinstance(value, str) or callable(value) for value in values.values())
    column = np.ma.masked_all(len(params), np.float64 if numeric else object)
    for row, value in values.items():
        column[row] = value
    return column
