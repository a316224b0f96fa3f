"""The LIBPROF_ variables, and what the library prints."""
import os
import pty
import socket

import pytest

from harness import MS, allocated, program, read_profile, wait_until

HOST = program("host")
DEFAULTS = {"events": ["heap", "mmap", "locks", "blocking", "python"], "sample_bytes": 0, "cpu_hz": 99,
            "min_wait_ns": 0,
            "max_wait_ns": 0, "delay_ns": 0, "duration_ns": 0, "depth": 1024}


def test_defaults(box):
    run = box.profile(HOST, "some_work", OUTPUT=None)
    (process,) = read_profile(box.path / f"prof.host.{run.pid}.json")
    assert process["settings"] == DEFAULTS
    assert (process["pid"], process["ppid"], process["program"]) == (run.pid, os.getpid(), "host")
    assert run.stdout == run.stderr == ""


@pytest.mark.parametrize("output, expected", [
    ("new/deeper/%n-%p-%h.json", "new/deeper/host-{pid}-{host}.json"), ("new/", "new/prof.host.{pid}.json"),
    ("existing", "existing/prof.host.{pid}.json"), ("with space.json", "with space.json")])
def test_output(box, output, expected):
    (box.path / "existing").mkdir()
    run = box.profile(HOST, "some_work", OUTPUT=output)
    files = [path for path in box.path.rglob("*") if path.is_file()]
    assert files == [box.path / expected.format(pid=run.pid, host=socket.gethostname())]


def test_second_run_replaces_a_named_file(box):
    *_, run = (box.profile(HOST, "some_work", OUTPUT="out.json") for _ in range(2))
    assert [read_profile(path)[0]["pid"] for path in box.path.glob("*.json")] == [run.pid]


@pytest.mark.parametrize("variable, text, key, value", [
    ("SAMPLE_BYTES", "4096", "sample_bytes", 4096), ("SAMPLE_BYTES", "64 mb", "sample_bytes", 64000000),
    ("SAMPLE_BYTES", "1.5G", "sample_bytes", 3 << 29), ("MIN_WAIT", "250ms", "min_wait_ns", 250 * MS),
    ("MAX_WAIT", "2 s", "max_wait_ns", 2000 * MS), ("CPU_HZ", "250", "cpu_hz", 250), ("DEPTH", "", "depth", 1024),
    ("EVENTS", "locks, heap", "events", ["heap", "locks"]),
    ("EVENTS", "+cpu", "events", [*DEFAULTS["events"][:-1], "cpu", "python"])])
def test_value_as_people_type_it(box, variable, text, key, value):
    assert box.compare(HOST, "some_work", **{variable: text}).process["settings"] == {**DEFAULTS, key: value}


@pytest.mark.parametrize("variable, text", [
    ("SAMPLE_BYTES", "lots"), ("SAMPLE_BYTES", "-1"), ("MIN_WAIT", "5"), ("DURATION", "9" * 30 + "s"), ("DEPTH", "0"),
    ("CPU_HZ", "fast"), ("EVENTS", "heap,nonsense"), ("CHILDREN", "maybe")])
def test_bad_value_gets_one_line_and_the_default(box, variable, text):
    run = box.profile(HOST, "some_work", **{variable: text})
    (line,) = run.stderr.splitlines()
    assert f"LIBPROF_{variable}" in line
    assert run.process["settings"] == DEFAULTS


def test_bad_value_is_reported_once_for_a_whole_tree(box):
    assert box.profile("sh", "-c", "/bin/true; /bin/true", DEPTH="deep").stderr.count("\n") == 1


@pytest.mark.parametrize("events, heap, kinds", [
    ("heap", True, set()), ("locks", False, {"mutex"}), ("blocking", False, {"sleep", "condition"})])
def test_only_the_chosen_events_are_recorded(box, events, heap, kinds):
    process = box.profile(program("contention"), "condition_wait", EVENTS=events).process
    assert bool(process.rows("heap")) == heap
    assert {row["kind"] for row in process.rows("waits")} - {"join"} == kinds


def test_delay_and_duration(box):
    def run_in_time():
        run = box.profile(HOST, "three_phases", DELAY="1s", DURATION="1s")
        first_ns, woke_ns, second_ns = (int(word) - run.process["start_monotonic_ns"] for word in run.stdout.split())
        return first_ns < 600 * MS and second_ns < 1900 * MS and (run, second_ns - woke_ns)

    run, awake_ns = wait_until(run_in_time, "a run whose phases fall on each side of the window's ends")
    assert allocated(run) == allocated(run, "in_window") == (1, 2, 2)
    assert 900 * MS - awake_ns <= run.process.total("waits", "wait_ns") <= 1000 * MS


def test_the_window_is_the_run_s_and_not_each_child_s(box):
    run = box.profile("sh", "-c", f"'{HOST}' some_work; sleep 1.5; '{HOST}' some_work; true", DELAY="1.5s")
    hosts = [process for process in run.processes if process["program"] == "host"]
    assert [process.total("heap", "alloc_bytes") for process in hosts] == [0, 50]


@pytest.mark.parametrize("variable, counts", [("MIN_WAIT", [1]), ("MAX_WAIT", [10])])
def test_wait_filters(box, variable, counts):
    def run_in_time():
        run = box.profile(program("time_use"), "sleeps", **{variable: "300ms"})
        return int(run.stdout.split()[0]) < 300 * MS and run.process

    process = wait_until(run_in_time, "a run whose short sleeps are short")
    assert [row["count"] for row in process.rows("waits")] == counts


def test_on_a_terminal_the_first_process_says_what_to_type_next(box):
    ours, theirs = pty.openpty()
    run = box.profile(program("processes"), "launch", "fork", OUTPUT=None, stderr=theirs)
    os.write(theirs, b"end")
    text = b""
    while not text.endswith(b"end"):
        text += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    line, _ = text.decode().splitlines()
    assert f"prof.processes.{run.pid}.json" in line and "analyzer" in line
