"""--from, --to and --duration."""
import json
import signal
import time
from pathlib import Path

import pytest
from harness import MS, wait_until
from moments import MOMENTS, moments

MIB = 1 << 20


@pytest.fixture(scope="module")
def run(module_box):
    return module_box.profile(MOMENTS, "phases")


def middle(run, phase):
    """The options for the middle half of a phase's steps, and its length."""
    start_ns, end_ns = (moments(run)[f"{phase}-{edge}"] for edge in ("from", "to"))
    return ("--from", f"{start_ns}ns", "--to", f"{end_ns}ns"), end_ns - start_ns


def stretch_after(run, moment, start_ms, end_ms):
    start_ns, end_ns = (moments(run)[moment] + ms * MS for ms in (start_ms, end_ms))
    return "--from", f"{start_ns}ns", "--to", f"{end_ns}ns"


@pytest.mark.parametrize("phase, held_bytes", [("load", 30 * MIB), ("solve", 10 * MIB), ("store", 20 * MIB)])
def test_a_stretch_has_only_its_own_phase(run, phase, held_bytes):
    options, length_ns = middle(run, phase)
    blocked, allocated = run.folded("blocked", *options), run.folded("alloc-bytes", *options)
    assert blocked.total(phase) == blocked.total() == pytest.approx(length_ns / 1000, rel=0.15)
    assert allocated.total(phase) == allocated.total() == pytest.approx(50000, rel=0.3)
    for metric in ("peak-bytes", "live-bytes", "peak-total-bytes"):
        level = run.folded(metric, *options)
        assert level.total(phase) == pytest.approx(held_bytes, abs=2000) == level.total()
    report = run.report(*options)
    assert report["totals"]["peak-rss-bytes"] < held_bytes + 35 * MIB
    assert report["threads"][0]["lifetime_ns"] == length_ns and "at a resolution of" in report["warnings"][0]


def test_a_stretch_inside_one_sleep(run):
    options = stretch_after(run, "rest", 150, 450)
    assert run.folded("blocked", *options).total("rest") == pytest.approx(300_000, rel=0.01)
    assert run.folded("alloc-bytes", *options) == {} and run.folded("peak-bytes", *options).total() < MIB


def test_stretches_add_up_to_the_whole(run):
    for metric in ("blocked", "alloc-bytes"):
        parts = (run.folded(metric, *options).total() for options in (("--to", "777ms"), ("--from", "777ms")))
        assert sum(parts) == pytest.approx(run.folded(metric).total(), abs=20)


@pytest.mark.parametrize("flag", ["--text", "--html", "--svg", "--pprof", "--speedscope", "--callgrind", "--trace"])
def test_every_format_takes_a_stretch(box, run, flag):
    box.analyzer(flag, *middle(run, "solve")[0], "-o", "part", run.output)
    box.analyzer(flag, "-o", "whole", run.output)
    assert (box.path / "whole").read_bytes() != (box.path / "part").read_bytes() != b""


def test_the_blame_of_a_convoy_is_dated_within_it(box):
    run = box.profile(MOMENTS, "convoy", 1)
    late = run.folded("lock-blame", "--from", f"{moments(run)['convoy'] - 100 * MS}ns")
    assert late.total("convoy") == pytest.approx(run.folded("lock-blame").total("convoy"), rel=0.05)


def test_a_level_that_was_reached_at_once(box):
    run = box.profile(MOMENTS, "fill_then_compute")
    assert run.folded("live-bytes", *stretch_after(run, "filled", 200, 400)).total("fill_then_compute") == 10 * MIB


def test_a_crowd_keeps_its_sites_and_says_what_it_lost(box):
    run = box.profile(MOMENTS, "crowd", 1500)
    options = ("--from", "700ms", "--to", "1200ms")
    blocked = run.folded("blocked", *options)
    assert blocked.total("many_stacks", "usleep") > 0.95 * blocked.total()
    assert any("are under [smaller stacks]" in warning for warning in run.report(*options)["warnings"])


def test_a_wait_that_outlasts_the_recording(box):
    def start_in_time():
        began = time.monotonic()
        job = box.start_profiled("sleep", 100, DURATION="500ms")
        wait_until(lambda: "nanosleep" in Path(f"/proc/{job.pid}/wchan").read_text(), "the sleep")
        return time.monotonic() - began < 0.4 and job

    job = wait_until(start_in_time, "a wait that begins in the window")
    time.sleep(1)
    run = job.stop()
    assert run.folded("blocked", "--to", "500ms").total() > 100_000 and run.folded("blocked", "--from", "750ms") == {}


def test_times_count_from_the_first_process(box):
    run = box.profile("sh", "-c", f"sleep 1; {MOMENTS} phases; :")
    assert "moments" not in [process["program"] for process in run.report("--to", "900ms")["processes"]]
    blocked = run.folded("blocked", "--process", "^moments$", *middle(run, "solve")[0])
    assert blocked.total("solve") == blocked.total() > 0


def test_a_saved_profile_and_a_killed_process_can_be_cut(box):
    job = box.start_profiled(MOMENTS, "ticking")
    job.read_line()
    box.analyzer("save", "-o", "saved.json", job.stop(signal.SIGKILL).output)
    end_ns = box.report("saved.json")["processes"][0]["duration_ns"]
    allocated = box.folded("saved.json", "alloc-bytes", "--from", f"{end_ns - 50 * MS}ns")
    assert allocated.total("tick") == allocated.total() > 0


def test_the_next_moments_of_a_live_process(box):
    job = box.start_profiled(MOMENTS, "ticking")
    job.read_line()
    report = json.loads(box.analyzer("--json", "--pid", job.pid, "--duration", "500ms").stdout)
    (thread,), (site,) = report["threads"], report["sites"]["alloc-bytes"]
    assert site["function"] == "tick" and site["value"] == 100 * site["count"]
    assert 500 * MS <= thread["lifetime_ns"] < report["processes"][0]["duration_ns"] - 150 * MS
    known_ns = thread["blocked_ns"] + thread["cpu_ns"] + thread["runqueue_ns"]
    assert known_ns == pytest.approx(thread["lifetime_ns"], rel=0.05)
    assert report["histograms"]["off-cpu"]["count"] == pytest.approx(site["count"], abs=2)
    assert report["totals"]["live-bytes"] > MIB


@pytest.mark.parametrize("options, message", [
    (("--from", "2"), "--from '2'"), (("--from", "2s", "--to", "1s"), "later than --from"),
    (("--to", "0"), "later than 0"), (("--from", "1min"), "the run took"), (("--duration", "1s"), "goes with --pid")])
def test_a_bad_stretch(box, run, options, message):
    assert message in box.analyzer(*options, run.output, status=2).stderr
