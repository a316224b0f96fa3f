"""Runs each case natively, under libprof and under its peers, all taking turns, and prints Markdown tables.

examples:
  bench/run --quick                                the main ratios, in five minutes
  bench/run --quick --against ../old/build-test    the same, beside another build of libprof
  bench/run                                        everything
  bench/run --rounds 30 --tools libprof sqlite     one case and one tool, many rounds
"""
import argparse
import random
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import results as table
from cases import QUICK_CASES, QUICK_TOOLS, QUICK_WITH_HEAPTRACK, Case, Cases
from measure import TOOLS, Variant, measure
from targets import target_rows
from turns import Failure

MIN_ROUNDS = 3
MAX_PACE = 20
# These are slow or far from libprof's figure, so a few rounds tell enough.
IN_FIRST_ROUNDS = {"heaptrack", "jemalloc", "jemalloc-sampled", "libprof-leaks", "gprofng"}


def chosen(case: str, variants: Sequence[Variant], options: argparse.Namespace) -> list[Variant]:
    """The variants of the tools asked for, with what they are compared against, and the control."""
    quick = (*QUICK_TOOLS, "heaptrack") if case in QUICK_WITH_HEAPTRACK else QUICK_TOOLS
    tools = options.tools or (quick if options.quick else TOOLS)
    wanted = {*tools, *(TOOLS[name].baseline for name in tools), "native"}
    kept = [variant for variant in variants if variant.tool.name in wanted or variant.tool.name not in TOOLS]
    others = [replace(variant, tool=replace(variant.tool, name=table.OTHER_BUILD, env={
        name: value.replace("{build}", str(options.against)) for name, value in variant.tool.env.items()}))
        for variant in kept if variant.tool.name == "libprof" and options.against]
    first = kept[0]
    return [*kept, *others, replace(first, tool=replace(first.tool, name=table.CONTROL, baseline=first.tool.name))]


def run_case(name: str, case: Case, options: argparse.Namespace, results: table.Results) -> None:
    with tempfile.TemporaryDirectory(prefix="libprof-bench-") as scratch:
        variants = chosen(name, case.prepare(Path(scratch)), options)
        paces: dict[str, float] = {}
        for index in range(max(round(options.rounds * case.repeats), MIN_ROUNDS)):
            order = [variant for variant in variants if index < MIN_ROUNDS or variant.tool.name not in IN_FIRST_ROUNDS]
            random.Random(index).shuffle(order)
            samples = measure(order, options.build, Path(scratch, "run"), paces)
            results.rounds.setdefault(name, []).append(samples)
            alike = [variant.tool.name for variant in order if variant.command == variants[0].command]
            quickest = min(samples[tool].seconds for tool in alike)
            paces = {tool: min(samples[tool].seconds / quickest, MAX_PACE) for tool in alike}
    for variant in variants:
        print(table.cost_row(results, name, variant.tool), flush=True)


def parse_options() -> argparse.Namespace:
    names = list(Cases(Path()).by_name)
    parser = argparse.ArgumentParser("bench/run", description=__doc__, epilog="cases: " + " ".join(names),
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--build", type=lambda text: Path(text).resolve(), required=True, help=argparse.SUPPRESS)
    parser.add_argument("--quick", action="store_true", help="only the main cases and tools, and few rounds")
    parser.add_argument("--against", type=lambda text: Path(text).resolve(), metavar="BUILD",
                        help="also run the library of another build folder")
    parser.add_argument("--rounds", type=int, help=f"of each case, {MIN_ROUNDS} at least (default: 16; quick: 4)")
    parser.add_argument("--tools", type=lambda text: text.split(","), help="comma list of: " + ", ".join(TOOLS))
    options = parser.parse_args()
    options.cases = options.cases or (QUICK_CASES if options.quick else names)
    options.rounds = options.rounds or (4 if options.quick else 16)
    for name in {*options.cases} - {*names} | {*(options.tools or ())} - {*TOOLS}:
        parser.error(f"no case or tool is called {name}; --help lists them")
    if options.against and not (options.against / "preload/libprof.so").exists():
        parser.error(f"{options.against} has no preload/libprof.so")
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
    print("", *target_rows(results), sep="\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
