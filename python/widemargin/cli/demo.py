"""Train on real data that comes with scikit-learn, and compare scores and times with it."""

import argparse

from widemargin.bench.contenders import LIBSVM, OURS
from widemargin.bench.datasets import prepare
from widemargin.bench.measure import measure
from widemargin.bench.report import markdown_table, number, seconds
from widemargin.bench.results import Measurement
from widemargin.bench.workloads import select_workloads
from widemargin.core import runtime

WORKLOADS = ["breast-cancer", "diabetes", "digits", "digits-shifted"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "`widemargin bench` runs a longer comparison."


def run(args: argparse.Namespace) -> int:
    print(f"widemargin on {runtime.default_threads()} threads with {runtime.simd_level()}\n")
    rows = []
    for declared in select_workloads(WORKLOADS):
        workload, data = prepare(declared, None)
        ours, theirs = results = Measurement(), Measurement()
        for contender, result in zip((OURS, LIBSVM), results, strict=True):
            for figures in measure(contender, workload, data):
                vars(result).update(figures)
        rows.append(
            {
                "Data": workload.name,
                "Rows": f"{len(data.y_train):,}",
                "Score": number(ours.score, ".4f"),
                "scikit-learn's": number(theirs.score, ".4f"),
                "Fit": seconds(ours.fit),
                "scikit-learn's fit": seconds(theirs.fit),
                "Speed-up": f"{theirs.fit / ours.fit:.1f}×" if theirs.fit and ours.fit else "",
            }
        )
    print(markdown_table(rows))
    print("\nThe score is accuracy on held-out rows, or R² for diabetes.")
    print("To switch, change one line: from widemargin import SVC")
    return 0
