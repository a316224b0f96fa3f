"""Turns samples into the two tables: what each tool cost, and how libprof stands against its targets."""
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import geometric_mean, median

from cases import REAL_PROGRAMS
from measure import Sample, Tool

MIB = 1 << 20


@dataclass
class Results:
    """Samples by case and tool, one for each round. Figures that compare two of them compare within a round."""
    samples: dict[tuple[str, str], list[Sample]] = field(default_factory=dict)

    def times(self, case: str, tool: str) -> list[float]:
        return [sample.seconds for sample in self.samples[case, tool]]

    def ratio(self, case: str, tool: str = "libprof", baseline: str = "native") -> list[float]:
        return divide(self.times(case, tool), self.times(case, baseline))

    def added(self, case: str, tool: str, baseline: str = "native") -> list[float]:
        return [ours - theirs for ours, theirs in zip(self.times(case, tool), self.times(case, baseline))]

    def share(self, case: str) -> list[float]:
        """The time that libprof adds, as a part of what heaptrack adds."""
        return divide(self.added(case, "libprof"), self.added(case, "heaptrack"))

    def mean_share(self) -> list[float]:
        # Noise can take a share to zero or below, which would take the mean with it.
        return [geometric_mean(max(median(self.share(case)), 0.01) for case in REAL_PROGRAMS)]

    def peaks(self, case: str, tool: str) -> list[float]:
        return [sample.peak_bytes for sample in self.samples[case, tool]]

    def added_peaks(self, case: str) -> list[float]:
        return [ours - native for ours, native in zip(self.peaks(case, "libprof"), self.peaks(case, "native"))]

    def memory_share(self, case: str) -> list[float]:
        rounds = zip(*(self.peaks(case, tool) for tool in ("libprof", "heaptrack", "native")))
        return [(ours - native) / (theirs - native) for ours, theirs, native in rounds]


def divide(tops: Sequence[float], bottoms: Sequence[float]) -> list[float]:
    return [top / bottom for top, bottom in zip(tops, bottoms)]


def spread(values: Sequence[float]) -> str:
    digits = 3 if abs(median(values)) < 0.5 or len(values) >= 100 else 2
    middle = f"{median(values):.{digits}f}"
    return middle if len(values) == 1 else f"{middle} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def duration(seconds: float) -> str:
    unit, scale = next(pair for pair in [("s", 1), ("ms", 1e3), ("ns", 1e9)] if seconds * pair[1] >= 0.1)
    return f"{seconds * scale:.2f} {unit}"


COST_HEADER = ("Case", "Tool", "Time", "Ratio (range)", "Against", "CPU s", "Peak MiB", "File KiB")
COST_WIDTHS = (13, 16, 11, 25, 15, 6, 8, 8)
TARGET_HEADER = ("Measure", "Median (range)", "At most", "Verdict")
TARGET_WIDTHS = (52, 25, 7, 7)


def row(cells: Sequence[str], widths: Sequence[int]) -> str:
    return "| " + " | ".join(cell.ljust(width) for cell, width in zip(cells, widths)) + " |"


def heading(cells: Sequence[str], widths: Sequence[int]) -> str:
    return row(cells, widths) + "\n" + row(["-" * width for width in widths], widths)


def cost_row(results: Results, case: str, tool: Tool) -> str:
    samples = results.samples[case, tool.name]
    compared = tool.baseline != tool.name
    file_bytes = median(sample.file_bytes for sample in samples)
    return row([case, tool.name, duration(median(results.times(case, tool.name))),
                spread(results.ratio(case, tool.name, tool.baseline)) if compared else "",
                tool.baseline if compared else "",
                f"{median(sample.cpu_seconds for sample in samples):.2f}",
                f"{median(results.peaks(case, tool.name)) / MIB:.1f}",
                f"{file_bytes / 1024:.0f}" if file_bytes else ""], COST_WIDTHS)


Target = tuple[str, float, Callable[[], list[float]]]


def targets(results: Results) -> Iterator[Target]:
    def each(cases: Sequence[str], text: str, limit: float, figure: Callable[[str], list[float]]) -> Iterator[Target]:
        return ((f"{case}: {text}", limit, partial(figure, case)) for case in cases)

    sampled = partial(results.ratio, tool="libprof-sampled")
    yield "real programs: geometric mean of the next six", 1 / 10, results.mean_share
    yield from each(REAL_PROGRAMS, "added time / heaptrack's", 1 / 6, results.share)
    yield from each(["churn-1"], "added time / heaptrack's", 1 / 20, results.share)
    yield from each(["churn-2"], "time per pair / churn-1's", 1.25,
                    lambda case: divide(results.times(case, "libprof"), results.times("churn-1", "libprof")))
    yield from each(["locks-private", "locks-single"], "time / native", 1.3, results.ratio)
    yield from each(["locks-shared"], "time / native", 1.5, results.ratio)
    yield from each(["pingpong", "pingpong-1cpu"], "time / native", 1.15, results.ratio)
    yield from each(["scope"], "nanoseconds beyond two clock reads", 10,
                    lambda case: [s * 1e9 for s in results.added(case, "libprof", "two-clocks")])
    yield from each(["http", "http-1cpu"], "percent of requests a second lost", 2,
                    lambda case: [100 - 100 / ratio for ratio in results.ratio(case)])
    yield from each(REAL_PROGRAMS, "sampled time / native", 1.03, sampled)
    yield from each(["churn-1"], "sampled time / native", 1.5, sampled)
    yield from each(REAL_PROGRAMS, "time with leaks / native", 2, partial(results.ratio, tool="libprof-leaks"))
    yield from each(["true"], "added milliseconds", 2, lambda case: [s * 1e3 for s in results.added(case, "libprof")])
    yield from each(REAL_PROGRAMS, "added peak memory / heaptrack's", 1, results.memory_share)
    for name, limit in [("report", 1 / 5), ("folded", 1)]:
        yield from each([name], "time / heaptrack_print's", limit,
                        lambda case: results.ratio(case, "analyzer", "heaptrack_print"))
    scaled = ["many-stacks", "many-profiles"]
    yield from each(scaled, "time at ten times the input", 12, lambda case: results.ratio(case, "10x", "1x"))
    yield from each(scaled, "memory at ten times the input", 12,
                    lambda case: divide(results.peaks(case, "10x"), results.peaks(case, "1x")))
    yield from each(["burst-1x", "burst-10x"], "time to start a thread / native", 2, results.ratio)
    yield from each(["burst-10x"], "added KB for each thread", 12,
                    lambda case: [added / 1000 / 10000 for added in results.added_peaks(case)])
    yield from each(["turns-10x"], "added MB", 68, lambda case: [added / 1e6 for added in results.added_peaks(case)])
    yield from each(["turns-10x"], "MB of profile", 24,
                    lambda case: [sample.file_bytes / 1e6 for sample in results.samples[case, "libprof"]])
    yield from each(["turns-10x"], "MB in the analyzer", 450,
                    lambda case: [peak / 1e6 for peak in results.peaks(case, "report")])
    yield from each(["pairs-10x"], "added memory / pairs-1x's", 12,
                    lambda case: divide(results.added_peaks(case), results.added_peaks("pairs-1x")))
    yield from each(["reserve-1x", "reserve-10x"], "seconds with leaks", 1,
                    partial(results.times, tool="libprof-leaks"))
    yield from each(["diff-1x", "diff-10x"], "time / a report's", 3, lambda case: results.ratio(case, "diff", "report"))


def target_rows(results: Results) -> Iterator[str]:
    for text, limit, figure in targets(results):
        try:
            values = figure()
        except KeyError:
            continue  # a case or tool that it needs was not chosen
        yield row([text, spread(values), f"{limit:.3g}", "met" if median(values) <= limit else "MISSED"], TARGET_WIDTHS)
