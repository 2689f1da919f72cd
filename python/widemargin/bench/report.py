"""Results as Markdown tables that also read well in a terminal."""

import re
from collections.abc import Iterator, Sequence

from widemargin.bench.results import (
    Measurement,
    Outcome,
    Ratio,
    Results,
    mean_ratio,
    speed_up,
)

Row = dict[str, str]

DEFAULT_TOL = 1e-3
# Shorter fits are not expected to gain from threads.
THREADED_SECONDS = 0.2
LEGEND = (
    "A speed-up is the fastest peer's time over widemargin's. `>` marks a fit that was stopped, or "
    "a speed-up over one. `≥` marks a gap recomputed on a sample of the rows. `!` marks a gap over "
    "`tol` or memory over the limit. The score is accuracy, R², or one-class's share of inliers."
)


def escape(text: str) -> str:
    """One line that Markdown shows as it is."""
    return re.sub(r"([\\|<*`\[])", r"\\\1", " ".join(text.split()))


def markdown_table(rows: Sequence[Row], text_columns: int = 1) -> str:
    """An aligned table, without the columns that are blank throughout."""
    columns = []
    for index, title in enumerate(t for t in rows[0] if any(row[t] for row in rows)):
        cells = [title, *(escape(row[title]) for row in rows)]
        width = max(3, *map(len, cells))
        left = index < text_columns
        cells.insert(1, "-" * (width - 1) + ("-" if left else ":"))
        columns.append([cell.ljust(width) if left else cell.rjust(width) for cell in cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))


def number(value: float | Ratio | None, form: str = "") -> str:
    return "" if value is None else format(value, form)


def seconds(value: float | None) -> str:
    if value is None:
        return ""
    scale, unit = (1, "s") if value >= 0.9995 else (1e3, "ms") if value >= 9.995e-4 else (1e6, "µs")
    return f"{value * scale:.3g} {unit}"


def fit_time(result: Measurement) -> str:
    if result.status == "stopped":
        return f"> {seconds(result.fit)}"
    return seconds(result.fit) if result.status == "ok" else result.status


def gap(result: Measurement, outcome: Outcome) -> str:
    if result.gap is None:
        return ""
    over = result.gap > outcome.workload.params.get("tol", DEFAULT_TOL)
    return f"{'' if result.gap_is_full else '≥ '}{result.gap:.2e}{' !' if over else ''}"


def speed_row(outcome: Outcome) -> Row:
    name, peer = outcome.fastest_peer()
    return {
        "Workload": outcome.workload.name,
        "Fastest peer": name or "none",
        "Rows × features": f"{outcome.rows:,} × {outcome.features:,}",
        "Fit": fit_time(outcome.ours),
        "Peer's fit": fit_time(peer),
        "Fit speed-up": number(outcome.ratio()),
        "Predict": seconds(outcome.ours.predict),
        "Predict speed-up": number(outcome.ratio("predict")),
        "One row": seconds(outcome.ours.one_row),
        "One-row speed-up": number(outcome.ratio("one_row")),
    }


def check_row(outcome: Outcome) -> Row:
    ours, libsvm = outcome.ours, outcome.peers.get("scikit-learn", Measurement())
    compared = ours.score is not None and libsvm.score is not None
    over = " !" if (ours.memory or 0) > outcome.memory_limit else ""
    fit = ours.fit or 0
    return {
        "Workload": outcome.workload.name,
        "Score": number(ours.score, ".4f"),
        "Less LIBSVM's": f"{(ours.score or 0) - (libsvm.score or 0):+.4f}" if compared else "",
        "KKT gap": gap(ours, outcome),
        "Memory, MB": number(ours.memory, ".0f") + over,
        "Limit, MB": f"{outcome.memory_limit:.0f}",
        "Support vectors": number(ours.support_vectors, ","),
        "Fit / floor": f"{fit / ours.floor:.1f}×" if ours.floor else "",
        "ns a kernel value": f"{fit / ours.floor_values * 1e9:.3f}" if ours.floor_values else "",
    }


def variant_row(outcome: Outcome, threads: int) -> Row:
    absent = Measurement()
    gain = speed_up(outcome.ours, outcome.own.get("one-thread", absent))
    share = outcome.ours.serial_share
    return {
        "Workload": outcome.workload.name,
        "Fit speed-up with AVX2": number(outcome.ratio("fit", "avx2")),
        f"{threads} threads against one": number(gain),
        "Serial share": f"{share:.0%}" if share is not None else "",
        "Cost of probabilities": number(
            speed_up(outcome.own.get("no-probability", absent), outcome.ours)
        ),
        "Against our SVM in GridSearchCV": number(
            speed_up(outcome.ours, outcome.own.get("grid-search", absent))
        ),
    }


def contender_rows(outcome: Outcome) -> Iterator[Row]:
    for name, result in (outcome.own | outcome.peers).items():
        yield {
            "Workload": outcome.workload.name,
            "Contender": name,
            "Fit": fit_time(result),
            "Predict": seconds(result.predict),
            "One row": seconds(result.one_row),
            "Memory, MB": number(result.memory, ".0f"),
            "Score": number(result.score, ".4f"),
            "CV score": number(result.cv_score, ".4f"),
            "KKT gap": gap(result, outcome),
        }


def means(outcomes: Sequence[Outcome]) -> Iterator[str]:
    """A line for each kind of speed-up: its geometric mean, and its worst workload."""

    def thread_gain(outcome: Outcome) -> Ratio | None:
        single = outcome.own.get("one-thread", Measurement())
        return speed_up(outcome.ours, single) if (single.fit or 0) > THREADED_SECONDS else None

    kinds = {
        "Fit": [outcome.ratio() for outcome in outcomes],
        "Predict": [outcome.ratio("predict") for outcome in outcomes],
        "One row": [outcome.ratio("one_row") for outcome in outcomes],
        "Fit with AVX2": [outcome.ratio("fit", "avx2") for outcome in outcomes],
        f"Threads, on fits over {THREADED_SECONDS} s on one": list(map(thread_gain, outcomes)),
    }
    for kind, ratios in kinds.items():
        known = {o.workload.name: r for o, r in zip(outcomes, ratios, strict=True) if r}
        if len(known) > 1:
            worst = min(known, key=known.__getitem__)
            yield (
                f"- {kind}: {mean_ratio(list(known.values()))} in geometric mean over {len(known)} "
                f"of {len(outcomes)} workloads; least {known[worst]}, on {worst}."
            )


def notes(outcomes: Sequence[Outcome]) -> Iterator[str]:
    for outcome in outcomes:
        for name, result in (outcome.own | outcome.peers).items():
            for note in result.notes:
                yield "- " + escape(f"{outcome.workload.name}, {name}: {note}")


def report(results: Results) -> str:
    """Each contender's figures first, so that the summaries end up on the screen."""
    threads = int(results.machine["threads"])
    parts = [
        "; ".join(f"{name}: {value}" for name, value in results.machine.items()),
        LEGEND,
        "## Every contender",
        markdown_table([row for o in results.outcomes for row in contender_rows(o)], 2),
        "\n".join(notes(results.outcomes)),
    ]
    for title, outcomes in results.groups().items():
        parts += [f"## {title}", markdown_table([check_row(outcome) for outcome in outcomes])]
        if varied := [variant_row(o, threads) for o in outcomes if len(o.own) > 1]:
            parts.append(markdown_table(varied))
        parts.append(markdown_table([speed_row(outcome) for outcome in outcomes], 2))
        parts.append("\n".join(means(outcomes)))
    return "\n\n".join(filter(None, parts))
