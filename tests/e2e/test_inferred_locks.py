"""Locks that are not pthread's: all commands count the same waits, and `check` passes no limit in doubt."""
import json

import pytest
from checking import check, edited

LEAST_NS = 400_000_000


@pytest.fixture(scope="module")
def record(module_box):
    host = module_box.compile("library_locks.cpp", "-fopenmp", "-labsl_synchronization", compiler="g++")
    return lambda case: module_box.profile(host, case)


def test_abseil_s_mutex_is_a_lock_for_every_command(box, record):
    run = record("abseil")
    report = run.report()
    (lock,) = [lock for lock in report["locks"] if lock["inferred"]]
    waited = report["totals"]["lock-wait"]
    assert waited >= lock["wait_ns"] >= LEAST_NS
    assert check(box, "--max", "lock-wait=10ms", run.output, status=1).named("lock-wait")["actual"] == waited
    assert check(box, "--max", "lock-blame=10ms", run.output, status=1).named("lock-blame")["actual"] == waited
    before = record("plain_queue").output
    changes = json.loads(box.analyzer("diff", "--json", "--metric", "lock-wait", before, run.output).stdout)
    assert changes["totals"]["lock-wait"]["new"] == waited
    for option in (["--wrapper", "."], ["--not-wrapper", "absl"]):
        assert run.report(*option)["totals"]["lock-wait"] == waited


@pytest.mark.parametrize("case", ["plain_queue", "lockfree_queue", "mutex_queue"])
def test_a_name_alone_makes_no_lock(box, record, case):
    run = record(case)
    report = run.report()
    assert report["totals"]["blocked"] >= LEAST_NS
    assert not [lock for lock in report["locks"] if lock["inferred"]]
    (reason,) = check(box, "--max", "lock-wait=300ms", run.output, status=2)["reasons"]
    assert "may or may not be for locks" in reason
    check(box, "--max", "lock-wait=300ms", "--allow-partial", run.output)
    check(box, "--max", "lock-wait=1h", run.output)


@pytest.mark.parametrize("limit", ["lock-wait=300ms", "lock-blame=300ms", "lock-wait-count=1000"])
def test_a_wait_that_no_wrapper_saw_keeps_a_limit_from_passing(box, record, limit):
    (reason,) = check(box, "--max", limit, record("critical").output, status=2)["reasons"]
    assert "outside the calls that libprof sees" in reason


def test_only_the_threads_of_a_limit_can_keep_it_from_passing(box, record):
    run = record("critical")
    first, second = run.process["threads"]
    threads = [first | {"name": "holder", "lifetime_ns": 0}, second | {"name": "waiter"}]
    profile = edited(box, run, threads=threads)
    check(box, "--max", "lock-wait=300ms", "--thread", "holder", profile)
    check(box, "--max", "lock-wait=300ms", "--thread", "waiter", profile, status=2)


def test_a_user_can_name_a_lock_s_method_or_a_condition(box, record):
    run = record("plain_queue")
    (box.path / "lock.txt").write_text("lock-method: ^plain_queue::pop$")
    waited = box.report(run.output, "--names", "lock.txt")["totals"]["lock-wait"]
    verdict = check(box, "--max", "lock-wait=300ms", "--names", "lock.txt", run.output, status=1)
    assert verdict.named("lock-wait")["actual"] == waited >= LEAST_NS
    (box.path / "condition.txt").write_text("condition: pop$")
    # On a busy machine the threads also have unexplained time, which is a doubt of its own.
    profile = edited(box, run, threads=[thread | {"lifetime_ns": 0} for thread in run.process["threads"]])
    for names, status in (([], 2), (["--names", "lock.txt", "--names", "condition.txt"], 0)):
        check(box, "--max", "lock-wait=300ms", *names, profile, status=status)


@pytest.mark.quick
def test_a_stretch_keeps_the_lock_waits_that_it_has_no_thread_for(box, stored):
    profile = stored("forty_workers")
    halves = [box.report(profile, *half)["totals"]["lock-wait"] for half in (["--to", "0.7s"], ["--from", "0.7s"])]
    assert sum(halves) == pytest.approx(box.report(profile)["totals"]["lock-wait"], abs=1_000_000)
