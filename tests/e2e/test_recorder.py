"""Single waits: their times and causes, the bounds on what is kept, and the trace."""
import json
import signal
import time

import pytest
from harness import LIBRARY, MS, own_findings, tool
from moments import MOMENTS, import_trace, moments, start_redis

HOLDERS = pytest.mark.parametrize("busy, holder, state", [(0, "rotate_log", "sleep"), (1, "rebuild_index", "running")])


def covers_the_spike(run, start_ns, duration_ns):
    """The program says when its server has begun to wait, and then holds the lock for 600 ms."""
    return start_ns <= moments(run)["spike"] <= start_ns + duration_ns - 600 * MS


@HOLDERS
def test_a_spike_is_found_with_its_time_and_its_cause(box, busy, holder, state):
    """That it ranks first is judged on stored profiles."""
    run = box.profile(MOMENTS, "spike", busy)
    report = run.report()
    (finding,) = [finding for finding in report["findings"] if finding["function"] == holder]
    (wait,) = [wait for wait in report["slowest_waits"] if covers_the_spike(run, wait["start_ns"], wait["duration_ns"])]
    assert (finding["kind"], finding["thread"]) == ("spike", "moments")
    assert f"At {wait['start_ns'] // MS / 1000:.3f} s" in finding["text"]
    assert (wait["thread"], wait["lock"]) == ("server", "table")
    assert wait["functions"][-2:] == ["serve", "pthread_mutex_lock"]
    assert wait["cause"]["functions"][-2] == holder and wait["cause"]["state"] == state
    assert not any(each["functions"][-2:] == ["serve", "usleep"] for each in report["slowest_waits"]), "that is idle"
    assert holder in box.analyzer(run.output).stdout.partition("Slowest waits")[2].splitlines()[3]


def blame_of_holds(run):
    """The blame, and the time waited less the hand-offs, which last as long as a woken thread waits for a CPU."""
    blame = run.folded("lock-blame")
    return blame, run.folded("lock-wait").total() - blame.total("[hand-off]")


@HOLDERS
def test_blame_is_that_of_the_kept_waits(box, busy, holder, state):
    long, brief = (box.profile(MOMENTS, "spike", busy, **{name: "400ms"}) for name in ("MIN_WAIT", "MAX_WAIT"))
    blame, waited = blame_of_holds(long)
    assert blame.total("moments", holder) > 0.85 * waited > 400_000 and blame.total("update_stats") < 0.1 * waited
    blame, waited = blame_of_holds(brief)
    assert blame.total(holder) == 0 and blame.total("moments", "update_stats") > 0.5 * waited > 0
    assert blame.total("[unknown holder]") < 0.05 * waited


def test_the_cause_of_a_wake_is_what_the_waker_was_doing(box):
    report = box.profile(MOMENTS, "slow_waker").report("--no-idle", "--thread", "consumer")
    causes = [wait["cause"] for wait in report["slowest_waits"] if wait["call"] == "pthread_cond_wait"]
    assert any(cause and cause["functions"][-2:] == ["fetch", "usleep"] and cause["duration_ns"] > 500 * MS
               for cause in causes)
    finding = own_findings(report)[0]
    assert (finding["kind"], finding["function"]) == ("spike", "fetch")


def test_a_hold_of_very_many_waits_is_not_taken_for_running(box):
    waits = box.profile(MOMENTS, "convoy", 0).report()["slowest_waits"]
    causes = [wait["cause"] for wait in waits if wait["lock"] and wait["cause"]]
    assert causes and all(cause["functions"][-2:] == ["nap_often", "usleep"] for cause in causes)


def test_a_lock_that_nobody_wants_makes_no_stall_of_an_event_loop(box):
    report = box.profile(MOMENTS, "listen_with_lock").report()
    assert report["slowest_waits"] == report["stalls"] == [] and report["idle"][0]["function"] == "listen_with_lock"


@pytest.mark.slow
def test_the_last_waits_survive_a_kill(box):
    job = box.start_profiled(MOMENTS, "ticking")
    job.read_line()
    run = job.stop(signal.SIGKILL)
    assert "tick (moments.c" in box.analyzer(run.output).stdout.partition("last long wait")[2].splitlines()[2]
    (track,) = import_trace(box, run.output)["tracks"]
    ticks = [each for each in track["slices"] if each["name"] == "usleep in tick" and "before" in each["args"]]
    assert len(ticks) >= 20 and ticks[5]["args"]["before"]["alloc_bytes"] == 100


def test_what_is_kept_is_bounded(box):
    process = box.profile(MOMENTS, "crowd", 3000).process
    parts = (process["slices"], *process["history"])
    slices_size, *sizes = (len(json.dumps(part, separators=(",", ":"))) for part in parts)
    assert process.total("waits", "count") > 20000 and slices_size + 56 * max(sizes) < 200_000


def test_the_trace_event_keeps_more_and_says_what_it_dropped(box):
    assert len(box.profile(MOMENTS, "brief_scopes", 5000).process.rows("scopes")) < 500
    assert len(box.profile(MOMENTS, "brief_scopes", 5000, EVENTS="+trace").process.rows("scopes")) >= 5000
    run = box.profile(MOMENTS, "brief_scopes", 100000, EVENTS="+trace")
    dropped = run.process["threads"][0]["dropped_slices"]
    assert len({row["start_ns"] for row in run.process.rows("scopes")}) + dropped == pytest.approx(100000, abs=16)
    assert any(f"dropped its {dropped:,} oldest" in warning for warning in run.report()["warnings"])


@pytest.mark.slow
def test_the_trace_has_tracks_stacks_and_arrows(box):
    run = box.profile(MOMENTS, "spike", 0)
    trace = import_trace(box, run.output)
    tracks = {track["name"]: track["slices"] for track in trace["tracks"]}
    (wait,) = [each for each in tracks["server"] if covers_the_spike(run, each["ts"] * 1000, each["dur"] * 1000)]
    assert wait["args"]["stack"][-2:] == ["serve", "pthread_mutex_lock"] and wait["args"]["lock"] == "table"
    (arrow,) = [arrow for arrow in trace["arrows"] if "rotate_log" in arrow[0]["args"]["stack"] and
                arrow[1]["ts"] == pytest.approx(wait["ts"] + wait["dur"], abs=1)]
    assert [end["tid"] for end in arrow] == [run.pid, wait["tid"]]


@pytest.mark.slow
def test_the_trace_has_scopes_and_counters(box):
    (track,) = import_trace(box, box.profile(MOMENTS, "phases").output)["tracks"]
    assert [each["name"] for each in track["slices"] if each["cat"] == "scope"] == ["load", "solve", "store"]
    assert {each["depth"] for each in track["slices"] if each["name"] == "usleep in store"} == {1}
    events = json.loads((box.path / "trace.json").read_text())["traceEvents"]
    for counter in ("heap", "rss"):
        assert 30 << 20 <= max(event["args"]["bytes"] for event in events if event["name"] == counter) < 36 << 20


@pytest.mark.slow
def test_stalls_of_redis_are_found_by_time(box):
    server, address = start_redis(box, box.start_profiled)
    load = box.start(tool("redis-benchmark"), *address, "-q", "-l", "-t", "get")
    times = []
    for command in (("debug", "sleep", "0.5"), ("debug", "populate", "500000")):
        time.sleep(0.3)
        start_ns = time.monotonic_ns()
        box.run(tool("redis-cli"), *address, *command)
        times.append((start_ns, time.monotonic_ns()))
    time.sleep(0.3)
    load.stop(signal.SIGKILL)
    run = server.stop(status=0)
    slices = [each for track in import_trace(box, run.output)["tracks"] if track["name"] == "redis-server"
              for each in track["slices"]]
    origin_ns = run.processes[0]["start_monotonic_ns"]
    slept, ran = ([each for each in slices if start_ns < origin_ns + each["ts"] * 1000 < end_ns]
                  for start_ns, end_ns in times)
    assert any(each["cat"] == "wait" and each["args"]["stack"][-1] == "nanosleep" and each["dur"] >= 500_000
               for each in slept)
    assert any(each["cat"] == "gap" and each["dur"] > 50_000 for each in ran)


@pytest.mark.parametrize("call", ["fprintf", "fputs", "putc"])
def test_a_full_pipe_under_stdio(box, call):
    assert box.compare(MOMENTS, "full_pipe", call).folded("blocked").total("log_line", call) > 150_000


def test_a_stream_that_another_thread_has_locked(box):
    assert box.compare(MOMENTS, "stream_lock").folded("blocked").total("log_once", "log_line", "fputs") > 150_000


def test_a_library_that_replaces_fprintf_still_gets_its_calls(box):
    source = box.path / "own.c"
    source.write_text('#include <unistd.h>\nint fprintf(void *f, const char *s, ...) { return write(1, "own", 3); }')
    run = box.profile(MOMENTS, "full_pipe", "fprintf", preload=(LIBRARY, box.compile(source, "-shared", "-fPIC")))
    assert run.stdout == "own" * 100001
