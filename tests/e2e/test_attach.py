"""`analyzer attach`, on programs started without libprof. CYCLES sets how often the busy ones are attached to."""
import json
import os
import random
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import (ANALYZER, IN_NAMESPACE, LIBRARY, MS, PYTHON, allocated, assert_sound, await_sleep, program, tool,
                     wait_until)

CYCLES = int(os.environ.get("CYCLES", 25))
PLUGIN = program("attached").parent / "libattached_plugin.so"


def start(box, *command, **options):
    host = box.start(*command, **options)
    assert host.read_line() == "ready"
    return host


def order(host, letter):
    """Returns what it printed before it was ready again."""
    host.stdin.write(letter.encode())
    host.stdin.flush()
    return list(iter(host.read_line, "ready"))


def begin(box, pid, *options, **settings):
    """An analyzer that is recording."""
    output = box.path / f"attach-{len(box.jobs)}"
    job = box.start(ANALYZER, "attach", "-o", f"{output}/", *options, pid, **settings)
    job.output = output
    line = b"".join(iter(lambda: os.read(job.stderr.fileno(), 1).strip(b"\n"), b""))
    assert line.decode() == f"analyzer: attached to pid {pid}; Ctrl-C ends the recording"
    return job


def attach(box, pid, *options, duration="50ms"):
    run = begin(box, pid, "--duration", duration, *options).finish()
    assert run.stderr == f"analyzer: wrote {run.files[0]}\n"
    return run


def mappings(pid):
    return Path(f"/proc/{pid}/maps").read_text()


@pytest.mark.parametrize("flags", [("-Wl,-z,lazy",), ("-Wl,-z,now,-z,relro",), ("-fno-plt",), ("-no-pie", "-fno-pie"),
                                   ("-ljemalloc",), ("-l:libjemalloc_pic.a", "-lm"),
                                   ("-l:libtcmalloc_minimal.a", "-lstdc++", "-lm")],
                         ids=lambda flags: flags[0])
def test_counts_in_a_window_are_exact(box, flags):
    host = start(box, box.compile("attached.c", "-O2", *flags), "obeying", PLUGIN)
    for _ in range(2):
        job = begin(box, host.pid)
        order(host, "w")
        await_sleep(host.pid)  # or it might find the next order there, and never wait for one
        order(host, "p")
        run = job.stop(signal.SIGINT, 0)
        assert allocated(run, "by_name") == (3000, 400_000, 200_000)
        assert allocated(run, "by_pointers") == (2, 200, 0)
        assert allocated(run, "plugin_work") == (1, 777, 0)
        blocked = run.folded("blocked", "--no-idle")
        assert blocked.total("by_pointers", "usleep") >= 20_000 and blocked.total("plugin_work", "usleep") >= 20_000
        assert blocked.total("obeying", "await_order", "read") > 0
        assert "covers only the window of the attach" in run.stdout and "own malloc" not in run.stdout
        assert_sound(run)
        order(host, "w")
    assert host.finish().stderr == ""


def test_its_calls_and_its_memory_are_given_back(box):
    host = start(box, program("attached"), "obeying")
    state = [order(host, "c"), sorted(os.listdir(f"/proc/{host.pid}/fd"))]
    signals = [line for line in Path(f"/proc/{host.pid}/status").read_text().splitlines() if line.startswith("Sig")][1:]
    job = begin(box, host.pid)
    assert order(host, "c") != state[0]
    order(host, "f")
    job.stop(signal.SIGTERM, 0)
    assert [order(host, "c"), sorted(os.listdir(f"/proc/{host.pid}/fd"))] == state
    assert all(line in Path(f"/proc/{host.pid}/status").read_text() for line in signals)
    before = mappings(host.pid)
    for _ in range(3):
        attach(box, host.pid)
    assert mappings(host.pid) == before and not list(box.ledgers.iterdir())


def test_a_program_that_compares_functions_prints_and_has_no_environment(box):
    host = start(box, program("attached"), "obeying")
    order(host, "e")
    job = begin(box, host.pid)
    host.stdin.write(b"m")
    host.stdin.flush()
    wait_until(lambda: box.folded(f"--pid={host.pid}", "blocked").total("print_much", "printf"), "the full pipe")
    assert job.stop(signal.SIGINT, 0).folded("blocked").total("print_much", "printf")
    assert host.finish().stdout == " " * 100_000 + "\nready\n"


def test_a_deadlock_is_explained(box):
    host = start(box, program("attached"), "deadlocked")
    await_sleep(host.pid)
    for _ in range(2):
        run = attach(box, host.pid, duration="200ms")
        finding = run.report()["findings"][0]
        assert finding["kind"] == "deadlock"
        assert all(word in finding["text"] for word in ("transfer", "audit", "first_lock", "second_lock"))
        waits = run.folded("lock-wait")
        assert min(waits.total(name, "take_both", "pthread_mutex_lock") for name in ("transfer", "audit")) >= 200_000
        assert run.folded("blocked", "--no-idle").total("deadlocked", "join", "pthread_join") >= 200_000


def test_a_hang_names_the_holder(box):
    host = start(box, program("attached"), "hung")
    await_sleep(host.pid)
    run = attach(box, host.pid, duration="1.2s")
    finding = run.report()["findings"][0]
    assert finding["kind"] == "hang" and "for first_lock, held by hold_for_ever/" in finding["text"]
    assert run.folded("lock-blame").total("hold_for_ever", "sleep") == run.folded("lock-wait").total() >= 1_200_000


def test_a_wait_that_ends_unseen_is_not_counted_on(box):
    """The analyzer looks at such a wait at intervals, and ends it at the last look that found it going on."""
    def await_count(pid, column, added):
        def count():
            return int(Path(f"/proc/{pid}/schedstat").read_text().split()[column])

        least = count() + added
        wait_until(lambda: count() >= least, "it to run")
        return time.monotonic_ns()

    cpu_ns, turns = 0, 2
    host = start(box, program("attached"), "waking")
    await_sleep(host.pid)
    job = begin(box, host.pid, "--events", "+cpu")
    time.sleep(0.2)
    await_count(*second_process(job), turns, 10)
    host.stdin.close()
    awake_ns = await_count(host.pid, cpu_ns, 10 * MS)
    await_count(host.pid, cpu_ns, 600 * MS)
    run = job.stop(signal.SIGINT, 0)
    assert 200 * MS <= run.process.total("waits", "wait_ns") <= awake_ns - run.process["start_monotonic_ns"]
    assert "waiting" not in run.process["threads"][0]
    assert run.folded("cpu").total("waking", "spin") > 400_000


def test_it_is_read_meanwhile(box):
    host = start(box, program("attached"), "obeying")
    job = begin(box, host.pid)
    order(host, "w")
    live = json.loads(box.analyzer("--json", "--pid", host.pid).stdout)
    assert live["totals"]["alloc-count"] >= 3002 and live["processes"][0]["attached"]
    assert "--events +retention" in box.analyzer("--scan", "--pid", host.pid, status=2).stderr
    assert "another analyzer is attached" in box.analyzer("attach", host.pid, status=2).stderr
    host.finish()
    run = job.finish()
    assert "window of an attach" in box.analyzer("check", "--max", "live-bytes=1GiB", run.output, status=2).stderr


def test_leaks_of_the_window(box):
    host = start(box, program("attached"), "obeying")
    job = begin(box, host.pid, "--events", "+leaks")
    order(host, "w")
    order(host, "l")
    leaks = job.stop(signal.SIGINT, 0).folded("leak-bytes")
    assert leaks.total() == leaks.total("lose_some") == 12_000
    assert host.finish().stderr == ""


@pytest.mark.parametrize("how, ending", [("", "exit"), ("x", "exec"), (signal.SIGKILL, "unknown")])
def test_the_process_ends_first(box, how, ending):
    host = start(box, program("attached"), "obeying")
    job = begin(box, host.pid)
    order(host, "w")
    host.stop(how, -how) if how == signal.SIGKILL else host.finish(input=how)
    run = job.finish()
    assert run.process["ending"]["kind"] == ending and allocated(run, "by_name")[0] == 3000
    assert not list(box.ledgers.iterdir())


BUSY = {"blocking": (program("attached"), "blocking"), "threads": (program("attached_cxx"),),
        "computing": (program("attached"), "computing")}


def finish(host):
    run = host.stop(signal.SIGTERM, 0) if "computing" in host.args else host.finish()
    assert (run.stdout, run.stderr) == ("done\n", "")


@pytest.mark.slow
@pytest.mark.concurrent
@pytest.mark.parametrize("name", BUSY)
def test_cycles_leave_it_right(box, name):
    host = start(box, *BUSY[name])
    for cycle in range(CYCLES):
        run = attach(box, host.pid, *(("--events", "+leaks,+cpu") if cycle % 5 == 4 else ()), duration="20ms")
        assert run.process.get("leak_scan", {"status": "done"})["status"] == "done"
        assert not run.process.total("leaks", "bytes")
    finish(host)


@pytest.mark.slow
def test_cycles_on_a_loaded_redis(box):
    where = ("-s", box.path / "socket")
    host = box.start(tool("redis-server"), "--port", "0", "--unixsocket", where[1], "--save", "", "--logfile", "log")
    wait_until(lambda: box.run("redis-cli", *where, "ping", status=None).stdout == "PONG\n", "redis")
    load = box.start(tool("redis-benchmark"), *where, "-l", "-q", "-r", "10000", "-t", "set,lpush,lpop",
                     stdout=subprocess.DEVNULL)
    count = 0
    for cycle in range(CYCLES):
        job = begin(box, host.pid, "--duration", "20ms")
        assert box.run("redis-cli", *where, "incr", "cycles").stdout == f"{cycle + 1}\n"
        count += job.finish().process.total("heap", "alloc_count")
    assert count > CYCLES and load.poll() is None
    load.kill_group()
    box.run("redis-cli", *where, "shutdown")
    host.finish()


def second_process(job):
    return [int(pid) for pid in Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()]


def attach_traced(box, host, *options):
    """An analyzer whose calls of ptrace go to the file `calls`. strace ends once both of its processes have."""
    (box.path / "calls").write_text("")
    return box.start(tool("strace"), "--follow-forks", "--output=calls", "--trace=ptrace", *options,
                     ANALYZER, "attach", "--duration", "1ms", "-o", "killed/", host.pid)


def kill_at_call(box, host, number, both):
    """Stops the second process after that call of ptrace, and kills the first or both. False if it made fewer."""
    def find_stopped():
        return re.search(r"^(\d+) +--- stopped by SIGSTOP", (box.path / "calls").read_text(), re.M)

    job = attach_traced(box, host, f"--inject=ptrace:signal=STOP:when={number}")
    wait_until(lambda: find_stopped() or job.poll() is not None, "the stop")
    if stopped := find_stopped():
        os.kill(*second_process(job), signal.SIGKILL)
        os.kill(int(stopped[1]), signal.SIGKILL if both else signal.SIGCONT)
    job.finish(-signal.SIGKILL if stopped else 0)
    return bool(stopped)


@pytest.mark.slow
@pytest.mark.parametrize("name, both", [("blocking", False), ("threads", False), ("threads", True),
                                        ("computing", True)])
def test_the_analyzer_is_killed_at_any_moment(box, name, both):
    chance = random.Random(1)
    host = start(box, *BUSY[name])
    for _ in range(2):  # the first also loads the library
        attach_traced(box, host).finish()
    calls = (box.path / "calls").read_text().count(" ptrace(")
    for _ in range(CYCLES):
        wait_until(lambda: kill_at_call(box, host, chance.randint(1, calls), both), "a kill")
        assert both or ".ledger" not in mappings(host.pid)
    attach(box, host.pid)
    assert ".ledger" not in mappings(host.pid)
    finish(host)


CONTAINER = r"""
set -e
mount -t tmpfs root root
mkdir root/proc root/tmp root/old
cp "$0" root/server
for library in $(ldd "$0" | grep -o '/[^ ]*'); do install -D "$library" "root$library"; done
mount -t proc proc root/proc
cd root
pivot_root . old
exec /server obeying
"""


def test_a_container_that_lacks_the_library(box):
    (box.path / "root").mkdir()
    outer = start(box, *IN_NAMESPACE, "--pid", "--fork", "sh", "-c", CONTAINER, program("attached"),
                  env={"PATH": os.environ["PATH"] + ":/sbin"})
    pid, = second_process(outer)
    assert not Path(f"/proc/{pid}/root{LIBRARY}").exists()
    for _ in range(2):
        job = begin(box, pid, LEDGER_DIR=None)
        order(outer, "w")
        assert json.loads(box.analyzer("--json", "--pid", pid).stdout)["totals"]["alloc-count"] >= 3002
        run = job.stop(signal.SIGINT, 0)
        assert allocated(run, "by_name") == (3000, 400_000, 200_000) and "by_name (attached.c:" in run.stdout
    assert outer.finish().stderr == ""


def test_its_libc_has_been_upgraded(box):
    libc = next(word for word in mappings("self").split() if "/libc.so" in word or "/libc-" in word)
    shutil.copy(libc, box.path / "libc.so.6")
    host = start(box, program("attached"), "obeying", env={"LD_LIBRARY_PATH": box.path})
    (box.path / "libc.so.6").unlink()
    job = begin(box, host.pid)
    order(host, "w")
    assert allocated(job.stop(signal.SIGINT, 0), "by_name") == (3000, 400_000, 200_000)


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_its_program_has_been_upgraded(box, build_id):
    def upgraded(starter):
        binary = box.compile("attached.c", "-O1", f"-Wl,--build-id={build_id}")
        host = starter(binary, "obeying")
        assert host.read_line() == "ready"
        box.compile("fat.c", f"-Wl,--build-id={build_id}").rename(binary)
        return host

    host = upgraded(box.start)
    job = begin(box, host.pid)
    order(host, "w")
    host.finish()
    assert allocated(job.finish(), "by_name") == (3000, 400_000, 200_000)
    host = upgraded(box.start_profiled)
    order(host, "w")
    assert box.folded(f"--pid={host.pid}", "alloc-count").total("by_name") == 3000


def test_a_stopped_process_stays_stopped(box):
    host = start(box, program("attached"), "obeying")
    host.send_signal(signal.SIGSTOP)
    os.waitpid(host.pid, os.WUNTRACED)
    attach(box, host.pid)
    wait_until(lambda: "(stopped)" in Path(f"/proc/{host.pid}/status").read_text(), "the stop")
    host.send_signal(signal.SIGCONT)
    order(host, "w")


def test_python_with_threads(box):
    script = ("import sys, threading, time\n"
              "def work():\n"
              "    while True: bytearray(5000); time.sleep(0.001)\n"
              "threading.Thread(target=work, daemon=True).start()\n"
              "print('ready', flush=True); sys.stdin.read()")
    host = start(box, PYTHON, "-c", script)
    job = begin(box, host.pid)
    wait_until(lambda: box.folded(f"--pid={host.pid}", "alloc-bytes").total() >= 5000, "an allocation")
    assert job.stop(signal.SIGINT, 0).process.total("heap", "alloc_bytes") >= 5000
    assert host.finish().stderr == ""


def refusal(box, host, *before):
    seen = mappings(host.pid)
    run = box.run(*before, ANALYZER, "attach", "--duration", "10ms", host.pid, status=2)
    assert len(run.stderr.splitlines()) == 1
    assert run.stderr.startswith(f"analyzer: pid {host.pid}: ") and "; " in run.stderr
    assert mappings(host.pid) == seen and not list(box.path.glob("*.json"))
    assert host.finish().stderr == ""
    return run.stderr


@pytest.mark.parametrize("case, words", [("sandboxed", "--trust-seccomp"), ("in_loader", "stuck in the loader")])
def test_it_is_left_untouched(box, case, words):
    assert words in refusal(box, start(box, program("attached"), case))


def test_a_filter_may_be_trusted(box):
    assert attach(box, start(box, program("attached"), "sandboxed").pid, "--trust-seccomp").process["attached"]


@pytest.mark.parametrize("compiler, flag, words", [("gcc", "-static", "statically linked"), ("musl-gcc", "-pie",
                                                                                             "musl")])
def test_a_program_without_glibc_s_loader(box, compiler, flag, words):
    (box.path / "plain.c").write_text(
        '#include <unistd.h>\nint main(void) { char c; return write(1, "ready\\n", 6) != 6 || read(0, &c, 1); }')
    assert words in refusal(box, start(box, box.compile(box.path / "plain.c", flag, compiler=compiler)))


def test_a_process_that_may_not_be_traced(box):
    host = start(box, *IN_NAMESPACE, program("attached"), "undumpable")
    assert "CAP_SYS_PTRACE" in box.run("unshare", "--map-root-user", ANALYZER, "attach", host.pid, status=2).stderr
    order(host, "w")


def test_a_process_that_is_traced_or_profiled_already(box):
    tracer = start(box, tool("strace"), "-o", "trace", program("attached"), "obeying")
    assert f"pid {tracer.pid} is tracing it" in box.analyzer("attach", *second_process(tracer), status=2).stderr
    host = box.start_profiled(program("attached"), "obeying")
    host.read_line()
    assert f"analyzer --pid {host.pid}" in box.analyzer("attach", host.pid, status=2).stderr
    assert host.finish().process["ending"] == {"kind": "exit", "status": 0}


@pytest.mark.parametrize("words, message", [((), "needs one pid"), (("server",), "not 'server'"),
                                            (("4194305",), "no such process"),
                                            (("--duration", "5", "1"), "--duration '5'")])
def test_bad_arguments(box, words, message):
    assert message in box.analyzer("attach", *words, status=2).stderr
