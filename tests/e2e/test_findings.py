"""The report names the culprit: locks, stalls beside idle threads, hangs and deadlocks."""
import json
import re
import signal

import pytest

from harness import FLAMEGRAPH, ROOT, Folded, example, program, tool, wait_until

STALLS = program("stalls")
TIME = r"[\d.]+ [mu]?s"


def findings(report, kind):
    return [finding["text"] for finding in report["findings"] if finding["kind"] == kind]


def live_report(box, job):
    """None until the process has a ledger."""
    run = box.analyzer("--json", "--pid", job.pid, status=None)
    return json.loads(run.stdout) if run.status == 0 else None


def wait_for_report(box, job, condition):
    return wait_until(lambda: (report := live_report(box, job)) and condition(report) and report, "the report")


@pytest.fixture(scope="module")
def blocky(module_box):
    job = module_box.start_profiled(example("blocky"))
    # On a busy machine the total may soon be reached by waits that are not the culprit's fault.
    wait_for_report(module_box, job, lambda report: any(
        site["function"] == "flush_work" and site["value"] > 2e9 for site in report["sites"].get("lock-blame", [])))
    return job.stop(signal.SIGINT, -signal.SIGINT)


def test_blocky_s_flame_graph(box, blocky):
    run = box.analyzer("--folded", blocky.output)
    stacks = Folded.parse(run.stdout)
    assert run.stderr == ""
    assert set(stacks.by_call("request", "request_processor")) == {"pthread_mutex_lock"}
    assert stacks.total("backend", "backend_handler", "flush_work", "usleep") >= 10000
    drawn = box.run(tool("perl"), FLAMEGRAPH, input=run.stdout)
    assert drawn.stderr == ""
    assert all(f"<title>{name} (" in drawn.stdout for name in ("request_processor", "pthread_mutex_lock", "usleep"))


def test_blocky_s_report_names_its_culprit(box, blocky):
    line = (ROOT / "examples/blocky.c").read_text().splitlines().index("    usleep(FLUSH_US);") + 1
    text = box.analyzer(blocky.output).stdout
    sentence = re.search(r"  - q_lock: threads waited ([\d.]+) s; (?:.*; )?([\d.]+)% (?:of it )?while "
                         rf"backend_handler slept in flush_work \(blocky\.c:{line}\)", text)
    assert sentence, text
    waited_us, blame = blocky.folded("lock-wait").total(), blocky.folded("lock-blame")
    assert float(sentence[1]) == pytest.approx(waited_us / 1e6, rel=0.006)
    assert float(sentence[2]) == pytest.approx(100 * blame.total("flush_work") / waited_us, abs=0.6)
    assert blame.total() == pytest.approx(waited_us, rel=0.001)
    assert "killed by SIGINT" in text and len(text.splitlines()) < 80


def test_blocky_s_report_opens_with_its_culprit(box):
    """On a busy machine, starvation or one long wait may rightly rank higher."""
    text = box.analyzer("--process", "^blocky$", ROOT / "tests/samples/profile-1-saved.json").stdout
    assert re.search(r"Findings\n  - q_lock: .* of it while backend_handler slept in flush_work", text)


def test_blocky_s_lock_and_threads(blocky):
    report = blocky.report()
    lock = report["locks"][0]
    assert (lock["name"], lock["wait_ns"]) == ("q_lock", report["totals"]["lock-wait"])
    assert lock["acquired"] > lock["contended"] == report["totals"]["lock-wait-count"]
    assert 0 < lock["p50_wait_ns"] <= lock["p95_wait_ns"] <= lock["p99_wait_ns"] <= lock["max_wait_ns"] * 1.01
    assert lock["hold"]["max"] >= 10e6
    assert lock["waiters"][0]["function"] == "request_processor"
    assert ("flush_work", "sleep") in [(site["function"], site.get("kind")) for site in lock["holders"]]
    assert report["deadlocks"] == []
    for thread in report["threads"]:
        parts = [thread[part] for part in ("cpu_ns", "runqueue_ns", "blocked_ns", "unexplained_ns")]
        assert sum(parts) == pytest.approx(thread["lifetime_ns"], rel=0.03)


def test_a_stall_ranks_above_a_pool_that_waits_longer(box, stored):
    report, plain = box.report(stored("journal_sync")), box.report(stored("journal_sync"), "--no-idle")
    (stall,) = [site for site in report["stalls"] if site["kind"] == "condition"]
    assert (stall["function"], stall["waker"]["function"]) == ("queue_push", "queue_pop")
    assert report["idle"][0]["function"] == plain["stalls"][0]["function"] == "queue_pop"


def test_options_say_which_waits_are_idle(box):
    """Whether the client's wait is a stall depends on how much of it its waker spent on a CPU."""
    run = box.profile(STALLS, "stall_beside_pool")
    report, plain = run.report(), run.report("--no-idle")
    _, stall = [site for site in plain["stalls"] if site["kind"] == "condition"]
    assert (stall["function"], stall["waker"]["function"]) == ("await_result", "publish_result")
    assert report["idle"][0]["function"] == plain["stalls"][0]["function"] == "pool_worker"
    swapped = run.report("--idle", "await_result", "--not-idle", "^pool_")
    assert (swapped["stalls"][0]["function"], swapped["idle"][0]["function"]) == ("pool_worker", "await_result")
    assert report["totals"] == plain["totals"] == swapped["totals"]
    assert sum(site["value"] for site in report["stalls"] + report["idle"]) == report["totals"]["blocked"]


def test_the_product_knows_none_of_rocksdb_s_names():
    sources = [path for folder in ("analyzer", "common", "preload") for path in (ROOT / folder).rglob("*.[ch]")]
    assert sources
    assert [path for path in sources if re.search("rocksdb|WriteThread|BGThread", path.read_text(), re.I)] == []


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGKILL], ids=["live", "interrupted", "killed"])
def test_deadlock(box, ending):
    job = box.start_profiled(STALLS, "transfer")
    wait_for_report(box, job, lambda report: report["deadlocks"])
    if ending:
        job.stop(ending, -ending)
    source = [job.output] if ending else ["--pid", job.pid]
    (deadlock,) = json.loads(box.analyzer("--json", *source).stdout)["deadlocks"]
    assert sorted(deadlock["locks"]) == ["first_lock", "second_lock"]
    assert {thread["name"]: (thread["holds"], thread["functions"][-2:], thread["lock"])
            for thread in deadlock["threads"]} == {
        "stalls": (["first_lock"], ["transfer", "pthread_mutex_lock"], "second_lock"),
        "back": (["second_lock"], ["transfer_back", "pthread_mutex_lock"], "first_lock")}
    text = box.analyzer(*source).stdout
    assert re.search(r"Findings\n  - Found a deadlock: stalls/\d+ waits in transfer \(stalls\.c:\d+\) for second_lock, "
                     r"held by back/\d+; back/\d+ waits in transfer_back \(stalls\.c:\d+\) for first_lock", text)
    assert "holds first_lock" in text and "holds second_lock" in text


def test_a_wake_up_that_never_comes(box):
    job = box.start_profiled(STALLS, "lost_wake_up")
    report = wait_for_report(box, job, lambda report: findings(report, "hang"))
    assert re.search(rf"may be hung: .* for {TIME} in await_result \(stalls\.c:\d+\)", findings(report, "hang")[0])
    (thread,) = report["threads"]
    assert (thread["waiting"]["call"], thread["holds"], report["deadlocks"]) == ("pthread_cond_wait", [], [])
    assert thread["waiting"]["for_ns"] >= 1e9
    assert "Waiting now" in box.analyzer("--pid", job.pid).stdout
    job.stop(signal.SIGKILL)
    assert re.search("may be hung: .* for at least .* in await_result", findings(box.report(job.output), "hang")[0])


def test_a_holder_in_another_process(box):
    run = box.profile(program("mutexes"), "process_shared")
    report = run.report()
    assert (report["locks"][0]["holders"][0]["function"], report["locks"][0]["holders"][0]["kind"]) == (
        "process_shared", "child")
    assert report["totals"]["lock-blame"] == report["totals"]["lock-wait"] > 0
    (child,) = [path for path in run.files if "forked_from" in path.read_text()]
    assert box.report(child, "--alone")["locks"][0]["holders"][0]["function"] == "[unknown holder]"


def test_a_real_program_s_report_fits_two_screens(box):
    run = box.profile("perl", "-e", 'my %h; $h{$_} = "x" x 100 for 1..200000')
    lines = box.analyzer(run.output).stdout.splitlines()
    assert lines.index("Findings") < 5 and len(lines) <= 100
