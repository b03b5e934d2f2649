"""Print the benchmarks' figures as Markdown tables. The run fails only on a wrong answer or an error."""

import argparse
import os
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.measure import Unavailable

SUITES = sorted(path.stem for path in Path(__file__).with_name("suites").glob("[a-z]*.py"))
# The benchmarks behind docs/benchmarks.md.
DOCUMENTED = """
    raw_tables.without_trees raw_tables.banking raw_tables.first_split boosted predictors.tables predictors.letter
    predictors.fashion arena dated_tables linking outliers
    search.tables_against_rivals search.flights search.normal_rows search.banking search.changes search.against_hnsw
    matches.products accuracy.every_table local.against_nca local.letter local.fashion local.banking
    gmml.against_one_product geodesic.errors large peer.lmnn peer.itml_on_the_same_pairs drop_in.closed_forms cases
""".split()  # noqa: SIM905


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        default=DOCUMENTED,
        metavar="SUITE[.BENCHMARK]",
        help=f"from {', '.join(SUITES)}, or all. By default, those behind docs/benchmarks.md.",
    )
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("GEOMML_DATA", "../shared"),
        help="the folder of the tables that cannot be rebuilt from a package, as docs/benchmarks.md describes it",
    )
    arguments, chosen, n_wrong = parser.parse_args(), {}, 0
    for name in SUITES if arguments.names == ["all"] else arguments.names:
        suite, _, only = name.partition(".")
        known = import_module(f"benchmarks.suites.{suite}").BENCHMARKS if suite in SUITES else []
        if not (found := [each for each in known if only in ("", each.__name__)]):
            parser.error(
                f"There is no benchmark {name}. Choose from {', '.join([b.__name__ for b in known] or SUITES)}."
            )
        chosen[name] = found
    for name, benchmarks in chosen.items():
        print(f"\n## {name}\n\n| What | Measured |\n|---|--:|", flush=True)
        for benchmark in benchmarks:
            try:
                for figure in benchmark(arguments.data):
                    print(figure, flush=True)
                    if figure.is_wrong:
                        n_wrong += 1
                        print(f"This shows a wrong answer: {figure.what}", file=sys.stderr)
            except (Unavailable, FileNotFoundError) as reason:
                print(f"| {benchmark.__name__} | skipped: {reason} |", flush=True)
    return int(n_wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
