"""What the benchmark runs. A case is a set of variants that take turns, so that each round gives paired times."""
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from measure import LIBPROF, ONE_CPU, TOOLS, Command, Tool, Variant, measure

WORKLOADS = Path(__file__).resolve().parent / "workloads"
OURS = ("native", "libprof")
WALL = "libprof-wall"
FLOOR = (*OURS, "floor")
PEERS = (*FLOOR, "libprof-sampled", "libprof-leaks", "libprof-lifetimes", "heaptrack", "jemalloc",
         "jemalloc-sampled")
IN_CHILDREN = (*FLOOR, "libprof-sampled", "libprof-leaks")
NATIVE_PROGRAMS = ("perl", "jq", "sqlite", "clang", "containers", "redis", "rocksdb")
# heaptrack does not follow children, so `make` and `shell` have no share of its time.
ONE_PROCESS = (*NATIVE_PROGRAMS, "node", "ruby", "python", "tables")
REAL_PROGRAMS = (*ONE_PROCESS, "make", "shell")
PAUSES = {"pause-stacks": "stacks 1000000", "pause-mappings": "mappings 30000", "pause-heap": "heap 2048"}
PAUSES_IN_RUN = {"pause-run": "heap 2048 wall 0", "pause-run-tree": "heap 2048 wall 2",
                 "pause-run-mappings": "mappings 30000 wall 2"}
QUICK_CASES = (*REAL_PROGRAMS, "churn-1", "pingpong-1cpu", "locks-shared", "http-1cpu", "http-blocking", "true",
               "large-blocks")
QUICK_TOOLS = ("libprof", "libprof-sampled")
QUICK_WITH_HEAPTRACK = ("perl", "sqlite", "churn-1")


@dataclass(frozen=True)
class Case:
    """`prepare` gets a folder in which to record what the variants read. The first variant also runs as the control."""
    prepare: Callable[[Path], Sequence[Variant]]
    repeats: float = 1  # rounds for each one asked for


def profiled(command: Command, tools: Sequence[str], repeats: float = 1) -> Case:
    return Case(lambda _: [Variant(TOOLS[name], command) for name in tools], repeats)


def on_one_cpu(*argv: str | Path, stdin: str = "/dev/null", **env: str) -> Command:
    """Virtual CPUs differ in speed from moment to moment. A tool's helpers are free to use the others."""
    return Command(argv, env, WORKLOADS / stdin, ONE_CPU)


def python(script: str, *arguments: str) -> Command:
    return on_one_cpu("/usr/bin/python3", WORKLOADS / script, *arguments, PYTHONMALLOC="malloc", PYTHONHASHSEED="0")


def under_wrk(server: Path, *arguments: str, launcher: Sequence[str] = ()) -> Command:
    return Command(["sh", "-c", 'echo $$; exec "$@"', "sh", server, *arguments], launcher=launcher,
                   load=[*launcher, WORKLOADS / "load-http.sh"], self_timed=True)


CLANG = on_one_cpu("clang++", "-fsyntax-only", WORKLOADS / "headers.cpp")
REDIS = Command(["redis-server", "--port", "0", "--unixsocket", "redis.sock", "--save", ""], launcher=ONE_CPU,
                load=[WORKLOADS / "load-redis.sh"], self_timed=True)
ROCKSDB = Command(["db_bench", "--benchmarks=fillrandom,readrandom", "--threads=2", "--num=40000", "--seed=1",
                   "--disable_wal=1", "--db=db"])


class Cases:
    def __init__(self, build: Path) -> None:
        self.build = build
        self.analyzer = build / "analyzer/analyzer"
        self.by_name = {
            "perl": profiled(on_one_cpu("perl", WORKLOADS / "hashes.pl", PERL_HASH_SEED="1"), PEERS),
            "jq": profiled(on_one_cpu("jq", "-n", "-f", WORKLOADS / "groups.jq"), PEERS),
            "sqlite": profiled(on_one_cpu("sqlite3", ":memory:", stdin="rows.sql"), PEERS),
            "python": profiled(python("objects.py", "6"), PEERS),
            "tables": profiled(python("tables.py"), PEERS),
            "clang": profiled(CLANG, PEERS),
            "containers": profiled(on_one_cpu(build / "bench/containers"), PEERS),
            "redis": profiled(REDIS, (*PEERS, WALL)),
            "rocksdb": profiled(ROCKSDB, PEERS),
            "node": profiled(on_one_cpu("node", WORKLOADS / "buffers.js"), PEERS),
            "ruby": profiled(on_one_cpu("ruby", "--disable-gems", WORKLOADS / "strings.rb"), PEERS),
            "make": profiled(Command(["make", "-s", "-j2", "-f", WORKLOADS / "objects.mk"]), IN_CHILDREN),
            "shell": profiled(on_one_cpu(WORKLOADS / "pipelines.sh"), IN_CHILDREN),
            "memray": Case(lambda _: self.memray("pymalloc"), 0.5),
            "memray-malloc": Case(lambda _: self.memray("malloc"), 0.25),
            "churn-1": profiled(self.small("churn 1 20 2000000", ONE_CPU), PEERS),
            "churn-short": profiled(self.small("churn 1 20 50000", ONE_CPU),
                                    (*OURS, "heaptrack", "jemalloc", "jemalloc-exact", "tcmalloc", "gperftools",
                                     "gprofng"), 0.25),
            "linked": Case(lambda _: self.linked()),
            "churn-2": profiled(self.small("churn 2 20 2000000"), (*OURS, "heaptrack")),
            "handoff": profiled(self.small("handoff 500000"), (*OURS, "heaptrack")),
            "large-blocks": profiled(self.small("large_blocks 131072 4096"), OURS, 0.5),
            "locks-private": profiled(self.small("locks 1 private 20000000", ONE_CPU), OURS),
            "locks-single": profiled(self.small("locks 0 private 20000000", ONE_CPU), OURS),
            "locks-shared": profiled(self.small("locks 2 shared 3000000"), FLOOR, 2),
            "pingpong": profiled(self.small("pingpong 10000"), FLOOR),
            "pingpong-1cpu": profiled(self.small("pingpong 50000", ONE_CPU), FLOOR),
            "scope": Case(lambda _: self.scopes()),
            "count": profiled(self.small("scopes count 20000000", ONE_CPU), OURS),
            "http": profiled(under_wrk(build / "examples/http_server", "0"), OURS),
            "http-1cpu": profiled(under_wrk(build / "examples/http_server", "0", launcher=ONE_CPU), FLOOR, 2),
            "http-blocking": profiled(under_wrk(build / "bench/blocking_server", launcher=ONE_CPU),
                                      (*FLOOR, WALL), 2),
            "true": profiled(Command(["/bin/true"], launcher=[*ONE_CPU, build / "bench/repeat", "100"],
                                     self_timed=True), FLOOR),
            **{name: profiled(self.small(f"pauses {growth} cpu 0", ONE_CPU), OURS, 0.25)
               for name, growth in PAUSES.items()},
            # These read the wall clock, so each copy gets all its time in one turn.
            **{name: profiled(replace(self.small(f"pauses {line}"), pace=10000), ("native", "libprof-run"), 0.25)
               for name, line in PAUSES_IN_RUN.items()},
            "million-stacks": Case(lambda folder: self.million_stacks(folder), 0.25),
            "report": Case(lambda folder: self.readers(folder, python("objects.py"), [], []), 0.25),
            "folded": Case(lambda folder: self.readers(
                folder, CLANG, ["--folded", "--metric", "alloc-count", "-o", "/dev/null"], ["-F", "/dev/null"]), 0.25),
            "page": Case(lambda folder: self.page(folder), 0.25),
            "many-stacks": Case(lambda folder: self.tenfold(folder, lambda n: self.small(f"stacks {20000 * n}")), 0.25),
            "many-profiles": Case(lambda folder: self.tenfold(folder, lambda n: Command(
                ["sh", "-c", f'for i in $(seq {100 * n}); do "$0" 100; done', build / "bench/stacks"])), 0.25),
            **self.scaled("burst", 1000, lambda n: profiled(
                replace(self.small(f"crowds burst {n}"), pace=n / 50), OURS, 0.5)),
            **self.scaled("turns", 110, lambda n: Case(lambda folder: self.turns(folder, n), 0.25)),
            **self.scaled("pairs", 100, lambda n: profiled(self.small(f"crowds pairs {n}"), OURS, 0.25)),
            **self.scaled("reserve", 410, lambda n: profiled(
                Command([build / "bench/crowds", "reserve", str(n)]), ("native", "libprof-leaks"), 0.25)),
            **self.scaled("scans", 5_000_000, lambda n: Case(lambda _: self.scans(n), 0.25)),
            **self.scaled("diff", 52400, lambda n: Case(lambda folder: self.diff(folder, n), 0.25)),
        }

    def small(self, line: str, launcher: Sequence[str] = ()) -> Command:
        name, *arguments = line.split()
        return Command([self.build / "bench" / name, *arguments], launcher=launcher, self_timed=True)

    @staticmethod
    def scaled(name: str, size: int, case: Callable[[int], Case]) -> dict[str, Case]:
        return {f"{name}-{times}x": case(size * times) for times in (1, 10)}

    def turns(self, folder: Path, threads: int) -> list[Variant]:
        command = self.small(f"crowds turns {threads}")
        report = Command([self.analyzer, self.record(command, "libprof", folder)])
        return [*(Variant(TOOLS[name], command) for name in OURS), Variant(Tool("report", baseline="report"), report)]

    def linked(self) -> list[Variant]:
        """The same allocator in the executable, and as a shared library."""
        inside, shared = (self.small(f"{name} 1 20 5000000", ONE_CPU) for name in ("churn_jemalloc", "churn"))
        return [*(Variant(TOOLS[name], inside) for name in ("native", "libprof-run")),
                *(Variant(TOOLS[name], shared) for name in ("jemalloc", "libprof-on-jemalloc"))]

    def memray(self, allocator: str) -> list[Variant]:
        def under(*arguments: str) -> Command:
            return on_one_cpu(self.build / "pythons/3.12/bin/python3", *arguments, WORKLOADS / "objects.py", "6",
                              PYTHONMALLOC=allocator, PYTHONHASHSEED="0")

        return [*(Variant(TOOLS[name], under()) for name in OURS),
                Variant(Tool("memray"), under("-m", "memray", "run", "--native", "-q", "-o", "out/memray.bin"))]

    def scans(self, blocks: int) -> list[Variant]:
        return [Variant(Tool(event, {**LIBPROF, "LIBPROF_EVENTS": f"+{event}"}, "heap"),
                        Command([self.build / "bench/crowds", "table", str(blocks)]))
                for event in ("heap", "leaks", "retention")]

    def diff(self, folder: Path, stacks: int) -> list[Variant]:
        old, new = (self.record(self.small(f"stacks {count}"), "libprof", folder / str(count))
                    for count in (stacks * 19 // 20, stacks))
        return [Variant(Tool("report", baseline="report"), Command([self.analyzer, new])),
                Variant(Tool("diff", baseline="report"), Command([self.analyzer, "diff", old, new]))]

    def million_stacks(self, folder: Path) -> list[Variant]:
        profile = self.record(self.small("stacks 1000000"), "libprof", folder)
        forms: dict[str, list[str]] = {"text": [], "html": ["--html"]}
        return [Variant(Tool(name, baseline="text"), Command([self.analyzer, *flags, "-o", "/dev/null", profile]))
                for name, flags in forms.items()]

    def page(self, folder: Path) -> list[Variant]:
        profile = self.record(self.small("stacks 500000"), "libprof", folder)
        subprocess.run([self.analyzer, "--html", "-o", folder / "page.html", profile], check=True)
        return [Variant(Tool(deed, baseline=deed), Command(
            ["/usr/bin/python3", WORKLOADS / "page.py", folder / "page.html", deed], self_timed=True, pace=1000))
            for deed in ("open", "zoom", "sort", "site")]

    def scopes(self) -> list[Variant]:
        timed = self.small("scopes scope 5000000", ONE_CPU)
        return [Variant(Tool("two-clocks", baseline="two-clocks"), self.small("scopes clocks 5000000", ONE_CPU)),
                Variant(Tool("alone", baseline="two-clocks"), timed),
                Variant(Tool("libprof", LIBPROF, baseline="two-clocks"), timed)]

    def record(self, command: Command, tool: str, folder: Path) -> Path:
        measure([Variant(TOOLS[tool], command)], self.build, folder)
        return folder / tool / "out"

    def readers(self, folder: Path, command: Command, ours: list[str], theirs: list[str]) -> list[Variant]:
        """The analyzer and heaptrack_print, each on its own recording of one command."""
        profile = self.record(command, "libprof", folder)
        trace = self.record(command, "heaptrack", folder) / "heaptrack.zst"
        return [Variant(Tool("heaptrack_print", baseline="heaptrack_print"),
                        Command(["heaptrack_print", *theirs, "-f", trace])),
                Variant(Tool("analyzer", baseline="heaptrack_print"), Command([self.analyzer, *ours, profile]))]

    def tenfold(self, folder: Path, command: Callable[[int], Command]) -> list[Variant]:
        """The analyzer's text report on an input, and on one ten times as large."""
        return [Variant(Tool(f"{times}x", baseline="1x"),
                        Command([self.analyzer, self.record(command(times), "libprof", folder / str(times))]))
                for times in (1, 10)]
