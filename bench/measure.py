"""Runs a command under each of several tools, and says what it cost."""
import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from turns import Copy, Failure, run_in_turns

HEAPTRACK = Path("/usr/lib/heaptrack")
ONE_CPU = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]


@dataclass(frozen=True)
class Tool:
    """A way to run a command. In `env`, {out} is the folder for its output and {build} the build folder."""
    name: str
    env: Mapping[str, str] = field(default_factory=dict)
    baseline: str = "native"  # a profiler inside an allocator is compared with that allocator
    helper: str = ""  # a shell pipeline that takes in {pipe}; {time} goes before each of its commands
    runner: Sequence[str] = ()  # a command that starts the program


LIBPROF = {"LD_PRELOAD": "{build}/preload/libprof.so", "LIBPROF_OUTPUT": "{out}/"}
JEMALLOC = {"LD_PRELOAD": "libjemalloc.so.2"}
JEMALLOC_PROFILE = "prof:true,prof_final:true,prof_accum:true,prof_prefix:{out}/jeprof,lg_prof_sample:"
TCMALLOC = {"LD_PRELOAD": "libtcmalloc.so.4"}

TOOLS = {tool.name: tool for tool in [
    Tool("native"),
    Tool("libprof", LIBPROF),
    Tool("libprof-sampled", {**LIBPROF, "LIBPROF_SAMPLE_BYTES": "512KiB"}),
    Tool("libprof-leaks", {**LIBPROF, "LIBPROF_EVENTS": "+leaks"}),
    Tool("libprof-lifetimes", {**LIBPROF, "LIBPROF_EVENTS": "+lifetimes"}, "libprof"),
    # For commands that time themselves, since `run` goes on to a report.
    Tool("libprof-wall", {"LIBPROF_OUTPUT": "{out}/", "LIBPROF_EVENTS": "+wall"}, "libprof",
         runner=("{build}/analyzer/analyzer", "run", "--")),
    Tool("libprof-run", {"LIBPROF_OUTPUT": "{out}/"}, runner=("{build}/analyzer/analyzer", "run", "--")),
    Tool("libprof-on-jemalloc", {**LIBPROF, "LD_PRELOAD": "{build}/preload/libprof.so:libjemalloc.so.2"}, "jemalloc"),
    Tool("floor", {"LD_PRELOAD": "{build}/bench/libfloor.so", "FLOOR_OUTPUT": "{out}"}),
    # The three processes that the `heaptrack` script starts, each measured, without the script's own start-up.
    Tool("heaptrack", {"LD_PRELOAD": f"{HEAPTRACK}/libheaptrack_preload.so", "DUMP_HEAPTRACK_OUTPUT": "{pipe}"},
         helper=f"{{time}} {HEAPTRACK}/libexec/heaptrack_interpret < {{pipe}} | {{time}} zstd > {{out}}/heaptrack.zst"),
    Tool("gprofng", runner=("gprofng", "collect", "app", "-p", "off", "-H", "on", "-s", "on", "-a", "off",
                            "-o", "{out}/gprofng.er")),
    Tool("jemalloc", JEMALLOC),
    Tool("jemalloc-sampled", {**JEMALLOC, "MALLOC_CONF": JEMALLOC_PROFILE + "19"}, "jemalloc"),
    Tool("jemalloc-exact", {**JEMALLOC, "MALLOC_CONF": JEMALLOC_PROFILE + "0"}, "jemalloc"),
    Tool("tcmalloc", TCMALLOC),
    Tool("gperftools", {**TCMALLOC, "HEAPPROFILE": "{out}/gperftools"}, "tcmalloc"),
]}


@dataclass(frozen=True)
class Command:
    """`argv` runs in an empty folder, under the tool. `launcher` goes before it and is not under the tool."""
    argv: Sequence[str | Path]
    env: Mapping[str, str] = field(default_factory=dict)
    stdin: Path = Path(os.devnull)
    launcher: Sequence[str | Path] = ()
    load: Sequence[str | Path] = ()  # drives and stops a server
    self_timed: bool = False  # it or its load ends by printing a start, an end and its operations, or its longest call
    pace: float = 1  # lengthens its turns, where stopping it takes long


@dataclass(frozen=True)
class Variant:
    tool: Tool
    command: Command


@dataclass(frozen=True)
class Sample:
    seconds: float  # per operation if the command times itself, else until the profile is complete
    cpu_seconds: float
    peak_bytes: int  # each process's largest resident size, added up
    file_bytes: int


def words(argv: Sequence[str | Path]) -> str:
    return shlex.join(map(str, argv))


def prepare(variant: Variant, build: Path, folder: Path, pace: float) -> Copy:
    command, tool = variant.command, variant.tool
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "out").mkdir(parents=True)
    os.mkfifo(folder / "pipe")
    # A child inherits its parent's peak, so a small parent has to take the reading.
    timer = "/usr/bin/time --quiet --append --output=usage --format=%M,%U,%S"
    places = {"build": build, "out": folder / "out", "pipe": folder / "pipe", "time": timer}
    env = {**command.env, **{name: value.format(**places) for name, value in tool.env.items()}}
    argv = [*command.launcher, "env", *(f"{name}={value}" for name, value in env.items()),
            *(word.format(**places) for word in tool.runner), *command.argv]
    jobs = [tool.helper.format(**places), f"{timer} {words(argv)} < {words([command.stdin])}", words(command.load)]
    return Copy("".join(f"{{ {job} || kill -KILL 0; }} & " for job in jobs if job) + "wait", folder,
                pace * command.pace)


def read_sample(variant: Variant, copy: Copy) -> Sample:
    seconds = copy.seconds()
    if variant.command.self_timed:
        output = (copy.folder / "stdout").read_text(errors="replace")
        word, *figures = next(line for line in reversed(output.splitlines())
                              if line.startswith(("timed ", "longest "))).split()
        numbers = [*map(float, figures)]
        seconds = numbers[0] if word == "longest" else copy.seconds(*numbers[:2]) / numbers[2]
    usage = [[float(value) for value in line.split(",")] for line in (copy.folder / "usage").read_text().splitlines()]
    file_bytes = sum(path.stat().st_size for path in (copy.folder / "out").rglob("*"))
    if "{out}" in "".join(variant.tool.env.values()) + variant.tool.helper and not file_bytes:
        raise Failure(f"{variant.tool.name} left no profile of {variant.command.argv[0]}: {copy.errors()}")
    return Sample(seconds, sum(row[1] + row[2] for row in usage), int(sum(row[0] for row in usage)) * 1024, file_bytes)


def measure(variants: Sequence[Variant], build: Path, folder: Path,
            paces: Mapping[str, float] | None = None) -> dict[str, Sample]:
    """One round, by tool. Each tool's output is left in `folder`/TOOL/out."""
    names = [variant.tool.name for variant in variants]
    copies = [prepare(variant, build, folder / name, (paces or {}).get(name, 1))
              for name, variant in zip(names, variants)]
    run_in_turns(copies)
    return {name: read_sample(variant, copy) for name, variant, copy in zip(names, variants, copies)}
