"""Which lock, how often, and whose fault."""
import json
import re

import pytest

from checking import write_json
from harness import MS, assert_sound, program

CONTENTION = program("contention")
MUTEXES = program("mutexes")
LOCK_GROUPS = 8192


@pytest.mark.parametrize("case", ["recursive", "error_checking", "robust", "rwlock_errors", "holds_very_many"])
def test_return_codes_are_unchanged(box, case):
    run = box.compare(MUTEXES, case)
    assert_sound(run)
    assert not run.process["threads"][0].get("holds")


def test_wait_for_a_mutex_of_another_process(box):
    _, child = box.compare(MUTEXES, "process_shared").processes
    assert [(row["kind"], row["count"]) for row in child.rows("waits")] == [("mutex", 1)]


@pytest.mark.concurrent
def test_mutex_is_unmapped_by_the_next_owner(box):
    assert box.profile(MUTEXES, "unmapped_at_once").folded("lock-wait-count").total("take_and_unmap") == 200


def contended(process):
    return [lock for lock in process["locks"] if "wait" in lock]


def test_acquisitions_and_waits_are_counted(box):
    run = box.profile(CONTENTION, "counts")
    (lock,) = contended(run.process)
    assert (lock["acquired"], lock["wait"]["count"], lock["instances"]) == (1506, 3, 1)
    assert run.folded("lock-wait-count").by_call("victim") == {"pthread_mutex_lock": 3}


def test_locks_are_named_by_symbol_or_by_origin(box):
    run = box.profile(CONTENTION, "names")
    assert sorted((lock["origin"], lock["instances"]) for lock in contended(run.process)) == [
        ("allocated", 5), ("global", 1), ("global", 1), ("initialised", 1)]
    names = [lock["name"] for lock in run.report()["locks"]]
    assert {"the_lock", "the_bank+16"} <= {name.replace("0x10", "16") for name in names}
    assert all(sum(origin in name for name in names) == 1 for origin in ("open_account", "lock_on_stack"))


def test_reused_address_is_a_new_lock(box):
    locks = contended(box.profile(CONTENTION, "reused_address").process)
    assert sorted((lock["acquired"], lock["wait"]["count"]) for lock in locks) == [(2, 1), (4, 2)]


def test_a_million_short_lived_mutexes_take_bounded_memory(box):
    few, many = (box.profile(CONTENTION, "short_lived", count) for count in (100000, 1000000))
    (lock,) = many.process["locks"]
    assert (lock["instances"], lock["acquired"]) == (1000000, 1000002)
    assert int(many.stdout) <= int(few.stdout) + 1024


def test_ten_times_the_waits_take_no_more_room(box):
    short, long = (box.profile(CONTENTION, "steady", rounds) for rounds in (2000, 20000))
    # Each of the two threads may sleep twice in a round, or not at all.
    assert long.process.total("waits", "count") > 10000 > short.process.total("waits", "count") > 1000
    assert int(long.stdout) <= int(short.stdout) + 512
    # A longer run meets a few more of the possible rows, and of the histograms' buckets.
    assert len(long.process.rows("waits")) < 16 and len(long.process.rows("blame")) < 16
    # Other tests hold the slices, the history and the timeline to their bounds.
    texts = (json.dumps({**run.process, "slices": 0, "history": 0, "timeline": 0}) for run in (short, long))
    short_size, long_size = (len(re.sub(r'"buckets": \[\[.*?]]', "", text)) for text in texts)
    assert long_size < 2 * short_size


def test_locks_past_the_limit_share_a_row_and_totals_stay_right(box):
    run = box.profile(CONTENTION, "many_globals")
    process = run.process
    (other,) = [lock for lock in process["locks"] if lock["origin"] == "other"]
    assert len(process["locks"]) == LOCK_GROUPS - 2  # rwlocks and spin locks each have an `other` row set aside
    assert process["lost"]["locks"] == other["wait"]["count"] == 10000 - (len(process["locks"]) - 1)
    assert run.folded("lock-wait-count").total() == 10000
    assert any("lock" in str(warning) for warning in run.report()["warnings"])


def assert_blame_sums_to_wait(process):
    waited_ns = sum(row["wait_ns"] for row in process.rows("waits") if row["lock"] >= 0)
    assert process.total("blame", "blame_ns") == pytest.approx(waited_ns, rel=0.03)


def test_convoy_of_three_blames_the_culprit_and_not_the_victims(box):
    run = box.profile(CONTENTION, "convoy")
    blame = run.folded("lock-blame")
    assert blame.total("sleep_holding", "usleep") >= 2 * 299000
    assert blame.total("compute_holding", "pthread_mutex_unlock") >= 2 * 99000
    assert blame.total("convoy") >= 0.9 * (blame.total() - blame.total("[hand-off]"))
    assert blame.total("[hand-off]") * 1000 <= 2 * (run.process["duration_ns"] - 400 * MS)
    assert_blame_sums_to_wait(run.process)


def test_holder_that_waits_for_a_second_lock_is_blamed_there(box):
    run = box.profile(CONTENTION, "chain")
    blame = run.folded("lock-blame")
    assert blame.total("middleman", "pthread_mutex_lock") >= 299000
    assert blame.total("sleep_holding", "usleep") >= 299000
    assert_blame_sums_to_wait(run.process)


@pytest.mark.concurrent
def test_readers_share_the_blame(box):
    process = box.profile(CONTENTION, "two_readers").process
    shares = [row["blame_ns"] for row in process.rows("blame") if row["state"] == "barrier"]
    assert len(shares) == 2 and min(shares) >= 149 * MS
    assert_blame_sums_to_wait(process)


@pytest.mark.concurrent
def test_blame_sums_to_wait_under_heavy_contention(box):
    process = box.profile(CONTENTION, "free_for_all").process
    (lock,) = contended(process)
    assert lock["acquired"] == 8000
    assert_blame_sums_to_wait(process)


@pytest.mark.parametrize("waits, hold_ns, is_said", [(5000, 96, True), (500, 96, False), (5000, 960, False)])
def test_report_says_when_waits_may_be_its_own(box, stored, waits, hold_ns, is_said):
    """How often threads meet at a brief hold depends on the machine, so a stored convoy is given those figures."""
    profile = json.loads(stored("mutex_convoy").read_text())
    (process,) = profile["processes"]
    for lock in contended(process):
        lock["hold"] = {"buckets": [[hold_ns, 10000]], "count": 10000, "sum": 10000 * hold_ns, "max": hold_ns}
    lock, count = map(process["waits"]["columns"].index, ("lock", "count"))
    rows = [row for row in process["waits"]["rows"] if row[lock] >= 0]
    for row in rows:
        row[count] = waits // len(rows)
    warnings = box.report(write_json(box, "edited.json", profile))["warnings"]
    assert any("part of the waiting is libprof's own" in text for text in warnings) == is_said


def test_spinning_is_lock_wait_but_not_blocked(box):
    (row,) = [row for row in box.profile(CONTENTION, "spinning").process.rows("waits") if row["kind"] == "spin"]
    assert row["wait_ns"] >= 50 * MS and row["blocked_ns"] == 0


def test_condition_wait_is_neither_hold_time_nor_lock_wait(box):
    process = box.profile(CONTENTION, "condition_wait").process
    (lock,) = contended(process)
    (wait,) = [row for row in process.rows("waits") if row["kind"] == "condition"]
    assert wait["wait_ns"] >= 450 * MS and wait["holding_ns"] == 0
    assert 19 * MS <= lock["hold"]["max"] <= process["duration_ns"] - wait["wait_ns"]
    assert lock["wait"]["count"] == 1


def test_stuck_threads_show_what_they_hold_and_wait_for(box):
    _, first, second = box.profile(CONTENTION, "deadlock").process["threads"]
    for thread, other in [(first, second), (second, first)]:
        waiting = thread["waiting"]
        assert (waiting["kind"], waiting["owner_tid"]) == ("mutex", other["tid"])
        assert [held["address"] for held in other["holds"]] == [waiting["address"]]
