"""A scan or an attach changes none of a process's results. CYCLES sets how often each host is visited."""
import os
import signal
import time
from pathlib import Path

import pytest

from harness import ANALYZER, IN_NAMESPACE, LIBRARY, PRELOADED, PYTHON, program, tool, wait_until

CYCLES = int(os.environ.get("CYCLES", 6))
CALLS, STATE = program("stopped_calls"), program("stopped_state")


class Attach:
    @staticmethod
    def start(box, *command, **options):
        return ready(box.start(*command, **options))

    @staticmethod
    def visit(box, pid, *options, **expected):
        return box.analyzer("attach", "--duration", "10ms", "-o", "attached.json", *options, pid, **expected)


class SampledAttach(Attach):
    @staticmethod
    def visit(box, pid, **expected):
        return Attach.visit(box, pid, "--events", "+cpu,+leaks", "--cpu-hz", "10000", **expected)


class Scan:
    @staticmethod
    def start(box, *command, **options):
        return ready(box.start_profiled(*command, **options))

    @staticmethod
    def visit(box, pid, **expected):
        return box.analyzer("save", "-o", "scanned.json", "--scan", "--pid", pid, **expected)


class SampledScan(Scan):
    @staticmethod
    def start(box, *command, **options):
        return Scan.start(box, *command, EVENTS="+cpu", CPU_HZ=10000, **options)


def each(*visitors):
    return pytest.mark.parametrize("visitor", visitors, ids=lambda visitor: visitor.__name__)


def ready(host):
    assert host.read_line() == "ready"
    return host


def finish(host):
    run = host.finish()
    assert (run.stdout, run.stderr) == ("done\n", "")


def scanned(box):
    return box.report("scanned.json")["processes"][0].get("leak_scan", {}).get("status") == "done"


@pytest.mark.concurrent
@each(Attach, SampledAttach, Scan, SampledScan)
@pytest.mark.parametrize("command", [(CALLS, "sending"), (CALLS, "generating"), (CALLS, "batching"),
                                     (program("attached"), "blocking")], ids=lambda command: command[1])
def test_no_call_is_cut_short(box, visitor, command):
    host = visitor.start(box, *command)
    for _ in range(CYCLES):
        visitor.visit(box, host.pid)
    assert issubclass(visitor, Attach) or scanned(box)
    finish(host)


@each(Attach, SampledScan)
def test_a_timeout_ends_however_often_it_is_stopped(box, visitor):
    def is_stopped_often():
        host, statuses = visitor.start(box, CALLS, "timing_out", 2000), []
        wait_until(lambda: statuses.append(visitor.visit(box, host.pid, status=None).status) or host.poll() is not None,
                   "its end")
        assert len(host.finish().stdout.split()) == 8
        return statuses.count(0) >= 2

    wait_until(is_stopped_often, "two stops within the timeout")


@each(Attach, Scan)
def test_the_time_before_a_stop_counts_towards_a_timeout(box, visitor):
    def timeout_ms():
        words = Path(f"/proc/{host.pid}/syscall").read_text().split()
        return words[0] == "232" and int(words[4], 16)

    began = time.monotonic()
    host = visitor.start(box, CALLS, "waiting_an_hour")
    assert wait_until(timeout_ms, "epoll_wait") == 3_600_000
    time.sleep(1)
    visitor.visit(box, host.pid)
    assert 990 <= 3_600_000 - wait_until(timeout_ms, "epoll_wait") <= (time.monotonic() - began) * 1000 + 10
    finish(host)


@pytest.mark.concurrent
@each(Attach, Scan)
@pytest.mark.parametrize("command", [
    *((CALLS, case) for case in ("reset", "reset_after_data", "shut_down", "awaiting_events")),
    *((STATE, case) for case in ("cancelled", "deep_in_stack", "in_handler", "using_descriptors", "locking_file",
                                 "restartable"))], ids=lambda command: command[1])
def test_it_goes_on_as_it_would_have(box, visitor, command):
    host = visitor.start(box, *command, env={"GLIBC_TUNABLES": "glibc.pthread.rseq=0"})
    for _ in range(max(2, CYCLES // 3)):
        visitor.visit(box, host.pid)
    assert visitor is Attach or scanned(box)
    finish(host)


@pytest.mark.concurrent
@pytest.mark.parametrize("way", ["alone", "from_thread"])
def test_a_host_that_execs_is_scanned(box, way):
    host = Scan.start(box, STATE, "executing", way, OUTPUT="/dev/null")

    def is_scanned():
        run = Scan.visit(box, host.pid, status=None)
        assert run.status == 0 or "starts another program each time" in run.stderr
        return run.status == 0

    for _ in range(2 * CYCLES):
        wait_until(is_scanned, "a scan between two execs")
    finish(host)


def test_a_sample_does_not_end_a_wait_that_is_being_restarted(box):
    finish(SampledScan.start(box, STATE, "sample_at_restart"))


def test_python_loses_no_output(box):
    script = "print('ready')\nprint('x' * 5_000_000)"
    host = Scan.start(box, PYTHON, "-u", "-c", script)
    for _ in range(3):
        assert os.read(host.stdout.fileno(), 1) == b"x"
        Scan.visit(box, host.pid)
    assert scanned(box) and len(host.finish().stdout) == 5_000_001 - 3


@each(Attach, Scan)
@pytest.mark.parametrize("command, words", [
    ((CALLS, "fragile"), "a call of recvfrom that a stop would cut short"),
    ((STATE, "in_handler", "alternate"), "in a signal handler, on a small stack")], ids=["fragile", "alternate"])
def test_what_is_not_safe_is_refused(box, visitor, command, words):
    host = visitor.start(box, *command)
    assert words in visitor.visit(box, host.pid, status=2).stderr
    finish(host)


def test_a_root_without_proc_is_named(box):
    (box.path / "jail").mkdir()
    host = Attach.start(box, *IN_NAMESPACE, STATE, "in_chroot", "jail")
    assert "no /proc under its root" in Attach.visit(box, host.pid, status=2).stderr
    finish(host)


def test_a_filter_of_its_own_is_not_risked_for_a_scan(box):
    host = Scan.start(box, program("attached"), "sandboxed")
    assert "seccomp filter" in Scan.visit(box, host.pid, status=2).stderr
    host.finish()


def test_a_killed_scan_leaves_no_copy(box):
    host = box.start_profiled(program("kept"), "long_list_waits", 5_000_000)
    host.read_line()
    children = Path(f"/proc/{host.pid}/task/{host.pid}/children")

    def is_killed_during_the_scan():
        asking = box.start(ANALYZER, "--pid", host.pid, "--scan")
        wait_until(lambda: children.read_text() or asking.poll() is not None, "the copy")
        asking.send_signal(signal.SIGSTOP)
        has_copy = bool(children.read_text())
        asking.kill_group()
        return has_copy

    wait_until(is_killed_during_the_scan, "a kill in time")
    wait_until(lambda: not children.read_text(), "the copy's end")
    host.finish()


def test_a_stopped_process_is_scanned_and_stays_stopped(box):
    host = Scan.start(box, STATE, "cancelled")
    host.send_signal(signal.SIGSTOP)
    wait_until(lambda: "(stopped)" in Path(f"/proc/{host.pid}/status").read_text(), "the stop")
    Scan.visit(box, host.pid)
    wait_until(lambda: "(stopped)" in Path(f"/proc/{host.pid}/status").read_text(), "the stop")
    assert scanned(box)


@pytest.mark.parametrize("value, count", [(None, 0), (1, 1)])
def test_only_a_setting_opens_it_to_tracing(box, value, count):
    run = box.run(tool("strace"), "-e", "prctl", "-E", f"LD_PRELOAD={LIBRARY}", "/bin/true", ALLOW_SCAN=value)
    assert run.stderr.count("PR_SET_PTRACER_ANY") == count


@pytest.mark.parametrize("together, status", [(0, 0), (1, 2)])
def test_a_scan_must_fit_into_the_cgroup(box, together, status):
    """The process has 2 million blocks of 32 bytes, for which a scan takes 150 MB."""
    host = box.start(*IN_NAMESPACE, *PRELOADED, program("kept"), "long_list_waits", 2_000_000)
    host.read_line()

    def scan(left_bytes, **expected):
        script = f"""mount -t tmpfs none /sys/fs/cgroup; mkdir /sys/fs/cgroup/memory; cd /sys/fs/cgroup
            echo {left_bytes + 1000} | tee memory.max > memory/memory.limit_in_bytes
            echo 1000 | tee memory.current > memory/memory.usage_in_bytes
            echo {together} | tee memory.oom.group > memory/memory.oom.group
            exec "$@" """
        return box.run("nsenter", "--user", "--mount", "--preserve-credentials", "--target", host.pid, "sh", "-ec",
                       script, "sh", ANALYZER, "--scan", "--pid", host.pid, **expected)

    assert "its cgroup has 95.4 MiB left" in scan(100_000_000, status=2).stderr
    scan(170_000_000, status=status)


def test_the_copy_is_the_first_to_be_killed_for_memory(box):
    host = box.start_profiled(program("kept"), "long_list_waits", 10_000_000)
    host.read_line()
    box.start(ANALYZER, "--pid", host.pid, "--scan", "-o", "report")
    copy = int(wait_until(Path(f"/proc/{host.pid}/task/{host.pid}/children").read_text, "the copy"))
    wait_until(lambda: Path(f"/proc/{copy}/oom_score_adj").read_text() == "1000\n", "its score")
    assert Path(f"/proc/{host.pid}/oom_score_adj").read_text() == Path("/proc/self/oom_score_adj").read_text()
