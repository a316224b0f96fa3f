"""Each wait is seen once, at its true length, and time on the CPU is not taken for one."""
import re
import tempfile

import pytest

from harness import LIBRARY, MS, SOURCES, assert_sound, program, tool, wait_until

TIME_USE = program("time_use")
ROWS = re.findall(r"^WAIT\((\w+), (\w+),", (SOURCES / "waits.def").read_text(), re.MULTILINE)
KINDS = {  # by call, else by scene; the first pattern that matches
    "system|CHILD|COMMAND": "child", r"\w*sleep": "sleep", r"pause|sig\w+": "signal", r"\w*(poll|select)\w*": "poll",
    r"\w*MUTEX": "mutex", "READER|WRITER": "rwlock", r"\w*CONDITION|BROADCAST": "condition", "SEMAPHORE": "semaphore",
    "FUTEX": "futex", "BARRIER": "barrier", "THREAD": "join", "INPUT|EVENT": "read", "ROOM": "write",
    "CLIENT": "accept", "BACKLOG": "connect", r"FIFO\w*": "file", "FILE_LOCK": "file-lock", "RESOLVER": "resolve"}
SLOW_CALLS = re.findall(r"^SLOW\((\w+)\)", (SOURCES / "slow_calls.c").read_text(), re.MULTILINE)
SLOW_KINDS = {"read|rcv|receive": "read", "write|snd|send|copy": "write", "sync|alloc": "file", "sem": "semaphore"}


def label(call):
    """A call goes by the name in the program's source, without the marks of fortified and 64-bit builds."""
    special = {"syscall": "futex", "__getdelim": "getline"}
    return special.get(call, re.sub(r"^__|_unlocked|_chk$|_2$|64v?", "", call))


def the_wait(run, kind):
    """The waiter's one wait: no shorter than it was kept waiting, and no longer than it measured itself."""
    process = run.processes[0]
    waiter = process["threads"].index(process.thread("waiter"))
    rows = [row for row in process.rows("waits") if row["thread"] == waiter and row["wait_ns"] > 30 * MS]
    assert [(row["kind"], row["count"]) for row in rows] == [(kind, 1)]
    (row,) = rows
    assert 39 * MS <= row["wait_ns"] <= int(run.stdout) * 1.01
    assert 38 * MS <= row["blocked_ns"] <= row["wait_ns"]
    return row


@pytest.mark.parametrize("scene, call", ROWS, ids=[call for _, call in ROWS])
def test_c_wait(box, scene, call):
    kind = next(kind for pattern, kind in KINDS.items() if re.fullmatch(pattern, call) or re.fullmatch(pattern, scene))
    run = box.profile(program("waits"), "one_wait", call)
    row = the_wait(run, kind)
    assert run.processes[0].call(row["stack"]) == label(call)
    if kind in ("condition", "semaphore", "futex"):
        assert run.folded("wake-blame").total("main", "end_wait") == pytest.approx(row["wait_ns"] / 1000, rel=0.2)


@pytest.mark.parametrize("operation", [6, 13], ids=["FUTEX_LOCK_PI", "FUTEX_LOCK_PI2"])
def test_a_wait_for_a_pi_futex_is_ended_by_the_unlock_and_not_by_a_trylock(box, operation):
    run = box.compare(program("waits"), "pi_futex", operation)
    waits = int(run.stdout)
    rows = [row for row in run.process.rows("waits") if row["kind"] == "futex" and row["waker_thread"] == 0]
    assert sum(row["count"] for row in rows) == waits
    assert run.folded("wake-blame").total("pi_futex", "unlock_pi") >= waits * 1000


@pytest.mark.parametrize("call", SLOW_CALLS)
def test_call_to_a_slow_disk_or_peer(box, call):
    kind = next(kind for pattern, kind in SLOW_KINDS.items() if re.search(pattern, call))
    run = box.profile(program("waits"), "slow_call", call, preload=(LIBRARY, program("libslow_calls.so")))
    assert run.process.call(the_wait(run, kind)["stack"]) == label(call)


@pytest.mark.parametrize("case, kind", [
    ("mutex", "mutex"), ("timed_mutex", "mutex"), ("shared_mutex", "rwlock"), ("condition", "condition"),
    ("future", "futex"), ("atomic", "futex")])
def test_cpp_wait(box, case, kind):
    row = the_wait(box.profile(program("cpp_waits"), case), kind)
    assert row["lock"] >= 0 or row["waker_thread"] == 0


@pytest.fixture(scope="module")
def rust_waits(module_box):
    module_box.run(tool("rustc"), "--edition=2021", "-g", "-O", SOURCES / "rust_waits.rs")
    return module_box.path / "rust_waits"


@pytest.mark.parametrize("case", ["mutex", "rwlock", "condvar", "channel"])
def test_rust_wait(box, rust_waits, case):
    run = box.profile(rust_waits, case)
    assert the_wait(run, "futex")["waker_thread"] == 0
    # Rust's newer mangling has the type arguments too.
    assert sum(value for stack, value in run.folded("blocked").under("waiter").items()
               if any(name.partition("::<")[0] == "rust_waits::timed_wait" for name in stack)) >= 39000


def test_reading_urandom_flat_out_is_not_blocked_time(box):
    process = box.profile(TIME_USE, "busy_reads").process
    assert process["threads"][0]["cpu_ns"] >= 290 * MS
    assert process.total("waits", "blocked_ns") < 10 * MS


def test_a_wait_on_a_descriptor_that_was_nonblocking_is_seen(box):
    assert box.profile(TIME_USE, "turns_blocking").folded("blocked").total("turns_blocking", "read") >= 50000


@pytest.mark.parametrize("disk, slept", [((), 0), ((program("libslow_calls.so"),), 10)], ids=["tmpfs", "slow"])
def test_flushes_are_blocked_time_just_when_they_sleep(box, disk, slept):
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as data:
        (box.path / "data").symlink_to(data.name)
        run = box.profile(TIME_USE, "flushes", preload=(LIBRARY, *disk))
    assert int(run.stdout) == slept == sum(row["count"] for row in run.process.rows("waits") if row["kind"] == "file")
    assert run.process.total("waits", "blocked_ns") >= slept * 40 * MS


def test_blocked_total_agrees_with_the_kernel(box):
    # To read resident memory, a thread sleeps until libprof's helper has had a CPU.
    run = box.profile(TIME_USE, "mixed", EVENTS="blocking,locks")
    figures = [int(figure) for figure in run.stdout.split()]
    asleep_ns, queued_ns = sum(figures[::2]), sum(figures[1::2])  # the second is next to nothing on an idle machine
    assert 0.95 * asleep_ns <= run.folded("blocked").total("mixed_work") * 1000 <= 1.05 * asleep_ns + queued_ns


def test_frequent_brief_waits_are_estimated_and_agree_with_the_kernel(box):
    run = box.profile(TIME_USE, "ticks")
    asleep_ns, queued_ns, sleeps = map(int, run.stdout.split())
    row = max(run.process.rows("waits"), key=lambda row: row["count"])
    assert 0.98 * asleep_ns <= row["blocked_ns"] <= 1.02 * (asleep_ns + queued_ns)
    assert row["count"] == pytest.approx(sleeps, rel=0.02) and row["max_ns"] >= 50 * MS
    assert 0 < row["estimated_ns"] <= row["blocked_ns"] - 49 * MS
    report = run.report()
    assert report["threads"][0]["estimated_ns"] == row["estimated_ns"]
    warned = any("blocked time is estimated" in warning for warning in report["warnings"])
    assert warned == (row["estimated_ns"] > run.process.total("waits", "blocked_ns") // 20)


def test_a_threaded_program_s_child_can_tell_its_waits_from_preemption(box):
    _, child = box.profile(TIME_USE, "sleeps_in_child").processes
    assert child["lost"]["switches"] == 0 and child.total("waits", "blocked_ns") >= 390 * MS


def test_lifetime_has_room_for_what_was_not_seen(box):
    run = box.profile(TIME_USE, "lifetime")
    process, (took_ns, asleep_ns) = run.process, map(int, run.stdout.split())
    thread = process.thread("parts")
    (sleep,) = [row for row in process.rows("waits") if row["kind"] == "sleep"]
    unexplained_ns = thread["lifetime_ns"] - thread["cpu_ns"] - thread["runqueue_ns"] - sleep["blocked_ns"]
    assert thread["ended"]
    assert thread["cpu_ns"] == pytest.approx(100 * MS, rel=0.3)
    # A wait ends when the thread runs again, so the run queue's time after it is counted twice.
    assert 99 * MS <= sleep["blocked_ns"] <= took_ns - 199 * MS
    # The program's figures leave out the thread's start and end.
    assert 170 * MS <= unexplained_ns + sleep["blocked_ns"] <= 1.05 * asleep_ns + thread["lifetime_ns"] - took_ns
    assert took_ns <= thread["lifetime_ns"] <= process["duration_ns"]


def count_between(histogram, low, high):
    return sum(count for value, count in histogram["buckets"] if low <= value < high)


def test_histograms_of_time_on_and_off_the_cpu(box):
    run = box.profile(TIME_USE, "sleeps")
    longest_ns, busiest_ns = map(int, run.stdout.split())
    histograms = run.process["threads"][0]["histograms"]
    off, on = histograms["off-cpu"], histograms["on-cpu"]
    assert off["count"] == 11 and count_between(off, 0.8 * MS, longest_ns) >= 10
    assert 399 * MS <= off["max"] <= off["sum"] - 9 * MS
    assert on["count"] == 11 and count_between(on, 4.5 * MS, busiest_ns) >= 10


def test_histograms_of_allocations(box):
    process = box.profile(program("heap"), "rounds", 3, EVENTS="+alloc-latency").process
    histograms = process["threads"][0]["histograms"]
    assert histograms["alloc-size"] == {
        "count": 3003, "sum": 3 * 64000, "max": 40000, "buckets": [[24, 3000], [36864, 3]]}
    assert histograms["alloc-latency"]["count"] == 3003
    assert 0 < histograms["alloc-latency"]["sum"] < process["duration_ns"]


def test_cpu_samples_follow_each_thread_s_own_clock(box):
    run = box.compare(TIME_USE, "two_loads", EVENTS="+cpu")
    cpu, wall = run.folded("cpu"), run.folded("wall")
    assert cpu.total("only_computes", "hot") == pytest.approx(600000, rel=0.1)
    assert cpu.total("main", "warm") == pytest.approx(200000, rel=0.2)
    assert cpu.total("long_sleep") <= 11000
    assert wall.total() == pytest.approx(cpu.total() + run.folded("blocked").total(), rel=0.001)


def test_cpu_samples_beside_a_host_that_uses_sigprof(box):
    run = box.compare(program("signals"), "uses_sigprof", EVENTS="+cpu")
    assert run.folded("cpu").total("uses_sigprof") == pytest.approx(500000, rel=0.15)


@pytest.mark.concurrent
@pytest.mark.parametrize("name, arguments", [
    ("heap", ["shared_addresses"]), ("stacks", ["random_walks"]), ("processes", ["fork_while_allocating"]),
    ("loader", ["reload_while_allocating", "libplugin.so"])], ids=["heap", "stacks", "fork", "loader"])
def test_cpu_samples_are_safe_from_any_instruction(box, name, arguments):
    samples = []

    def has_enough():
        """The kernel looks at CPU timers only at its ticks, so a short run may get no sample."""
        run = box.profile(program(name), *arguments, EVENTS="+cpu", CPU_HZ=1000)
        assert run.stderr == ""
        assert_sound(run)
        samples.append(run.processes[0].total("cpu", "samples"))
        return sum(samples) >= 20

    wait_until(has_enough, "20 samples", timeout=100)
