"""The speed-ups over the fastest peer, as bars on a logarithmic axis."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from widemargin.bench.results import Outcome, Results, mean_ratio

COLOURS = {"fit": "#1f6fb2", "predict": "#e08a1e"}
ROW_INCHES = 0.22
# Room for a group's title, in rows.
TITLE_ROWS = 2


def draw_bars(ax: Axes, title: str, outcomes: list[Outcome], task: str) -> None:
    ratios = {row: r for row, outcome in enumerate(outcomes) if (r := outcome.ratio(task))}
    # Bars start at 1, so that a loss points the other way.
    widths = [ratio.value - 1 for ratio in ratios.values()]
    ax.barh(list(ratios), widths, left=1, height=0.7, color=COLOURS[task], zorder=2)
    for row, ratio in ratios.items():
        ax.text(max(ratio.value, 1) * 1.06, row, str(ratio), va="center", fontsize=8)
    mean = f", {mean_ratio(list(ratios.values()))} in geometric mean" if len(ratios) > 1 else ""
    ax.set_title(f"{title}: {task}{mean}", loc="left", fontsize=9, fontweight="bold")
    names = [outcome.workload.name for outcome in outcomes]
    ax.set_yticks(range(len(names)), names, parse_math=False)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.axvline(1, color="black", linewidth=0.8, zorder=3)
    ax.grid(axis="x", color="0.9")
    ax.tick_params(length=0, labelsize=8)
    ax.spines[:].set_visible(False)


def draw_chart(results: Results) -> Figure:
    """One row of panels for each group, with fitting on the left and prediction on the right."""
    raced = {title: [o for o in group if o.ratio()] for title, group in results.groups().items()}
    groups = {title: outcomes for title, outcomes in raced.items() if outcomes}
    if not groups:
        raise ValueError("nothing to chart: no workload has times for widemargin and a peer")
    sizes = [len(outcomes) for outcomes in groups.values()]
    height = ROW_INCHES * (sum(sizes) + TITLE_ROWS * len(sizes)) + 0.8
    figure = Figure(figsize=(11, height), layout="constrained")
    panels = figure.subplots(
        len(sizes), len(COLOURS), sharex=True, sharey="row", squeeze=False, height_ratios=sizes
    )
    for row, (title, outcomes) in zip(panels, groups.items(), strict=True):
        for ax, task in zip(row, COLOURS, strict=True):
            draw_bars(ax, title, outcomes, task)

    values = [r.value for o in results.outcomes for task in COLOURS if (r := o.ratio(task))]
    shared = panels[0, 0]
    shared.set_xscale("log")
    shared.set_xlim(0.9 * min(1, *values), 2 * max(1, *values))
    shared.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    shared.xaxis.set_minor_locator(NullLocator())
    shared.xaxis.set_major_formatter("{x:g}×")
    machine = results.machine
    figure.suptitle("widemargin's speed-up over the fastest peer")
    figure.supxlabel(
        f"{machine['processor']}, {machine['threads']} threads, {machine['SIMD level']}", fontsize=8
    )
    return figure
