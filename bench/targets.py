"""How libprof stands against its targets. One is met or missed only when its whole interval is."""
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from cases import NATIVE_PROGRAMS, ONE_PROCESS, PAUSES, PAUSES_IN_RUN, REAL_PROGRAMS
from estimate import Estimate, geometric_mean
from results import CONTROL, MIB, OTHER_BUILD, Results, heading, row

HEADER = ("Measure", "Mean (95% interval)", "At most", "Verdict")
WIDTHS = (58, 26, 7, 9)
Figure = Callable[[str], Estimate]


@dataclass(frozen=True)
class Target:
    text: str
    limit: float
    figure: Callable[[], Estimate]
    lowest: float = -math.inf


def each(cases: Sequence[str], text: str, limit: float, figure: Figure) -> Iterator[Target]:
    return (Target(f"{case}: {text}", limit, partial(figure, case)) for case in cases)


def overall(cases: Sequence[str], text: str, limit: float, figure: Figure, lowest: float = -math.inf) -> Target:
    title = f"{'native' if cases == NATIVE_PROGRAMS else 'real'} programs, geometric mean: {text}"
    return Target(title, limit, lambda: geometric_mean([*map(figure, cases)]), lowest)


def real_programs(results: Results) -> Iterator[Target]:
    sampled = partial(results.ratio, tool="libprof-sampled")
    yield overall(REAL_PROGRAMS, "control, 0.99 at least", 1.01, partial(results.ratio, tool=CONTROL), 0.99)
    yield overall(REAL_PROGRAMS, "time / other build's", 1.01, partial(results.ratio, baseline=OTHER_BUILD))
    measures: list[tuple[Sequence[str], str, float, float, Figure]] = [
        (NATIVE_PROGRAMS, "time / native", 1.10, 1.18, results.ratio),
        (ONE_PROCESS, "added time / heaptrack's", 1 / 20, 1 / 10, results.share)]
    for cases, text, mean, worst, figure in measures:
        yield overall(cases, text, mean, figure)
        yield from each(cases, text, worst, figure)
    for case, limit in {"node": 1.3, "ruby": 1.12, "python": 1.35, "tables": 1.35, "make": 1.4, "shell": 2}.items():
        yield from each([case], "time / native", limit, results.ratio)
    yield overall(REAL_PROGRAMS, "sampled time / native", 1.03, sampled)
    yield from each(REAL_PROGRAMS, "time with leaks / native", 2, partial(results.ratio, tool="libprof-leaks"))
    yield from each(ONE_PROCESS, "time with lifetimes / libprof's", 1.15,
                    partial(results.ratio, tool="libprof-lifetimes", baseline="libprof"))
    yield from each(ONE_PROCESS, "added peak memory / heaptrack's", 1,
                    lambda case: results.added_bytes(case) / results.added_bytes(case, "heaptrack"))


def small_workloads(results: Results) -> Iterator[Target]:
    def percent_lost(case: str) -> Estimate:
        return results.ratio(case, "native", "libprof").linear(-100, 100)

    yield from each(["churn-1"], "added time / heaptrack's", 1 / 30, results.share)
    yield from each(["churn-1"], "sampled time / native", 1.5, partial(results.ratio, tool="libprof-sampled"))
    yield from each(["churn-2"], "time / native, against churn-1's", 1.25,
                    lambda case: results.ratio(case) / results.ratio("churn-1"))
    yield from each(["linked"], "added time / that on a shared allocator", 1.2, lambda case: results.figure(
        case, ["libprof-run", "native"], lambda ours, plain: ours.seconds - plain.seconds) / results.figure(
        case, ["libprof-on-jemalloc", "jemalloc"], lambda ours, plain: ours.seconds - plain.seconds))
    yield from each(["memray", "memray-malloc"], "added time / memray's", 1 / 3, partial(results.share, peer="memray"))
    yield from each(["locks-private", "locks-single"], "time / native", 1.3, results.ratio)
    yield from each(["locks-shared"], "time / native", 1.25, results.ratio)
    yield from each(["pingpong", "pingpong-1cpu"], "time / native", 1.15, results.ratio)
    yield from each(["scope"], "nanoseconds beyond two clock reads", 10,
                    lambda case: results.added_seconds(case, "two-clocks").linear(1e9))
    yield from each(["http", "http-1cpu"], "percent of requests a second lost", 2, percent_lost)
    yield from each(["http-blocking"], "time / native", 1.07, results.ratio)
    yield from each(["redis", "http-blocking"], "time with wall / libprof's", 1.03,
                    partial(results.ratio, tool="libprof-wall", baseline="libprof"))
    yield from each(["true"], "added milliseconds", 1, lambda case: results.added_seconds(case).linear(1e3))
    yield from each(["large-blocks"], "added MiB, for a heap of 512", 512 / 100 + 4,
                    lambda case: results.added_bytes(case).linear(1 / MIB))


def scale(results: Results) -> Iterator[Target]:
    def scan(case: str, tool: str) -> Estimate:
        return results.figure(case, [tool, "heap"], lambda ours, plain: ours.seconds - plain.seconds)

    yield from each(["scans-1x", "scans-10x"], "time of retention / the leak scan's", 3,
                    lambda case: scan(case, "retention") / scan(case, "leaks"))
    for event in "leaks", "retention":
        yield Target(f"scans-10x: time of {event} / scans-1x's", 15,
                     partial(lambda tool: scan("scans-10x", tool) / scan("scans-1x", tool), event))
    yield from each([*PAUSES], "milliseconds added to the longest call", 2,
                    lambda case: results.added_seconds(case).linear(1e3))
    yield from each([*PAUSES_IN_RUN], "milliseconds of the longest call", 2,
                    lambda case: results.seconds(case, "libprof-run").linear(1e3))
    for form, seconds in [("text", 4), ("html", 10)]:
        yield from each(["million-stacks"], f"seconds for the {form}", seconds, partial(results.seconds, tool=form))
    for name, limit in [("report", 1 / 5), ("folded", 1)]:
        yield from each([name], "time / heaptrack_print's", limit,
                        lambda case: results.ratio(case, "analyzer", "heaptrack_print"))
    for deed, limit in [("open", 3), ("zoom", 0.2), ("sort", 0.2), ("site", 0.2)]:
        yield from each(["page"], f"seconds to {deed}", limit, partial(results.seconds, tool=deed))
    tenfold = ["many-stacks", "many-profiles"]
    yield from each(tenfold, "time at ten times the input", 12, lambda case: results.ratio(case, "10x", "1x"))
    yield from each(tenfold, "memory at ten times the input", 12,
                    lambda case: results.peak_bytes(case, "10x") / results.peak_bytes(case, "1x"))
    yield from each(["burst-1x", "burst-10x"], "time to start a thread / native", 2, results.ratio)
    yield from each(["burst-10x"], "added KB for each thread", 12, lambda case: results.added_bytes(case).linear(1e-7))
    yield from each(["turns-10x"], "added MB", 68, lambda case: results.added_bytes(case).linear(1e-6))
    yield from each(["turns-10x"], "MB of profile", 24,
                    lambda case: results.figure(case, ["libprof"], lambda sample, _: sample.file_bytes / 1e6))
    yield from each(["turns-10x"], "MB in the analyzer", 450,
                    lambda case: results.peak_bytes(case, "report").linear(1e-6))
    yield from each(["pairs-10x"], "added memory / pairs-1x's", 12,
                    lambda case: results.added_bytes(case) / results.added_bytes("pairs-1x"))
    yield from each(["reserve-1x", "reserve-10x"], "seconds with leaks", 1,
                    partial(results.seconds, tool="libprof-leaks"))
    yield from each(["diff-1x", "diff-10x"], "time / a report's", 3, lambda case: results.ratio(case, "diff", "report"))


def target_rows(results: Results) -> Iterator[str]:
    yield heading(HEADER, WIDTHS)
    for target in (*real_programs(results), *small_workloads(results), *scale(results)):
        try:
            figure = target.figure()
        except KeyError:
            continue  # a case or tool that it needs was not chosen
        verdict = figure.verdict(target.lowest, target.limit)
        yield row([target.text, str(figure), f"{target.limit:.3g}", verdict], WIDTHS)
