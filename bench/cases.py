"""What the benchmark runs. A case is a set of variants that take turns, so that each round gives paired times."""
import os
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from http_load import HttpLoad
from measure import LIBPROF, TOOLS, Command, Tool, measure, wait_for_server

WORKLOADS = Path(__file__).resolve().parent / "workloads"
OURS = ("native", "libprof")
PEERS = (*OURS, "libprof-sampled", "heaptrack", "jemalloc", "jemalloc-sampled")
REAL_PROGRAMS = ("sqlite", "python", "clang", "tables", "redis", "rocksdb")
ON_ONE_CPU = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]


@dataclass(frozen=True)
class Variant:
    tool: Tool
    command: Command
    on_request: bool = False  # runs only when --tools names it


@dataclass(frozen=True)
class Case:
    """`prepare` gets a folder in which to record what the variants read."""
    prepare: Callable[[Path], Sequence[Variant]]
    repeats: int = 1  # rounds for each one asked for, where a run is too short to time well
    at_once: bool = False  # all variants run together, whatever --tools says, and their load has them take turns


def profiled(command: Command, tools: Sequence[str], repeats: int = 1) -> Case:
    return Case(lambda _: [Variant(TOOLS[name], command) for name in tools], repeats)


def real(command: Command) -> Case:
    """jemalloc's exact profiler needs over a minute and 8 GB for some of these, so it has to be asked for."""
    variants = [Variant(TOOLS[name], command) for name in (*PEERS, "libprof-leaks")]
    return Case(lambda _: [*variants, Variant(TOOLS["jemalloc-exact"], command, on_request=True)])


def load_redis(folder: Path) -> float:
    socket = folder / "redis.sock"
    ping: list[str | Path] = ["redis-cli", "-s", socket, "ping"]
    wait_for_server("redis-server", lambda: subprocess.run(ping, capture_output=True).returncode == 0)
    start = time.perf_counter()
    subprocess.run(["redis-benchmark", "-s", socket, "-q", "-t", "set,get,lpush,hset", "-n", "100000", "-r", "100000",
                    "-P", "32"], stdout=subprocess.DEVNULL, check=True)
    seconds = time.perf_counter() - start
    subprocess.run(["redis-cli", "-s", socket, "shutdown", "nosave"], check=True)
    return seconds


def python(script: str) -> Command:
    return Command(["/usr/bin/python3", WORKLOADS / script], {"PYTHONMALLOC": "malloc", "PYTHONHASHSEED": "0"})


CLANG = Command(["clang++", "-fsyntax-only", WORKLOADS / "headers.cpp"])
REDIS = Command(["redis-server", "--port", "0", "--unixsocket", "redis.sock", "--save", ""], load=load_redis)
ROCKSDB = Command(["db_bench", "--benchmarks=fillrandom,readrandom", "--threads=2", "--num=60000", "--seed=1",
                   "--disable_wal=1", "--db=db"])


class Cases:
    def __init__(self, build: Path) -> None:
        self.build = build
        self.analyzer = build / "analyzer/analyzer"
        self.by_name = {
            "churn-1": profiled(self.small("churn 1 20 2000000"), PEERS),
            "churn-short": profiled(self.small("churn 1 20 50000"), list(TOOLS)),
            "churn-2": profiled(self.small("churn 2 20 2000000"), (*OURS, "libprof-sampled", "heaptrack")),
            "handoff": profiled(self.small("handoff 1000000"), (*OURS, "heaptrack")),
            "locks-private": profiled(self.small("locks 1 private 10000000"), OURS, 2),
            "locks-single": profiled(self.small("locks 0 private 20000000"), OURS, 2),
            "locks-shared": profiled(self.small("locks 2 shared 2000000"), OURS, 2),
            "pingpong": profiled(self.small("pingpong 10000"), OURS, 3),
            "pingpong-1cpu": profiled(self.small("pingpong 50000 pinned"), OURS, 2),
            "scope": Case(lambda _: self.scopes(), 2),
            "count": profiled(self.small("scopes count 20000000"), OURS, 2),
            "http": Case(lambda _: self.http_server([]), 30, at_once=True),
            "http-1cpu": Case(lambda _: self.http_server(ON_ONE_CPU), 15, at_once=True),
            "true": profiled(Command(["/bin/true"]), OURS, 30),
            "sqlite": real(Command(["sqlite3", ":memory:"], stdin=WORKLOADS / "rows.sql")),
            "python": real(python("objects.py")),
            "clang": real(CLANG),
            "tables": real(python("tables.py")),
            "redis": real(REDIS),
            "rocksdb": profiled(ROCKSDB, (*PEERS, "libprof-leaks", "jemalloc-exact")),
            "report": Case(lambda folder: self.readers(folder, python("objects.py"), [], [])),
            "folded": Case(lambda folder: self.readers(
                folder, CLANG, ["--folded", "--metric", "alloc-count", "-o", "/dev/null"], ["-F", "/dev/null"])),
            "many-stacks": Case(lambda folder: self.tenfold(folder, lambda n: self.small(f"stacks {20000 * n}"))),
            "many-profiles": Case(lambda folder: self.tenfold(folder, lambda n: Command(
                ["sh", "-c", f'for i in $(seq {100 * n}); do "$0" 100; done', build / "bench/stacks"]))),
            **self.scaled("burst", 1000, lambda n: profiled(self.small(f"crowds burst {n}"), OURS, 2)),
            **self.scaled("turns", 110, lambda n: Case(lambda folder: self.turns(folder, n))),
            **self.scaled("pairs", 100, lambda n: profiled(self.small(f"crowds pairs {n}"), OURS)),
            **self.scaled("reserve", 410, lambda n: profiled(
                Command([build / "bench/crowds", "reserve", str(n)]), ("native", "libprof-leaks"))),
            **self.scaled("diff", 52400, lambda n: Case(lambda folder: self.diff(folder, n))),
        }

    def small(self, line: str) -> Command:
        name, *arguments = line.split()
        return Command([self.build / "bench" / name, *arguments], self_timed=True)

    @staticmethod
    def scaled(name: str, size: int, case: Callable[[int], Case]) -> dict[str, Case]:
        return {f"{name}-{times}x": case(size * times) for times in (1, 10)}

    def turns(self, folder: Path, threads: int) -> list[Variant]:
        command = self.small(f"crowds turns {threads}")
        report = Command([self.analyzer, self.record(command, "libprof", folder / "libprof")])
        return [*(Variant(TOOLS[name], command) for name in OURS), Variant(Tool("report", baseline="report"), report)]

    def diff(self, folder: Path, stacks: int) -> list[Variant]:
        old, new = (self.record(self.small(f"stacks {count}"), "libprof", folder / str(count))
                    for count in (stacks * 19 // 20, stacks))
        return [Variant(Tool("report", baseline="report"), Command([self.analyzer, new])),
                Variant(Tool("diff", baseline="report"), Command([self.analyzer, "diff", old, new]))]

    def scopes(self) -> list[Variant]:
        timed = self.small("scopes scope 5000000")
        return [Variant(TOOLS["native"], timed), Variant(Tool("two-clocks"), self.small("scopes clocks 5000000")),
                Variant(Tool("libprof", LIBPROF, baseline="two-clocks"), timed)]

    def http_server(self, launcher: list[str]) -> list[Variant]:
        """With the heap as its only event, libprof times none of the server's waits, so the counters' cost shows.
        A second native copy shows the error of the method."""
        tools = [TOOLS["native"], Tool("native-again"), TOOLS["libprof"],
                 Tool("libprof-heap", {**LIBPROF, "LIBPROF_EVENTS": "heap"})]
        command = Command([*launcher, "sh", "-c", 'echo $$; exec "$0" 0', self.build / "examples/http_server"],
                          load=HttpLoad(len(tools), launcher))
        return [Variant(tool, command) for tool in tools]

    def record(self, command: Command, tool: str, folder: Path) -> Path:
        measure(command, TOOLS[tool], self.build, folder)
        return folder / "out"

    def readers(self, folder: Path, command: Command, ours: list[str], theirs: list[str]) -> list[Variant]:
        """The analyzer and heaptrack_print, each on its own recording of one command."""
        profile = self.record(command, "libprof", folder / "libprof")
        trace = self.record(command, "heaptrack", folder / "heaptrack") / "heaptrack.zst"
        return [Variant(Tool("heaptrack_print", baseline="heaptrack_print"),
                        Command(["heaptrack_print", *theirs, "-f", trace])),
                Variant(Tool("analyzer", baseline="heaptrack_print"), Command([self.analyzer, *ours, profile]))]

    def tenfold(self, folder: Path, command: Callable[[int], Command]) -> list[Variant]:
        """The analyzer's text report on an input, and on one ten times as large."""
        return [Variant(Tool(f"{times}x", baseline="1x"),
                        Command([self.analyzer, self.record(command(times), "libprof", folder / str(times))]))
                for times in (1, 10)]
