"""The samples of a run, the figures that compare them, and the table of what each tool cost."""
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import median

from estimate import Estimate
from measure import Sample, Tool

MIB = 1 << 20
CONTROL = "control"
OTHER_BUILD = "other-build"


@dataclass
class Results:
    """For each case, its rounds' samples by tool."""
    rounds: dict[str, list[dict[str, Sample]]] = field(default_factory=dict)

    def figure(self, case: str, tools: Sequence[str], formula: Callable[[Sample, Sample], float]) -> Estimate:
        """The mean of a formula of the first and the last tool's samples within one round.

        KeyError if no round has them all."""
        rounds = [samples for samples in self.rounds[case] if {*tools} <= {*samples}]
        if not rounds:
            raise KeyError(tools)
        return Estimate.mean([formula(samples[tools[0]], samples[tools[-1]]) for samples in rounds])

    def seconds(self, case: str, tool: str = "libprof") -> Estimate:
        return self.figure(case, [tool], lambda sample, _: sample.seconds)

    def ratio(self, case: str, tool: str = "libprof", baseline: str = "native") -> Estimate:
        return self.figure(case, [tool, baseline], lambda ours, theirs: ours.seconds / theirs.seconds)

    def added_seconds(self, case: str, baseline: str = "native") -> Estimate:
        return self.figure(case, ["libprof", baseline], lambda ours, theirs: ours.seconds - theirs.seconds)

    def share(self, case: str, peer: str = "heaptrack") -> Estimate:
        """The time that libprof adds, as a part of what the peer adds."""
        return self.ratio(case).linear(offset=-1) / self.ratio(case, peer).linear(offset=-1)

    def peak_bytes(self, case: str, tool: str) -> Estimate:
        return self.figure(case, [tool], lambda sample, _: sample.peak_bytes)

    def added_bytes(self, case: str, tool: str = "libprof") -> Estimate:
        return self.figure(case, [tool, "native"], lambda ours, native: ours.peak_bytes - native.peak_bytes)


def duration(seconds: float) -> str:
    unit, scale = next(pair for pair in [("s", 1), ("ms", 1e3), ("µs", 1e6), ("ns", 1e9)] if seconds * pair[1] >= 0.1)
    return f"{seconds * scale:.2f} {unit}"


COST_HEADER = ("Case", "Tool", "Time", "Ratio (95% interval)", "Against", "CPU s", "Peak MiB", "File KiB")
COST_WIDTHS = (13, 16, 9, 24, 15, 6, 8, 8)


def row(cells: Sequence[str], widths: Sequence[int]) -> str:
    return "| " + " | ".join(cell.ljust(width) for cell, width in zip(cells, widths)) + " |"


def heading(cells: Sequence[str], widths: Sequence[int]) -> str:
    return row(cells, widths) + "\n" + row(["-" * width for width in widths], widths)


def cost_row(results: Results, case: str, tool: Tool) -> str:
    samples = [samples[tool.name] for samples in results.rounds[case] if tool.name in samples]
    compared = tool.baseline != tool.name
    file_bytes = median(sample.file_bytes for sample in samples)
    return row([case, tool.name, duration(median(sample.seconds for sample in samples)),
                str(results.ratio(case, tool.name, tool.baseline)) if compared else "",
                tool.baseline if compared else "",
                f"{median(sample.cpu_seconds for sample in samples):.2f}",
                f"{median(sample.peak_bytes for sample in samples) / MIB:.1f}",
                f"{file_bytes / 1024:.0f}" if file_bytes else ""], COST_WIDTHS)
