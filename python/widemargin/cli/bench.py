"""Time widemargin and other SVM libraries on the same problems, and check their answers."""

import argparse
import math
import sys
from dataclasses import replace
from pathlib import Path

from widemargin.bench.contenders import ON_REQUEST, PEERS
from widemargin.bench.datasets import require_files
from widemargin.bench.machine import describe_machine
from widemargin.bench.race import GAP_BUDGETS, Race
from widemargin.bench.report import markdown_table, report
from widemargin.bench.results import Results
from widemargin.bench.workloads import Workload, load_workloads, select_workloads
from widemargin.cli.files import check_output
from widemargin.cli.pictures import check_picture, save_picture

FILE_PARAMETERS = ("kernel", "C", "gamma", "degree", "coef0", "nu", "epsilon")


def positive(text: str) -> float:
    value = float(text)
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a positive number")
    return value


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "names",
        nargs="*",
        metavar="NAME",
        help="workloads, groups, 'built-in', 'all', or one data file in LIBSVM's format "
        "(default: all with --data, else built-in)",
    )
    add("--data", type=Path, metavar="DIR", help="the folder of benchmark data sets")
    add("--list", action="store_true", help="list the groups and their workloads")

    add = parser.add_argument_group("contenders").add_argument
    add("--peers", nargs="*", choices=PEERS, help="race these only; with no name, race none")
    add("--also", nargs="+", choices=ON_REQUEST, default=[], help="more runs of widemargin")
    add("--finish", action="store_true", help="let a peer finish after another has beaten it")
    add("--time-limit", type=positive, default=120, metavar="S", help="for one fit (default: 120)")
    add(
        "--gap",
        choices=GAP_BUDGETS,
        default="capped",
        help="recompute the KKT gap: on a sample of rows where all would take long (capped, the "
        "default), on every row (full), capped and for widemargin alone (own), or not at all",
    )

    add = parser.add_argument_group("output").add_argument
    add("--json", metavar="FILE", help="save the results after each workload")
    add("--chart", metavar="FILE", help="draw the speed-ups (.png, .svg or .pdf)")
    add("--load", type=Path, metavar="FILE", help="report saved results and run nothing")

    add = parser.add_argument_group("for your own file").add_argument
    add("--test", type=Path, metavar="FILE", help="test rows (default: hold out a fifth)")
    add("--estimator", choices=["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
    add("--kernel", choices=["linear", "poly", "rbf", "sigmoid", "laplacian"])
    add("-C", "--C", type=positive)
    add("--gamma", type=positive, help="default: 1 / (features × variance)")
    add("--degree", type=int)
    add("--coef0", type=float)
    add("--nu", type=positive)
    add("--epsilon", type=float)


def chosen_workloads(args: argparse.Namespace) -> list[Workload]:
    params = {name: vars(args)[name] for name in FILE_PARAMETERS if vars(args)[name] is not None}
    try:
        workloads = select_workloads(args.names or ["all" if args.data else "built-in"])
    except ValueError:
        if len(args.names) != 1 or not Path(args.names[0]).is_file():
            raise
        path = Path(args.names[0]).absolute()
        own = Workload(path.name, "file", "Your data", str(path), params=params)
        test = args.test and str(args.test.absolute())
        return [replace(own, test=test, estimator=args.estimator or own.estimator)]
    if params or args.test or args.estimator:
        raise ValueError("--test and the model's options apply only to a data file of your own")
    return workloads


def list_workloads() -> str:
    groups: dict[str, list[str]] = {}
    for workload in load_workloads():
        groups.setdefault(workload.group, []).append(workload.name)
    return markdown_table([{"Group": g, "Workloads": " ".join(w)} for g, w in groups.items()], 2)


def run_race(args: argparse.Namespace) -> Results:
    workloads = chosen_workloads(args)
    for workload in workloads:
        require_files(workload, args.data)
    results = Results(describe_machine())
    with Race(args.data, args.peers, args.also, args.time_limit, args.finish, args.gap) as race:
        for count, workload in enumerate(workloads, 1):
            print(f"[{count}/{len(workloads)}] {workload.name}", file=sys.stderr)
            results.outcomes.append(race.run(workload))
            if args.json:
                results.save(Path(args.json))
    return results


def run(args: argparse.Namespace) -> int:
    if args.list:
        print(list_workloads())
        return 0
    inputs = [str(path) for path in (*args.names, args.test) if path and Path(path).is_file()]
    if args.json:
        check_output(args.json, *inputs)
    if args.chart:
        check_picture(args.chart, args.json, *inputs)
        from widemargin.bench.chart import draw_chart

    results = Results.load(args.load) if args.load else run_race(args)
    print(report(results))
    if args.chart:
        save_picture(draw_chart(results), args.chart)
    return int(any(outcome.ours.status != "ok" for outcome in results.outcomes))
