"""A search's scores against C and γ."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from widemargin.core.grid import searched_values
from widemargin.core.inputs import Floats
from widemargin.core.search_result import SearchResult, comparable_means
from widemargin.plot.common import axes_or_new, keep_plain

_MOST_TICKS = 10
_MOST_PRINTED_CELLS = 100


def cv_surface(
    search: Any, ax: Axes | None = None, *, kernel: Any = None, score: str | None = None
) -> Axes:
    """Draw one kernel's mean cross-validation score against C and γ, marking its best setting.

    Parameters
    ----------
    search : fitted SVCCV or SVRCV
        Or a pipeline that ends in one, or the result of the core's search.
    ax : matplotlib Axes, default=None
        By default, those of a new figure.
    kernel : kernel, default=None
        By default the best. With no γ, or only one, the picture is a curve.
    score : str, default=None
        Which to draw, if the search had several; by default the one that `refit` names.
    """
    while hasattr(search, "steps"):
        search = search[-1]
    settings, tables = _score_tables(search)
    if score is None:
        deciding = getattr(search, "refit", None)
        score = deciding if isinstance(deciding, str) and deciding in tables else next(iter(tables))
    means = _mean_scores(tables, score)
    order = np.argsort(-means, kind="stable")  # best first, and NaN last
    kernel = settings[order[0]]["kernel"] if kernel is None else kernel
    own = [row for row in order if settings[row]["kernel"] == kernel]
    if not own:
        raise ValueError(f"The search did not try the kernel {kernel!r}.")
    Cs = sorted({settings[row]["C"] for row in own})
    gammas = sorted({settings[row].get("gamma", 0) for row in own}, key=_numbers_first)
    cells = [(gammas.index(settings[r].get("gamma", 0)), Cs.index(settings[r]["C"])) for r in own]
    table = np.full((len(gammas), len(Cs)), np.nan)
    table[tuple(np.transpose(cells))] = means[own]
    best_row, best_column = cells[0]

    ax = axes_or_new(ax)
    label = f"mean cross-validation {score}"
    if len(gammas) == 1:
        ax.plot(table[0], marker="o")
        ax.scatter(best_column, table[0, best_column], s=160, facecolors="none", edgecolors="C3")
        keep_plain([ax.set_ylabel(label)])
    else:
        _draw_cells(ax, table, label)
        corner = (best_column - 0.5, best_row - 0.5)
        ax.add_patch(Rectangle(corner, 1, 1, fill=False, color="C3", lw=2.5, clip_on=False))
        _set_ticks(ax.yaxis, gammas, "γ")
    _set_ticks(ax.xaxis, Cs, "C")
    ax.tick_params(axis="x", labelrotation=30)
    name = kernel if isinstance(kernel, str) else getattr(kernel, "__name__", type(kernel).__name__)
    place = f"C = {_short(Cs[best_column])}"
    if "gamma" in settings[own[0]]:
        place += f", γ = {_short(gammas[best_row])}"
    keep_plain([ax.set_title(f"{name}: {means[own[0]]:.4g} at {place}")])
    return ax


def _score_tables(search: Any) -> tuple[list[dict[str, Any]], dict[str, Floats]]:
    if isinstance(search, SearchResult):
        settings = [searched_values(candidate) for candidate in search.candidates]
        tables = search.metrics
    elif hasattr(search, "cv_results_") and hasattr(search, "kernels"):
        results, folds = search.cv_results_, range(search.n_splits_)
        settings = results["params"]
        names = [key.removeprefix("mean_test_") for key in results if key.startswith("mean_test_")]
        tables = {
            name: np.column_stack([results[f"split{fold}_test_{name}"] for fold in folds])
            for name in names
        }
    else:
        raise TypeError(f"Expected a fitted SVCCV or SVRCV, got {type(search).__name__}.")
    return settings, tables


def _mean_scores(tables: dict[str, Floats], score: str) -> Floats:
    if score not in tables:
        raise ValueError(f"score must be one of {list(tables)}. Got {score!r}.")
    means = comparable_means(tables[score])
    if not np.isfinite(means).any():
        raise ValueError("No setting has a score on every fold, so there is nothing to draw.")
    return means


def _numbers_first(value: float | str) -> tuple[bool, float | str]:
    return isinstance(value, str), value


def _short(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.3g}"


def _set_ticks(axis: Any, values: list[Any], name: str) -> None:
    places = range(0, len(values), -(-len(values) // _MOST_TICKS))
    axis.set_ticks(places, [_short(values[place]) for place in places])
    axis.set_label_text(name)


def _draw_cells(ax: Axes, table: Floats, label: str) -> None:
    # The worst quarter shares one colour, which leaves the rest to tell the good scores apart.
    finite = table[np.isfinite(table)]
    floor = np.quantile(finite, 0.25) if np.unique(finite).size > 1 else None
    image = ax.imshow(table, "viridis", vmin=floor, aspect="auto", origin="lower")
    bar = ax.figure.colorbar(image, ax=ax, label=label, extend="min")
    keep_plain([bar.ax.yaxis.label])
    if table.size <= _MOST_PRINTED_CELLS:
        shades = np.asarray(image.norm(table))
        for row, column in np.argwhere(np.isfinite(table)).tolist():
            value = table[row, column]
            ink = "black" if shades[row, column] > 0.5 else "white"
            ax.text(column, row, f"{value:#.3g}", color=ink, ha="center", va="center", size="small")
