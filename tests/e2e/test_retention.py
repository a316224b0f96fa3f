"""Leaks by their root, what keeps the other blocks, and the scan of a running process."""
import json
import os
import signal
from pathlib import Path

import pytest

from harness import ANALYZER, LIBRARY, program, wait_until

MIB = 1 << 20
HOST = program("kept")
PLAIN = ("--wrapper", "filled", "--not-wrapper", "_")
LOST_BYTES = 100 * (16 + 65536)
KEPT = {"root": "closed_connections", "path": ["new_connection", "read_message"], "bytes": 300 * 65536, "count": 300}


def scan(box, job, *options):
    return json.loads(box.analyzer("--json", "--pid", job.pid, "--scan", *PLAIN, *options).stdout)


def serving(box, *ways, **options):
    job = box.start_profiled(HOST, "serving", *ways, **options)
    assert job.read_line().strip() == "ready"
    return job


def test_a_leak_is_blamed_on_its_root(box):
    report = box.compare(HOST, "lost_and_kept", EVENTS="+leaks").report(*PLAIN)
    assert [(site["function"], site["direct_bytes"], site["indirect_bytes"])
            for site in report["sites"]["leak-root-bytes"]] == [("new_connection", 1600, 6553600),
                                                                ("new_ring_link", 1000, 9000)]
    assert report["sites"]["leak-bytes"][0]["function"] == "read_message"
    assert (report["findings"][0]["kind"], report["findings"][0]["function"]) == ("leak", "new_connection")
    assert report["retainers"] == [] and "retained-bytes" not in report["totals"]


@pytest.mark.parametrize("allocator", ["libc.so.6", "libjemalloc.so.2"])
def test_a_list_is_kept_by_its_global(box, allocator):
    run = box.compare(HOST, "lost_and_kept", EVENTS="+retention", preload=(LIBRARY, allocator))
    report = run.report(*PLAIN)
    assert report["retainers"][0] == KEPT
    assert run.folded("retained-bytes").total("new_connection") == 300 * (16 + 65536)
    assert report["totals"]["retained-bytes"] + report["totals"]["leak-bytes"] == report["totals"]["live-bytes"]


def test_jemalloc_s_cache_of_its_page_map_keeps_nothing(box):
    run = box.compare(HOST, "spanning_lost", EVENTS="+leaks", preload=(LIBRARY, "libjemalloc.so.2"))
    assert run.folded("leak-bytes").total("lose_spanning") == MIB


def test_tables_threads_and_shared_blocks(box):
    run = box.compare(HOST, "keepers", EVENTS="+retention")
    report = run.report(*PLAIN)
    assert [(found["root"], found["path"], found["bytes"]) for found in report["retainers"][:3]] == [
        ("sessions", ["table_grow", "session_new", "read_message"], 10_000_000),
        ("thread hold_on_stack, in hold_on_stack", ["read_message"], 3 * MIB),
        (report["retainers"][2]["root"], ["new_owner", "new_shared"], 2 * MIB)]
    assert report["retainers"][2]["root"] in ("first_owner", "second_owner")
    first = report["findings"][0]
    assert (first["kind"], first["function"]) == ("retention", "session_new")
    assert first["text"] == ("9.54 MiB allocated in read_message is kept by the global sessions, through blocks from "
                             "table_grow and session_new")
    # Neither owner alone keeps the shared block.
    retained = run.folded("retained-bytes")
    assert [retained.total(name) for name in ("table_grow", "new_owner", "new_shared")] == [
        8192 + 10000 * 1016, 8192, 2 * MIB]


def test_a_saved_profile_keeps_the_names_of_roots(box):
    binary = box.compile("kept.c", "-O2")
    box.analyzer("save", "-o", "saved.json", box.profile(binary, "lost_and_kept", EVENTS="+retention").output)
    binary.unlink()
    assert box.report("saved.json", *PLAIN)["retainers"][0] == KEPT


def test_a_chain_of_a_million_is_one_step(box):
    report = box.compare(HOST, "long_list", 1_000_000, EVENTS="+retention").report()
    assert report["retainers"] == [
        {"root": "closed_connections", "path": ["long_list"], "bytes": 16_000_000, "count": 1_000_000}]


def test_check_takes_the_new_metrics(box):
    box.analyzer("check", "--max", "retained-bytes=10MiB", "--", HOST, "lost_and_kept", status=1)
    box.analyzer("check", "--max", "pinned-bytes=10MiB", "--", program("fat"), "pinned", 0, status=1)
    box.analyzer("check", "--max", "retained-bytes=20MiB", "--max", "pinned-bytes=1MiB", "--", HOST, "lost_and_kept")


@pytest.mark.concurrent
@pytest.mark.parametrize("ways", [[], [0, 1, 2, 3, 4, 5], [6, 6, 1]], ids=["alone", "waiting", "allocating"])
def test_a_running_process_is_scanned_and_goes_on(box, ways):
    job = serving(box, *ways)
    for turn in range(1, 4):
        report = scan(box, job)
        assert report["totals"]["leak-root-bytes"] == turn * LOST_BYTES + 10000
        assert report["retainers"][0] == KEPT
        assert report["processes"][0]["leak_scan"]["pause_ns"] > 0
        assert any("stood still for" in warning for warning in report["warnings"])
        job.stdin.write(b"\n")
        job.stdin.flush()
        assert job.read_line().strip() == "ready"
    report = job.finish().report()
    assert "leak-bytes" not in report["totals"] and report["warnings"] == []


@pytest.mark.parametrize("way, events", [("sigwait", None), ("pause", None), ("semaphore", None), ("sleep", "heap")])
def test_a_wait_outlasts_the_scan_and_still_ends_by_the_programs_signal(box, way, events):
    job = box.start_profiled(HOST, "awaiting", way, EVENTS=events)
    job.read_line()
    for _ in range(2):
        totals = scan(box, job)["totals"]
        assert totals["retained-bytes"] + totals["leak-bytes"] == MIB and job.poll() is None
    wait_until(lambda: Path(f"/proc/{job.pid}/stat").read_text().split()[2] == "S", "the wait")
    job.stop(signal.SIGUSR1, status=0)


def test_a_sleep_ends_however_often_it_is_scanned(box):
    def is_scanned_often():
        job, statuses = box.start_profiled(HOST, "awaiting", "nap"), []
        job.read_line()
        wait_until(lambda: statuses.append(box.analyzer("--scan", "--pid", job.pid, status=None).status)
                   or job.poll() is not None, "its end")
        assert job.finish().process["duration_ns"] >= 3_000_000_000
        return statuses.count(0) >= 2

    wait_until(is_scanned_often, "two scans within the sleep")


def test_a_blocked_write_is_not_cut_short(box):
    job = box.start_profiled(HOST, "awaiting", "write")
    job.read_line()
    wait_until(lambda: "pipe_write" in Path(f"/proc/{job.pid}/wchan").read_text(), "the write")
    assert scan(box, job)["totals"]["retained-bytes"] == MIB
    wait_until(lambda: Path(f"/proc/{job.pid}/stat").read_text().split()[2] == "S", "the wait")
    job.stop(signal.SIGUSR1, status=0)


def test_a_scan_has_room_for_each_thread_s_stacks(box):
    job = box.start_profiled(HOST, "many_keepers")
    job.read_line()
    scan(box, job)
    assert box.folded(f"--pid={job.pid}", "retained-bytes").total("keep_at_each_depth") == 200 * 150 * 8


def test_a_scan_whose_copy_is_killed_says_so_at_once(box):
    job = box.start_profiled(HOST, "long_list_waits", 10_000_000)
    job.read_line()
    asking = box.start(ANALYZER, "--json", "--pid", job.pid, "--scan", "-o", "report.json")
    os.kill(int(wait_until(Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text, "the copy")), signal.SIGKILL)
    wait_until(lambda: asking.poll() is not None, "the report")
    assert "the scan had not ended" in (box.path / "report.json").read_text()
    job.finish()


def test_a_scan_does_not_spoil_the_one_at_exit(box):
    job = serving(box, EVENTS="+leaks")
    assert scan(box, job)["totals"]["leak-bytes"] == LOST_BYTES + 10000
    report = job.finish(input="\n").report()
    assert report["totals"]["leak-bytes"] == 2 * LOST_BYTES + 10000 and report["retainers"] == []


def test_a_scan_is_not_taken_for_the_end_of_a_killed_process(box):
    job = serving(box)
    scan(box, job)
    assert "leak-bytes" not in job.stop(signal.SIGKILL).report()["totals"]


def test_a_scan_that_cannot_be_made_says_why(box):
    job = serving(box, SAMPLE_BYTES="512KiB")
    assert any("leaks were not looked for" in warning for warning in scan(box, job)["warnings"])
    assert "goes with --pid" in box.analyzer("--scan", job.finish().output, status=2).stderr
    plain = box.start(HOST, "serving")
    plain.read_line()
    assert "does not run under libprof" in box.analyzer("--scan", "--pid", plain.pid, status=2).stderr
    plain.finish()
