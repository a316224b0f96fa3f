"""Runs one command under one tool, and says what it cost."""
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

HEAPTRACK = Path("/usr/lib/heaptrack")


class Failure(Exception):
    """A command did not do its work, so its time means nothing."""


@dataclass(frozen=True)
class Tool:
    """A way to run a command. In `env`, {out} is the folder for its output and {build} the build folder."""
    name: str
    env: Mapping[str, str] = field(default_factory=dict)
    baseline: str = "native"  # a profiler inside an allocator is compared with that allocator
    helper: str = ""  # a shell pipeline that takes in {pipe}; {time} goes before each of its commands


LIBPROF = {"LD_PRELOAD": "{build}/preload/libprof.so", "LIBPROF_OUTPUT": "{out}/"}
JEMALLOC = {"LD_PRELOAD": "libjemalloc.so.2"}
JEMALLOC_PROFILE = "prof:true,prof_final:true,prof_accum:true,prof_prefix:{out}/jeprof,lg_prof_sample:"
TCMALLOC = {"LD_PRELOAD": "libtcmalloc.so.4"}

TOOLS = {tool.name: tool for tool in [
    Tool("native"),
    Tool("libprof", LIBPROF),
    Tool("libprof-sampled", {**LIBPROF, "LIBPROF_SAMPLE_BYTES": "512KiB"}),
    Tool("libprof-leaks", {**LIBPROF, "LIBPROF_EVENTS": "+leaks"}),
    # The three processes that the `heaptrack` script starts, each measured, without the script's own start-up.
    Tool("heaptrack", {"LD_PRELOAD": f"{HEAPTRACK}/libheaptrack_preload.so", "DUMP_HEAPTRACK_OUTPUT": "{pipe}"},
         helper=f"{{time}} {HEAPTRACK}/libexec/heaptrack_interpret < {{pipe}} | {{time}} zstd > {{out}}/heaptrack.zst"),
    Tool("jemalloc", JEMALLOC),
    Tool("jemalloc-sampled", {**JEMALLOC, "MALLOC_CONF": JEMALLOC_PROFILE + "19"}, "jemalloc"),
    Tool("jemalloc-exact", {**JEMALLOC, "MALLOC_CONF": JEMALLOC_PROFILE + "0"}, "jemalloc"),
    Tool("tcmalloc", TCMALLOC),
    Tool("gperftools", {**TCMALLOC, "HEAPPROFILE": "{out}/gperftools"}, "tcmalloc"),
]}


@dataclass(frozen=True)
class Command:
    """`argv` runs in an empty folder. `load`, given that folder, drives and stops a server, and returns seconds."""
    argv: Sequence[str | Path]
    env: Mapping[str, str] = field(default_factory=dict)
    stdin: Path = Path(os.devnull)
    self_timed: bool = False  # prints nanoseconds per operation
    load: Callable[[Path], float] | None = None


@dataclass(frozen=True)
class Sample:
    seconds: float  # per operation if the command times itself, else until the profile is complete
    cpu_seconds: float
    peak_bytes: int  # each process's largest resident size, added up
    file_bytes: int


def wait_for_server(name: str, is_up: Callable[[], bool]) -> None:
    give_up = time.monotonic() + 30
    while not is_up():
        if time.monotonic() > give_up:
            raise Failure(f"{name} did not start")
        time.sleep(0.05)


def measure(command: Command, tool: Tool, build: Path, folder: Path) -> Sample:
    """Empties `folder`, runs the command there, and leaves the tool's output in its subfolder `out`."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "out").mkdir(parents=True)
    os.mkfifo(folder / "pipe")
    # A child inherits its parent's peak, so a small parent has to take the reading.
    timer = ["/usr/bin/time", "--quiet", "--append", "--output=usage", "--format=%M,%U,%S"]
    places = {"build": build, "out": folder / "out", "pipe": folder / "pipe", "time": " ".join(timer)}
    env = {**command.env, **{name: value.format(**places) for name, value in tool.env.items()}}
    argv = [*timer, "env", *(f"{name}={value}" for name, value in env.items()), *command.argv]
    pipelines = [["sh", "-c", tool.helper.format(**places)]] if tool.helper else []

    with command.stdin.open() as stdin, (folder / "stdout").open("w") as out, (folder / "stderr").open("w") as err:
        start = time.perf_counter()
        load_seconds = run_together([*pipelines, argv], command, folder, (stdin.fileno(), out.fileno(), err.fileno()))
        seconds = load_seconds or time.perf_counter() - start

    if command.self_timed:
        seconds = float((folder / "stdout").read_text()) / 1e9
    usage = [[float(value) for value in line.split(",")] for line in (folder / "usage").read_text().splitlines()]
    file_bytes = sum(path.stat().st_size for path in (folder / "out").iterdir())
    if "{out}" in "".join(tool.env.values()) + tool.helper and not file_bytes:
        raise Failure(f"{tool.name} left no profile of {command.argv[0]}: {(folder / 'stderr').read_text()[-500:]}")
    return Sample(seconds, sum(row[1] + row[2] for row in usage), int(sum(row[0] for row in usage)) * 1024, file_bytes)


def run_together(argvs: Sequence[Sequence[str | Path]], command: Command, folder: Path,
                 streams: tuple[int, int, int]) -> float | None:
    """Runs the processes to their end. Returns the time that the command's load took, if it has one."""
    stdin, stdout, stderr = streams
    jobs = [subprocess.Popen(argv, cwd=folder, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True)
            for argv in argvs]
    try:
        seconds = command.load(folder) if command.load else None
        for job in reversed(jobs):
            if job.wait() != 0:
                errors = (folder / "stderr").read_text(errors="replace")[-500:]
                raise Failure(f"{job.args!r} ended with status {job.returncode}: {errors}")
        return seconds
    finally:
        for job in jobs:
            if job.returncode is None:
                os.killpg(job.pid, signal.SIGKILL)
                job.wait()
