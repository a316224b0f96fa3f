"""Runs each case natively, under libprof and under its peers, in turn, and prints Markdown tables.

examples:
  bench/run                                        everything
  bench/run churn-1 locks-private                  two cases
  bench/run --rounds 15 --tools libprof sqlite     one tool, many rounds
"""
import argparse
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import results as table
from cases import Case, Cases, Variant
from measure import TOOLS, Failure, measure


def chosen(variants: Sequence[Variant], tools: Sequence[str]) -> list[Variant]:
    """The variants of the tools asked for, with what they are compared against."""
    if not tools:
        return [variant for variant in variants if not variant.on_request]
    baselines = [TOOLS[name].baseline for name in tools]
    wanted = {*tools, *baselines, "native"}
    return [variant for variant in variants if variant.tool.name in wanted or variant.tool.name not in TOOLS]


def run_case(name: str, case: Case, options: argparse.Namespace, results: table.Results) -> None:
    with tempfile.TemporaryDirectory(prefix="libprof-bench-") as scratch:
        variants = chosen(case.prepare(Path(scratch)), [] if case.at_once else options.tools)

        def run(variant: Variant) -> None:
            sample = measure(variant.command, variant.tool, options.build, Path(scratch, "run", variant.tool.name))
            results.samples.setdefault((name, variant.tool.name), []).append(sample)

        with ThreadPoolExecutor(len(variants)) as pool:
            for turn in range(options.rounds * case.repeats):
                # Every other round goes backwards, so that a drift in the machine's speed favours no tool.
                order = variants[::-1] if turn % 2 else variants
                list(pool.map(run, order) if case.at_once else map(run, order))
    for variant in variants:
        print(table.cost_row(results, name, variant.tool), flush=True)


def parse_options() -> argparse.Namespace:
    names = list(Cases(Path()).by_name)
    parser = argparse.ArgumentParser("bench/run", description=__doc__, epilog="cases: " + " ".join(names),
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=names, metavar="CASE")
    parser.add_argument("--build", type=lambda text: Path(text).resolve(), required=True, help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=3, help="runs of each tool on each case (default: 3)")
    parser.add_argument("--tools", type=lambda text: text.split(","), default=[],
                        help="comma list of: " + ", ".join(TOOLS))
    options = parser.parse_args()
    for name in {*options.cases} - {*names} | {*options.tools} - {*TOOLS}:
        parser.error(f"no case or tool is called {name}; --help lists them")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def main() -> int:
    options = parse_options()
    cases = Cases(options.build).by_name
    results = table.Results()
    status = 0
    print(table.heading(table.COST_HEADER, table.COST_WIDTHS))
    for name in options.cases:
        try:
            run_case(name, cases[name], options, results)
        except Failure as failure:
            print(f"bench/run: {name}: {failure}", file=sys.stderr)
            status = 1
    print("", table.heading(table.TARGET_HEADER, table.TARGET_WIDTHS), *table.target_rows(results), sep="\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
