"""Prints each suite's figures as a Markdown table. A figure outside its bound is named on stderr, and fails the run."""

import argparse
import os
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.measure import Unavailable

SUITES = [
    "geodesic",
    "gmml",
    "search",
    "accuracy",
    "local",
    "predictors",
    "raw_tables",
    "arena",
    "boosted",
    "cases",
    "matches",
    "release",
    "peer",
    "drop_in",
    "command",
    "large",
]


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"from {', '.join(SUITES)}; by default all")
    parser.add_argument("--only", default="", metavar="TEXT", help="run the benchmarks whose function name holds this")
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("GEOMML_DATA", "../shared/data"),
        help="a folder of CSV files with their classes in the column `label`",
    )
    arguments, missed = parser.parse_args(), 0
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()}")
    for suite in arguments.suites or SUITES:
        print(f"\n## {suite}\n\n| What | Measured |\n|---|--:|", flush=True)
        for benchmark in import_module(f"benchmarks.suites.{suite}").BENCHMARKS:
            try:
                for figure in benchmark(arguments.data) if arguments.only in benchmark.__name__ else ():
                    print(figure, flush=True)
                    if figure.missed:
                        missed += 1
                        print(f"Not {figure.target}: {figure.what}", file=sys.stderr)
            except (Unavailable, FileNotFoundError) as reason:
                print(f"| {benchmark.__name__} | skipped: {reason} |", flush=True)
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
