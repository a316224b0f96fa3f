"""However a process ends, it ends as it would have, and its last allocation is in the profile."""
import os
import re
import resource
import signal

import pytest

from harness import FLAMEGRAPH, Folded, allocated, example, program, tool, wait_until

ENDINGS = program("endings")
FATAL_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGPIPE", "SIGQUIT", "SIGALRM", "SIGUSR1", "SIGXCPU", "SIGRTMIN"]


@pytest.mark.parametrize("case, status", [
    ("by_return", 0), ("by_exit", 3), ("by_bare_exit", 3), ("by_iso_exit", 3), ("by_quick_exit", 3),
    ("by_exit_inside_libc", 3), ("by_exit_in_thread", 3), ("by_exit_group", 3), ("in_exit_handler", 0),
    ("in_quick_exit_handler", 3)])
def test_exit(box, case, status):
    run = box.compare(ENDINGS, case, status=status)
    assert run.process["ending"] == {"kind": "exit", "status": status}
    assert allocated(run, "last_allocation") == (1, 4242, 4242)
    assert not list(box.ledgers.iterdir())


def test_exec(box):
    run = box.compare(ENDINGS, "by_exec")
    assert run.process["ending"] == {"kind": "exec"}
    assert allocated(run, "last_allocation") == (1, 4242, 4242)


def check_death(run, number):
    assert run.process["ending"] == {"kind": "signal", "signal": number}
    assert allocated(run, "last_allocation") == (1, 4242, 4242)


@pytest.mark.parametrize("name", FATAL_SIGNALS)
def test_signal(box, name):
    number = getattr(signal, name)
    check_death(box.compare(ENDINGS, "by_signal", int(number), status=-number), number)


def test_write_to_a_closed_pipe(box):
    check_death(box.compare(ENDINGS, "by_closed_pipe", status=-signal.SIGPIPE), signal.SIGPIPE)


@pytest.mark.concurrent
def test_signal_inside_a_wrapper(box):
    check_death(box.profile(ENDINGS, "by_alarm_while_busy", status=-signal.SIGALRM), signal.SIGALRM)


@pytest.mark.parametrize("case, number", [
    ("by_abort", signal.SIGABRT), ("by_bad_pointer", signal.SIGSEGV), ("by_double_free", signal.SIGABRT)])
def test_crash(box, case, number):
    check_death(box.compare(ENDINGS, case, status=-number), number)


@pytest.mark.concurrent
@pytest.mark.parametrize("case, statuses", [
    ("by_exits_at_once", [3]), ("by_exit_and_signal_at_once", [3, -signal.SIGTERM])])
def test_two_endings_at_once_leave_one_whole_profile(box, case, statuses):
    run = box.profile(ENDINGS, case, status=None)
    assert run.status in statuses and run.stderr == ""
    assert list(run.output.iterdir()) == run.files and not list(box.ledgers.iterdir())
    assert [row["live_bytes"] for row in run.process.rows("heap")].count(4242) == 1


@pytest.mark.concurrent
def test_sigkill_in_the_middle_of_updates(box):
    run = box.profile(ENDINGS, "by_kill_while_busy", status=-signal.SIGKILL)
    assert run.folded("live-bytes").total("last_allocation") == 4242
    assert run.process["ending"] == {"kind": "unknown"}


@pytest.mark.parametrize("arguments, status", [
    ("by_stack_overflow", -signal.SIGSEGV), ("by_signal 9", -signal.SIGKILL)])
def test_end_that_runs_no_handler_leaves_the_ledger_for_a_profile(box, arguments, status):
    run = box.compare(ENDINGS, *arguments.split(), status=status)
    assert allocated(run, "last_allocation") == (1, 4242, 4242)
    assert run.process["ending"] == {"kind": "unknown"}


def test_a_wait_that_ends_while_the_profile_is_written_is_in_it(box):
    (box.path / "out").mkdir()
    box.profile(ENDINGS, "waking_a_thread", "out", OUTPUT="out/")
    assert box.folded("out", "blocked").total("await_profile", "poll") >= 100_000


def test_dead_ledgers_do_not_pile_up(box):
    box.profile(ENDINGS, "by_signal", 9, status=-signal.SIGKILL)
    (newest,) = box.ledgers.iterdir()
    with newest.open("rb") as ledger:
        header = ledger.read(4096)
    for number in range(300):
        older = newest.with_name(f"{number + 1}-{newest.name.partition('-')[2]}")
        older.write_bytes(header)
        os.utime(older, (0, newest.stat().st_mtime - 60))
    (box.ledgers / "notes.txt").write_text("mine")
    box.profile(ENDINGS, "by_return")
    left = set(box.ledgers.iterdir()) - {box.ledgers / "libprof-discarded"}  # root counts them there
    assert len(left) == 256 + 1 and newest in left and box.ledgers / "notes.txt" in left


def allow_core():
    _, most = resource.getrlimit(resource.RLIMIT_CORE)
    resource.setrlimit(resource.RLIMIT_CORE, (most, most))


@pytest.mark.parametrize("arguments", ["by_abort", "by_bad_pointer", "by_signal 3"])
def test_core_is_dumped_as_before_and_stays_small(box, arguments):
    jobs = [start(ENDINGS, *arguments.split(), preexec_fn=allow_core) for start in (box.start, box.start_profiled)]
    plain, profiled = (wait_until(lambda: os.waitid(os.P_PID, job.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG), "its end")
                       for job in jobs)
    assert (profiled.si_code, profiled.si_status) == (plain.si_code, plain.si_status)
    assert all(core.stat().st_blocks * 512 < 64 << 20 for core in box.path.glob("core*"))


def test_blocky_after_ctrl_c_draws_as_a_flame_graph(box):
    job = box.start_profiled(example("blocky"), OUTPUT=None)

    def has_slept_enough():
        so_far = box.analyzer("--folded", "--pid", job.pid, status=None).stdout
        return Folded.parse(so_far).total("usleep") > 1000000

    wait_until(has_slept_enough, "blocky to sleep for a second", timeout=100)
    job.stop(signal.SIGINT, status=-signal.SIGINT)

    profile = box.path / f"prof.blocky.{job.pid}.json"
    blocked = box.folded(profile, "blocked")
    assert blocked.total("request_processor", "pthread_mutex_lock") > 100000
    assert blocked.total("backend_handler", "flush_work", "usleep") > 50000
    assert blocked.total("main", "pthread_join") > 500000  # a wait that never finished
    assert re.search(r"q_lock: threads waited [\d.]+ s; (?:.*; )?\d+% (?:of it )?while "
                     r"backend_handler slept in flush_work \(blocky.c:\d+\)", box.analyzer(profile).stdout)

    drawn = box.run(tool("perl"), FLAMEGRAPH, input=box.analyzer("--folded", profile).stdout)
    assert drawn.stderr == ""
    assert all(f"<title>{name} " in drawn.stdout for name in ("request_processor", "pthread_mutex_lock", "usleep"))
