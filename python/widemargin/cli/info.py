"""Show the version, the SIMD level in use and the default number of threads."""

import argparse

from widemargin.bench.machine import describe_machine


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Set WIDEMARGIN_SIMD to one of the available levels to force it."


def run(args: argparse.Namespace) -> int:
    facts = describe_machine()
    width = max(map(len, facts))
    for name, value in facts.items():
        print(f"{name:<{width}}  {value}")
    return 0
