"""The first finding is the cause: chains, locks made of other things, starvation, hangs and wrappers."""
import json
import os
import re
import signal

import pytest

from harness import IN_NAMESPACE, PRELOADED, own_findings, program, read_profile, wait_until
from test_findings import findings, wait_for_report

CAUSES = program("causes")


def first(report, *keys):
    return tuple(own_findings(report)[0][key] for key in keys)


def test_a_lock_made_of_a_futex(box):
    run = box.profile(CAUSES, "futex_convoy")
    report = run.report()
    (lock,) = [lock for lock in report["locks"] if lock["contended"]]
    assert (lock["name"], lock["kind"]) == ("state_lock", "futex")
    # While a worker that was woken waits for a CPU, the other threads may wait for it.
    queued_ns = sum(max(thread["runqueue_ns"], 0) for thread in run.process["threads"][1:])
    assert run.folded("lock-blame").total("save_state") * 1000 > max(0.9 * lock["wait_ns"] - 4 * queued_ns, 0)
    assert report["totals"]["lock-blame"] == report["totals"]["lock-wait"] == lock["wait_ns"]
    assert first(report, "kind", "function") == ("lock", "save_state")
    assert first(run.report("--from", "300ms"), "kind", "function") == ("lock", "save_state")


def test_a_pipeline_s_waits_lead_to_what_its_slow_stage_computes(box):
    """On a busy machine the stage mostly waits for a CPU, so the finding is judged on a stored profile."""
    run = box.profile(CAUSES, "pipeline", EVENTS="+cpu")
    report, process = run.report(), run.process
    roles = {thread["tid"]: thread["role"] for thread in report["threads"]}
    role_of = [roles[thread["tid"]] for thread in process["threads"]]
    hottest = max(process.rows("cpu"), key=lambda row: row["samples"])["stack"]
    sampled = {(role_of[row["thread"]], role_of[row["cause_thread"]]) for row in process.rows("causes")
               if row["samples"] and row["cause_stack"] == hottest}
    assert report["sites"]["cpu"][0]["function"] in ("compress_block", "burn_ms")
    assert {("reader", "compressor"), ("causes", "compressor")} <= sampled
    assert not any(lock["kind"] == "condition" for lock in report["locks"])


def test_an_event_loop_that_waits_for_its_io_thread_is_idle(box):
    report = box.profile(CAUSES, "io_thread").report()
    assert "await_ring" in [site["function"] for site in report["idle"]]
    assert "stall" not in [finding["kind"] for finding in report["findings"]]


def test_unnamed_threads_go_by_their_routine(box):
    run = box.profile(CAUSES, "starved")
    assert [(thread["name"], thread["role"]) for thread in run.report()["threads"]] == [
        ("causes", "causes"), *[("causes", "crunch")] * 8]
    assert re.search(r"^  crunch x8 ", box.analyzer(run.output).stdout, re.M)
    assert {stack[0] for stack in box.profile(CAUSES, "pipeline").folded("blocked", "--thread", "causes")} == {"causes"}


def test_starvation(box):
    run = box.profile(CAUSES, "starved")
    finding = run.report()["findings"][0]
    assert (finding["kind"], finding["function"], finding["thread"]) == ("starvation", None, "crunch")
    # On a busy machine the first thread waits for a CPU too.
    assert re.match(r"Too few CPUs: [89] threads waited .* with 1 CPU allowed;", finding["text"])
    (process,) = read_profile(run.files[0])
    process["cpu_quota"] = {"quota_us": 50000, "period_us": 100000, "periods": 40, "throttled_periods": 30}
    run.files[0].write_text(json.dumps({"format": "libprof", "version": 1, "processes": [process]}))
    assert re.search("a quota of 0.5 CPUs, .* throttled in 75% of", run.report()["findings"][0]["text"])


@pytest.mark.parametrize("outer_throttled, inner_throttled, quota_us",
                         [(90, 0, 50000), (5, 20, 400000), (0, 0, 400000)])
def test_the_quota_is_that_of_the_group_that_throttles(box, outer_throttled, inner_throttled, quota_us):
    for group, quota, throttled in (("outer", 50000, outer_throttled), ("outer/inner", 400000, inner_throttled)):
        folder = box.path / "groups" / group
        folder.mkdir(parents=True)
        (folder / "cpu.max").write_text(f"{quota} 100000\n")
        (folder / "cpu.stat").write_text(f"nr_periods 100\nnr_throttled {throttled}\n")
    (box.path / "membership").write_text("0::/outer/inner\n")
    mounts = 'mount --bind groups /sys/fs/cgroup && mount --bind membership /proc/$$/task/$$/cgroup && exec "$@"'
    box.run(*IN_NAMESPACE, "sh", "-c", mounts, "sh", *PRELOADED, CAUSES, "starved")
    (path,) = (box.path / "out").iterdir()
    assert read_profile(path)[0]["cpu_quota"]["quota_us"] == quota_us


@pytest.mark.parametrize("case", ["slow_reader", "small_lock_beside_stall"])
def test_a_chain_crosses_a_pipe_and_outranks_a_small_lock(box, case):
    report = box.profile(CAUSES, case).report()
    assert first(report, "kind", "function") == ("stall", "store_record")
    assert re.search(r"Chain: causes waits in slow_reader .* in process \d+", first(report, "text")[0])
    assert len(findings(report, "stall")) == 1


@pytest.mark.parametrize("by_printing", [0, 1])
def test_a_deadlock_through_a_stream(box, by_printing):
    job = box.start_profiled(CAUSES, "stream_deadlock", by_printing)
    report = wait_for_report(box, job, lambda report: report["deadlocks"])
    (deadlock,) = report["deadlocks"]
    assert sorted(deadlock["locks"]) == ["accounts", "stdout"]
    assert {thread["functions"][-2] for thread in deadlock["threads"]} == {"report", "audit"}
    assert first(report, "kind") == ("deadlock",)


@pytest.mark.parametrize("case", ["shared_deadlock", "file_deadlock"])
def test_a_deadlock_across_processes(box, case):
    job = box.start_profiled(CAUSES, case)
    live = wait_for_report(box, job, lambda report: report["deadlocks"])
    assert len(live["processes"]) == 1
    job.kill_group()
    job.finish(-signal.SIGKILL)
    for report in (live, box.report(job.output)):
        (deadlock,) = report["deadlocks"]
        assert len({thread["pid"] for thread in deadlock["threads"]}) == 2


@pytest.mark.parametrize("shell", ["/bin/dash", "/bin/bash"])
def test_a_script_s_deadlock_still_shows_after_ctrl_c(box, shell):
    job = box.start_profiled("flock", "file", "-c", "flock file true; echo done", env={"SHELL": shell})
    wait_for_report(box, job, lambda report: any(
        thread["waiting"] and thread["waiting"]["for_ns"] > 2e9 for thread in report["threads"]))
    os.killpg(job.pid, signal.SIGINT)
    job.finish(-signal.SIGINT)
    wait_until(lambda: not list(box.ledgers.glob("*.ledger")), "the profiles")
    report = box.report(job.output)
    assert [len(deadlock["threads"]) for deadlock in report["deadlocks"]] == [3]
    assert first(report, "kind") == ("deadlock",) and "bottleneck" not in [each["kind"] for each in report["findings"]]


@pytest.mark.parametrize("case, events, functions", [
    ("hang_beside_timer", None, ["move"]), ("forgotten_unlock", None, [None]),
    ("forgotten_unlock", "+lock-order", ["forget_to_unlock"])])
def test_a_hang_while_a_timer_ticks(box, case, events, functions):
    job = box.start_profiled(CAUSES, case, EVENTS=events)
    report = wait_for_report(box, job, lambda report: findings(report, "hang"))
    assert first(report, "kind", "function") == ("hang", *functions)


def test_wrappers_by_behaviour(box):
    run = box.profile(CAUSES, "wrappers")
    report = run.report()
    assert report["inferred_wrappers"] == ["grab"]
    assert [site["function"] for site in report["sites"]["peak-bytes"][:2]] == ["load_images", "new_node"]
    assert re.search(r"Taken for wrappers .*\n  - grab\n", box.analyzer(run.output).stdout)
    assert first(run.report("--not-wrapper", "^grab$"), "function") == ("grab",)
    box.analyzer("save", "-o", "saved.json", run.output)
    assert box.report("saved.json")["inferred_wrappers"] == ["grab"]


def test_a_baseline_s_sites_do_not_depend_on_what_is_inferred(box):
    box.analyzer("check", "--save-baseline", "base.json", "--", CAUSES, "wrappers")
    assert '"grab"' in (box.path / "base.json").read_text()
    box.analyzer("check", "--baseline", "base.json", "--", CAUSES, "wrappers")
