"""Runs programs with and without libprof, and reads what they leave. docs/testing.md shows how to use it."""
import json
import os
import re
import select
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LIBPROF_BUILD", ROOT / "build-test")).resolve()
LIBRARY = BUILD / "preload/libprof.so"
CHECK_LIBRARY = BUILD / "preload/libprof-check.so"
ANALYZER = Path(os.environ.get("LIBPROF_ANALYZER", BUILD / "analyzer/analyzer"))
SOURCES = ROOT / "tests/programs"
WORKLOADS = ROOT / "bench/workloads"
FLAMEGRAPH = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
PYTHON = "/usr/bin/python3"
# Prefixes of a command: for libprof behind other commands, and for mounts and pids that only the test sees.
PRELOADED = ("env", f"LD_PRELOAD={LIBRARY}", "LIBPROF_OUTPUT=out/")
IN_NAMESPACE = ("unshare", "--map-root-user", "--mount")
TIMEOUT_S = 120
MS = 1_000_000
# Commands of scripts/packages-slow.txt. CI has them all, so it would not otherwise notice a test that lacks its mark.
SLOW_TOOLS = {"aarch64-linux-gnu-gcc", "cargo", "chromium", "cmake", "db_bench", "dpkg-buildpackage", "firefox-esr",
              "go", "java", "memcached", "nginx", "prometheus", "promtool", "qemu-aarch64", "stress-ng", "valgrind"}
test_is_slow = True  # conftest.py sets it for each test


def program(name):
    """A program or plugin built from tests/programs."""
    return BUILD / "tests/programs" / name


def example(name):
    return BUILD / "examples" / name


def tool(name):
    """An installed program. A missing one fails the test."""
    assert test_is_slow or name not in SLOW_TOOLS, f"a test that needs {name} must be marked slow"
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin")
    assert path, f"{name} is not installed; scripts/test installs it"
    return path


def wait_until(condition, what, timeout=TIMEOUT_S):
    """Returns the condition's first true value."""
    end = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < end, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def await_sleep(pid):
    """Returns once every thread of the process is asleep."""
    def states():
        return {path.read_text().rpartition(") ")[2][0] for path in Path(f"/proc/{pid}/task").glob("*/stat")}

    wait_until(lambda: states() == {"S"}, "its threads to sleep")


class Process(dict):
    """One entry of a profile's `processes`, as docs/format.md describes it."""

    def rows(self, table):
        """The rows of a table, as dicts."""
        found = self.get(table, {"rows": []})
        return [dict(zip(found["columns"], row)) for row in found["rows"]]

    def total(self, table, column):
        return sum(row[column] for row in self.rows(table))

    def frames(self, stack):
        """A stack's raw frames, outermost first."""
        frames = []
        while stack != -1:
            stack, frame = self["stacks"][stack]
            frames.append(self["frames"][frame])
        return frames[::-1]

    def call(self, stack):
        """A stack's innermost frame: the wrapped call, or a marker."""
        return self["frames"][self["stacks"][stack][1]]

    def thread(self, name):
        (thread,) = [thread for thread in self["threads"] if thread["name"] == name]
        return thread


def read_profile(path):
    """The processes in one profile, which must be strictly valid UTF-8 and JSON."""
    profile = json.loads(Path(path).read_bytes().decode())
    assert profile["format"] == "libprof"
    return [Process(process) for process in profile["processes"]]


class Folded(dict):
    """Folded stacks: each key is (thread, outermost, ..., innermost, wrapped call)."""

    @classmethod
    def parse(cls, text):
        lines = (line.rpartition(" ") for line in text.splitlines())
        return cls({tuple(stack.split(";")): int(value) for stack, _, value in lines})

    def under(self, *names):
        """The stacks that hold all these names, in this order."""
        def holds(stack):
            rest = iter(stack)
            return all(name in rest for name in names)
        return Folded({stack: value for stack, value in self.items() if holds(stack)})

    def total(self, *names):
        return sum(self.under(*names).values())

    def by_call(self, *names):
        """Totals of the stacks under these names, by wrapped call."""
        totals = {}
        for stack, value in self.under(*names).items():
            totals[stack[-1]] = totals.get(stack[-1], 0) + value
        return totals


@dataclass
class Run:
    """A command that has ended. `status` is negative for a signal; `output` is the folder of its profiles."""
    box: "Box"
    pid: int
    status: int
    stdout: str
    stderr: str
    output: Path = None

    @property
    def files(self):
        return sorted(self.output.glob("*.json"))

    @property
    def processes(self):
        processes = [process for path in self.files for process in read_profile(path)]
        return sorted(processes, key=lambda process: process["start_monotonic_ns"])

    @property
    def process(self):
        processes = self.processes
        assert len(processes) == 1, f"expected one profile, found {self.files}; stderr: {self.stderr}"
        return processes[0]

    def folded(self, metric, *options):
        return self.box.folded(self.output, metric, *options)

    def report(self, *options):
        return self.box.report(self.output, *options)


class Job(subprocess.Popen):
    """A running command, in a process group of its own."""
    box = None
    output = None

    def finish(self, status=0, input=None, timeout=TIMEOUT_S):
        """Waits for the end and checks the exit status, unless `status` is None."""
        try:
            streams = self.communicate(input.encode() if isinstance(input, str) else input, timeout)
        except subprocess.TimeoutExpired as expired:
            self.kill_group()
            raise AssertionError(f"{self.args} hung; stdout {expired.stdout!r}, stderr {expired.stderr!r}") from None
        stdout, stderr = ((stream or b"").decode(errors="surrogateescape") for stream in streams)
        assert status in (None, self.returncode), f"{self.args} ended with {self.returncode}: {stderr[-4000:]}"
        return Run(self.box, self.pid, self.returncode, stdout, stderr, self.output)

    def read_line(self, timeout=TIMEOUT_S):
        """The next line of stdout. Nothing past it is consumed."""
        line = b""
        while not line.endswith(b"\n"):
            assert select.select([self.stdout], [], [], timeout)[0], f"{self.args} printed no line"
            byte = os.read(self.stdout.fileno(), 1)
            assert byte, f"{self.args} ended early: {self.finish(None)}"
            line += byte
        return line.decode().rstrip("\n")

    def stop(self, number=signal.SIGTERM, status=None):
        self.send_signal(number)
        return self.finish(status)

    def kill_group(self):
        # Until the leader is reaped, no other group can take its id.
        if self.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
            self.wait()


class Box:
    """One test's working folder, ledger folder and processes.

    Keyword arguments in capitals set variables: EVENTS="heap" is LIBPROF_EVENTS=heap, and None unsets one.
    `env` sets any other variable. What remains goes to subprocess.Popen.
    """

    def __init__(self, path):
        self.path = path
        self.ledgers = path / "ledgers"
        self.ledgers.mkdir(mode=0o700)
        self.jobs = []

    def close(self):
        for job in self.jobs:
            job.kill_group()

    def start(self, *command, env=None, **options):
        """Starts a command without libprof."""
        ours = {f"LIBPROF_{name}": options.pop(name) for name in list(options) if name.isupper()}
        base = {name: os.environ.get(name) for name in ("PATH", "HOME", "ASAN_OPTIONS", "UBSAN_OPTIONS")}
        variables = {**base, "LANG": "C.UTF-8", "LIBPROF_LEDGER_DIR": self.ledgers, **ours, **(env or {})}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        job = Job([word if isinstance(word, bytes) else str(word) for word in command],
                  env={name: str(value) for name, value in variables.items() if value is not None},
                  **{"cwd": self.path, "start_new_session": True, **streams, **options})
        job.box = self
        self.jobs.append(job)
        return job

    def start_profiled(self, *command, preload=(LIBRARY,), env=None, **options):
        """Starts a command under libprof. Its profiles go to a new folder, unless OUTPUT says otherwise."""
        output = self.path / f"profiles-{len(self.jobs)}"
        env = {"LD_PRELOAD": ":".join(map(str, preload)), **(env or {})}
        job = self.start(*command, env=env, **{"OUTPUT": f"{output}/", **options})
        job.output = output
        return job

    def run(self, *command, status=0, input=None, timeout=TIMEOUT_S, **options):
        """Runs a command without libprof. It must end with `status`; None accepts any."""
        return self.start(*command, **options).finish(status, input, timeout)

    def profile(self, *command, status=0, input=None, timeout=TIMEOUT_S, **options):
        """Runs a command under libprof."""
        return self.start_profiled(*command, **options).finish(status, input, timeout)

    def compare(self, *command, preload=(LIBRARY,), **options):
        """Runs a command without libprof and with it. Both must print the same and end alike."""
        others = ":".join(str(library) for library in preload if library not in (LIBRARY, CHECK_LIBRARY))
        plain = self.run(*command, **{**options, "env": {"LD_PRELOAD": others or None, **options.get("env", {})}})
        profiled = self.profile(*command, preload=preload, **options)
        assert (profiled.status, profiled.stdout, profiled.stderr) == (plain.status, plain.stdout, plain.stderr)
        return profiled

    def analyzer(self, *arguments, **options):
        return self.run(ANALYZER, *arguments, **options)

    def folded(self, profile, metric, *options):
        return Folded.parse(self.analyzer("--folded", "--metric", metric, *options, profile).stdout)

    def report(self, profile, *options):
        """What `analyzer --json` prints."""
        return json.loads(self.analyzer("--json", *options, profile).stdout)

    def compile(self, source, *flags, compiler="gcc", name=None):
        """Builds a file of tests/programs, or one given by its full path, with flags that the test is about."""
        output = self.path / (name or Path(source).stem)
        self.run(tool(compiler), "-g", "-D_GNU_SOURCE", "-pthread", "-fno-builtin", "-fno-optimize-sibling-calls",
                 f"-I{ROOT}", f"-I{SOURCES}", SOURCES / source, *flags, "-o", output)
        return output


def allocated(run, *names):
    """(count, bytes, live bytes) of the allocations under these functions."""
    return tuple(run.folded(metric).total(*names) for metric in ("alloc-count", "alloc-bytes", "live-bytes"))


def own_findings(report):
    """All but starvation, which any other load on the machine rightly causes, and may rank first."""
    return [finding for finding in report["findings"] if finding["kind"] != "starvation"]


def assert_sound(run):
    """There is a profile, and each is whole and consistent."""
    assert run.processes, f"no profile; stderr: {run.stderr}"
    for process in run.processes:
        assert not any(process["lost"].values())
        assert all(parent < index for index, (parent, _) in enumerate(process["stacks"]))
        # Only a thread that runs while the profile is written can make a figure negative.
        assert not process.get("clamped") or sum(not thread["ended"] for thread in process["threads"]) > 1
        assert all(row["live_bytes"] <= row["alloc_bytes"] for row in process.rows("heap"))
        assert all(row["blocked_ns"] <= row["wait_ns"] for row in process.rows("waits"))


def stacks_checked(run):
    """How many stacks the checking build compared. None may differ."""
    counts = re.findall(r"^libprof: checked (\d+) stacks, (\d+) differ$", run.stderr, re.MULTILINE)
    assert counts and all(differing == "0" for _, differing in counts), run.stderr[-4000:]
    return sum(int(checked) for checked, _ in counts)
