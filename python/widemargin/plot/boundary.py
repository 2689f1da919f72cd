"""A model's regions, boundary and margins over two features."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike, NDArray

from widemargin.core import Model
from widemargin.core.geometry import slacks
from widemargin.core.inputs import Floats, as_rows, count_rows, is_sparse, take_rows
from widemargin.core.pairs import pair_classes, pairs_of_class
from widemargin.plot.common import axes_or_new, keep_plain

_INK = "0.15"
_PADDING = 0.08  # around the rows, as a share of their extent
_BLOCK_VALUES = 2**22  # decision values held at a time
_MOST_LEGEND_CLASSES = 12
_MARK_STYLES: dict[str, dict[str, Any]] = {
    "support vector": {"s": 80, "facecolors": "none", "edgecolors": _INK, "linewidths": 0.7},
    "inside the margin": {"s": 76, "marker": "+", "color": _INK, "linewidths": 0.7},
    "misclassified": {"s": 70, "marker": "x", "color": "C3", "linewidths": 1.2},
}


def decision_boundary(
    model: Any,
    X: Any,
    y: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
    resolution: int = 300,
    legend: bool = True,
) -> Axes:
    """Draw the regions, boundary and margins, marking support vectors and violators.

    Parameters
    ----------
    model : fitted estimator
        One of widemargin's classifiers or `OneClassSVM`, or a pipeline or search that ends in one.
    X : array-like or sparse matrix of shape (n_samples, 2)
        The rows to show. Behind a pipeline's transformers, support vectors are marked only if
        these are the training rows.
    y : array-like of shape (n_samples,), default=None
        Their labels. Without them the rows are coloured by prediction, and none is a violator.
    ax : matplotlib Axes, default=None
        By default, those of a new figure.
    resolution : int, default=300
        The model is evaluated on a grid of this many points each way.
    legend : bool, default=True
        Whether to name the classes and the marks.
    """
    estimator, steps = _unwrap(model)
    core: Model = estimator.to_model()
    points = _as_points(X)
    if resolution < 2:
        raise ValueError(f"resolution must be at least 2. Got {resolution}.")

    def transform(rows: Any) -> Any:
        if hasattr(X, "columns") and isinstance(rows, np.ndarray):
            rows = type(X)(dict(zip(X.columns, rows.T, strict=True)))
        for step in steps:
            rows = step.transform(rows)
        return rows

    rows = transform(X)
    predicted = estimator.predict(rows)
    classes = np.array([-1, 1]) if core.classes is None else core.classes
    colours = _class_colours(len(classes))
    marks = _marks(core, rows, points, y, predicted, transformed=bool(steps))

    ax = axes_or_new(ax)
    shown = np.vstack([points, marks["support vector"]])
    keys = _draw_field(ax, estimator, transform, shown, classes, colours, resolution)
    labels = predicted if y is None or core.classes is None else np.ravel(y)
    names = ["outlier", "inlier"] if core.classes is None else list(map(str, classes))
    dots: list[tuple[Artist, str]] = []
    for label, name, colour in zip(classes, names, colours, strict=True):
        xs, ys = points[labels == label].T
        dots.append((ax.scatter(xs, ys, s=20, color=colour, linewidths=0, zorder=3), name))
    for name, marked in marks.items():
        if len(marked):
            keys.append((ax.scatter(*marked.T, zorder=2.5, label=name, **_MARK_STYLES[name]), name))
    if hasattr(X, "columns"):
        keep_plain([ax.set_xlabel(str(X.columns[0])), ax.set_ylabel(str(X.columns[1]))])
    if legend:
        _draw_legend(ax, (dots if len(dots) <= _MOST_LEGEND_CLASSES else []) + keys)
    return ax


def _unwrap(model: Any) -> tuple[Any, list[Any]]:
    """The support vector machine at the end, and the transformers before it."""
    steps = []
    while not hasattr(model, "to_model"):
        if hasattr(model, "steps"):
            steps += [step for _, step in model.steps[:-1] if hasattr(step, "transform")]
            model = model[-1]
        elif hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        else:
            raise TypeError(f"Expected a fitted widemargin estimator, got {type(model).__name__}.")
    core = model.to_model()
    if core.n_classes < 2 and core.parameters.kind != "one_class":
        raise ValueError(f"This {type(model).__name__} has no decision boundary to draw.")
    if core.kernel.name == "precomputed" and not steps:
        raise ValueError("A precomputed kernel has no values between the rows; use a callable.")
    return model, steps


def _dense(rows: Any) -> NDArray[Any]:
    return rows.toarray() if is_sparse(rows) else np.asarray(rows)


def _as_points(X: Any) -> NDArray[np.floating]:
    rows = as_rows(X)
    if rows.shape[1] != 2:
        raise ValueError(
            f"A boundary can be drawn over two features, but X has {rows.shape[1]}. Fit a model to "
            "two of them, or to two principal components."
        )
    return _dense(rows)


def _class_colours(n_classes: int) -> NDArray[Any]:
    if n_classes <= 9:  # red is kept for the misclassified
        return np.delete(colormaps["tab10"](np.arange(10)), 3, axis=0)[:n_classes]
    return colormaps["turbo"](np.linspace(0, 1, n_classes))


def _marks(
    core: Model, rows: Any, points: Any, y: ArrayLike | None, predicted: Any, *, transformed: bool
) -> dict[str, NDArray[Any]]:
    """The places of each kind of mark."""
    vectors = points[:0]
    if not transformed:
        vectors = _dense(core.support_vectors).reshape(-1, 2)
    elif count_rows(rows) == core.training_shape[0] and (
        core.kernel.name == "precomputed"
        or np.allclose(_dense(take_rows(rows, core.support)), _dense(core.support_vectors))
    ):
        vectors = points[core.support]
    marks = {"support vector": vectors}
    if y is not None and core.classes is not None:
        labels = np.ravel(y)
        inside = slacks(core, rows, labels, None).max(axis=1) > core.parameters.tol
        wrong = predicted != labels
        marks |= {"inside the margin": points[inside & ~wrong], "misclassified": points[wrong]}
    return marks


def _leads(core: Model, rows: Any) -> Floats:
    """Each class's least decision value against any other: 0 is its boundary, 1 its margin."""
    values = core.decision_values(rows)
    if core.n_classes <= 2:
        return np.hstack([-values, values])
    first, _ = pair_classes(core.n_classes)
    contests = (pairs_of_class(own, core.n_classes) for own in range(core.n_classes))
    return np.column_stack(
        [
            (values[:, pairs] * np.where(first[pairs] == own, 1, -1)).min(axis=1)
            for own, pairs in enumerate(contests)
        ]
    )


def _draw_field(
    ax: Axes,
    estimator: Any,
    transform: Callable[[Any], Any],
    points: NDArray[Any],
    classes: NDArray[Any],
    colours: NDArray[Any],
    resolution: int,
) -> list[tuple[Artist, str]]:
    """The regions, boundary and margins; returns their entries for the legend."""
    core = estimator.to_model()
    extent = np.ptp(points, axis=0)
    padding = np.where(extent > 0, _PADDING * extent, 1)
    xs, ys = np.linspace(points.min(axis=0) - padding, points.max(axis=0) + padding, resolution).T
    grid = np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2)
    winners, leads = [], []
    for block in np.array_split(grid, 1 + len(grid) * len(core.intercept) // _BLOCK_VALUES):
        rows = transform(block)
        winners.append(np.searchsorted(classes, estimator.predict(rows)))
        leads.append(_leads(core, rows))
    ax.imshow(
        np.concatenate(winners).reshape(resolution, resolution),
        ListedColormap(colours),
        vmin=-0.5,
        vmax=len(classes) - 0.5,
        alpha=0.13,
        aspect="auto",
        origin="lower",
        interpolation="nearest",
        extent=(xs[0], xs[-1], ys[0], ys[-1]),
    )
    lines: dict[str, tuple[int, Any, float]] = {"boundary": (0, "solid", 1.3)}
    if core.classes is not None:
        lines["margin"] = (1, "dashed", 0.8)
    keys: list[tuple[Artist, str]] = []
    for name, (level, style, width) in lines.items():
        for lead in np.vstack(leads).T.reshape(-1, resolution, resolution):
            if lead.min() < level < lead.max():
                ax.contour(xs, ys, lead, [level], colors=_INK, linestyles=style, linewidths=width)
        keys.append((Line2D([], [], color=_INK, linestyle=style, linewidth=width), name))
    return keys


def _draw_legend(ax: Axes, entries: list[tuple[Artist, str]]) -> None:
    # The names go in afterwards, since matplotlib would drop those that begin with an underscore.
    handles = [handle for handle, _ in entries]
    legend = ax.legend(
        handles, [" "] * len(entries), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )
    for text, (_, name) in zip(legend.get_texts(), entries, strict=True):
        text.set_text(name)
    keep_plain(legend.get_texts())
