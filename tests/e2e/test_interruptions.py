"""Figures stay right when a pause, a signal handler or an unwrapped call comes between the library and a call."""
import signal
import time

import pytest

from harness import MS, allocated, assert_sound, program

PROGRAM = program("interruptions")


def test_an_unwrapped_sleep_is_not_charged_to_the_next_call(box):
    process = box.profile(PROGRAM, "unseen_sleeps").process
    assert process["threads"][0]["cpu_ns"] > 20 * MS
    assert process.total("waits", "blocked_ns") < 5 * MS


def test_pauses_do_not_bias_sampling(box):
    run = box.profile(PROGRAM, "pauses_often", SAMPLE_BYTES=10000, SEED=1)
    assert allocated(run, "churn")[1] == pytest.approx(2000 * 990, rel=0.25)


def test_a_thread_that_ends_in_a_pause_records_nothing(box):
    assert box.profile(PROGRAM, "thread_ends_in_a_pause").process.total("heap", "alloc_bytes") == 0


@pytest.mark.parametrize("events", [None, "+cpu"])
def test_a_jump_within_a_handler_does_not_end_the_wait(box, events):
    run = box.profile(PROGRAM, "handler_jumps_within_itself", EVENTS=events)
    (read,) = [row for row in run.processes[0].rows("waits") if row["kind"] == "read"]
    assert read["count"] == 1 and read["wait_ns"] > 200 * MS
    assert_sound(run)


@pytest.mark.parametrize("timeout_s, hangs", [(0, 1), (100, 0)])
def test_a_futex_wait_with_a_timeout_is_no_hang(box, timeout_s, hangs):
    job = box.start_profiled(PROGRAM, "waits_on_futex", timeout_s)
    while '"futex"' not in box.analyzer("--json", "--pid", job.pid, status=None).stdout:
        time.sleep(0.01)
    job.stop(signal.SIGKILL, -signal.SIGKILL)
    assert [finding["kind"] for finding in box.report(job.output)["findings"]].count("hang") == hangs


def test_the_cpu_time_of_a_snapshot_is_not_taken_for_the_last(box):
    run = box.profile(PROGRAM, "works_after_snapshot", status=-signal.SIGKILL)
    box.analyzer(run.output)
    assert run.process["threads"][0]["cpu_ns"] == -1


def test_a_mutex_used_in_a_pause_is_not_taken_for_contended(box):
    (thread,) = box.profile(PROGRAM, "locks_in_a_pause").process["threads"]
    assert "lock-hold" not in thread["histograms"] and not thread["holds"]
