"""Runs other projects' test suites natively and under libprof, and compares each test's outcome."""
import argparse
import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from cpython import CPython
from glib import GLib
from modes import NATIVE, PROFILERS
from open_posix import OpenPosix
from postgresql import PostgreSQL
from runs import Runs
from sandbox import Failure
from servers import Servers
from suite import Suite
from verdict import Verdict, compare

Program = tuple[Suite, str]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/trial-suites", description=__doc__)
    parser.add_argument("patterns", nargs="*", metavar="SUITE[/PROGRAM]", default=["*"],
                        help="cpython, glib, posix, postgresql or servers, or a pattern such as 'posix/mq_*'")
    parser.add_argument("--mode", action="append", choices=PROFILERS, dest="modes",
                        help="may be repeated; the default is every mode")
    parser.add_argument("--quick", action="store_true", help="only the programs that CI runs, with no stored results")
    parser.add_argument("--jobs", type=int, default=3 * len(os.sched_getaffinity(0)),
                        help="programs to run at once; the default is 3 for each CPU, since many tests sleep")
    parser.add_argument("--build", type=Path, required=True, help="the build to try")
    parser.add_argument("--work", type=Path, required=True, help="the folder of the suites' files and the results")
    return parser.parse_args()


def choose(suites: list[Suite], patterns: list[str], quick: bool) -> list[Program]:
    programs = [(suite, program) for suite in suites for program in suite.programs()
                if not quick or any(fnmatchcase(program, pattern) for pattern in suite.quick)]
    chosen = []
    for pattern in patterns:
        matches = [(suite, program) for suite, program in programs
                   if pattern == suite.name or fnmatchcase(f"{suite.name}/{program}", pattern)]
        if not matches:
            raise Failure(f"no program matches {pattern}")
        chosen += matches
    return list(dict.fromkeys(chosen))


def judge(runs: Runs, suite: Suite, program: str, mode: str) -> Verdict:
    if mode == NATIVE:
        runs.get(suite, program, NATIVE, 1)
        return Verdict()
    verdict = compare(f"{suite.name}/{program}", mode, partial(runs.get, suite, program), suite.must_pass)
    for kind in ("different", "flaky", "excepted", "left_out"):
        for line in getattr(verdict, kind):
            print(f"{kind.replace('_', ' ')} ({mode}): {line}\n", end="", flush=True)
    return verdict


def print_summary(verdicts: dict[tuple[str, str], list[Verdict]], exports: set[str]) -> None:
    row = "{:<12}{:<9}{:>9}{:>17}{:>11}{:>7}{:>10}{:>10}".format
    print(row("suite", "mode", "compared", "passed natively", "different", "flaky", "excepted", "left out"))
    for (suite, mode), group in sorted(verdicts.items()):
        counts = [(each.compared, each.passed_natively,
                   *map(len, (each.different, each.flaky, each.excepted, each.left_out))) for each in group]
        print(row(suite, mode, *map(sum, zip(*counts))))
    if called := {name for group in verdicts.values() for each in group for name in each.called}:
        print(f"Never called, {len(exports - called)} of {len(exports)} exports:", *sorted(exports - called))


def trial(options: argparse.Namespace, scratch: Path) -> bool:
    files = options.work / "files"
    suites = [PostgreSQL(files), Servers(files), CPython(files), GLib(files), OpenPosix(files)]
    programs = choose(suites, options.patterns, options.quick)
    results = options.work / ("quick" if options.quick else "results")
    if options.quick:
        shutil.rmtree(results, ignore_errors=True)
    runs = Runs(options.build, files, results, scratch)
    verdicts: dict[tuple[str, str], list[Verdict]] = {}
    pool = ThreadPoolExecutor(options.jobs)
    try:
        futures = [(suite.name, mode, pool.submit(judge, runs, suite, program, mode))
                   for mode in options.modes or PROFILERS for suite, program in programs]
        for name, mode, future in futures:
            verdict = future.result()
            if mode != NATIVE:
                verdicts.setdefault((name, mode), []).append(verdict)
    finally:
        pool.shutdown(cancel_futures=True)
    print_summary(verdicts, set(runs.exports.names.values()))
    print(f"Each run's output is in {runs.results}/SUITE/PROGRAM/MODE/.")
    everything = [each for group in verdicts.values() for each in group]
    if options.quick and not all(each.passed_natively for each in everything):
        raise Failure("one of the programs of --quick passes no test without libprof, and so shows nothing")
    return not any(each.different for each in everything)


def main() -> int:
    options = parse_arguments()
    try:
        with tempfile.TemporaryDirectory(prefix="trial-suites-") as scratch:
            return 0 if trial(options, Path(scratch)) else 1
    except Failure as failure:
        print(f"scripts/trial-suites: {failure}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
