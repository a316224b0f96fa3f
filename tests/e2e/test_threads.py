"""Threads that start and end awkwardly."""
import pytest

from harness import MS, allocated, assert_sound, program

THREADS = program("threads")
THREAD_ENTRIES, SPARE_ENTRIES = 1024, 256


@pytest.mark.concurrent
def test_key_destructors_of_short_threads(box):
    run = box.profile(THREADS, "many_short", 1200)
    assert allocated(run, "short_thread") == (1200, 1200 * 64, 0)
    assert allocated(run, "key_destructor") == (3600, 3600 * 32, 0)
    assert sum(thread["count"] for thread in run.process["threads"]) == 1201


def test_threads_past_the_limit_share_entries_and_take_no_more_memory(box):
    few, many = (box.profile(THREADS, "many_short", count) for count in (1500, 15000))
    process = many.process
    # A thread takes a spare entry when those before it have not quite left the kernel.
    assert THREAD_ENTRIES <= len(process["threads"]) <= THREAD_ENTRIES + SPARE_ENTRIES
    assert process["lost"]["threads"] == 15001 - len(process["threads"])
    assert allocated(many, "short_thread") == (15000, 15000 * 64, 0)
    assert int(many.stdout) <= int(few.stdout) + 2048
    assert any("thread" in str(warning) for warning in many.report()["warnings"])


def test_more_threads_at_once_than_the_limit(box):
    assert allocated(box.compare(THREADS, "crowd"), "crowd_member") == (1500, 15000, 15000)


def test_pthread_getattr_np_first_thing(box):
    assert box.compare(THREADS, "attributes_first").folded("live-bytes").total("ask_for_attributes") == 42


@pytest.mark.parametrize("more", [[], ["exit"]], ids=["returns", "exits"])
@pytest.mark.parametrize("events", [None, "+cpu"])
def test_smallest_stack(box, more, events):
    assert allocated(box.compare(THREADS, "smallest_stack", *more, EVENTS=events), "on_small_stack") == (1, 22, 22)


def test_stacks_that_the_program_maps_and_unmaps(box):
    assert box.compare(THREADS, "own_stacks").folded("live-bytes").total("ask_for_attributes") == 12 * 21


def test_threads_that_libc_starts(box):
    assert allocated(box.compare(THREADS, "started_by_libc"), "on_timer") == (3, 93, 93)


@pytest.mark.concurrent
def test_a_timer_that_fires_while_its_thread_is_unwound(box):
    assert box.compare(THREADS, "busy_timer").folded("alloc-count").total("on_timer") >= 20


def test_the_last_name_is_shown(box):
    folded = box.compare(THREADS, "late_names").folded("alloc-bytes")
    assert [folded.total(name) for name in ("first name", "second name", "same pthread_t", "given name")] == [
        0, 23, 23, 24]


@pytest.mark.concurrent
def test_cancelled_in_a_wait(box):
    run = box.compare(THREADS, "cancelled_in_wait")
    assert allocated(run, "clean_up") == (4, 100, 100)
    waits = {row["kind"]: row["wait_ns"] for row in run.process.rows("waits") if row["thread"] != 0}
    assert all(waits[kind] >= 19 * MS for kind in ("condition", "semaphore", "poll", "sleep"))
    assert not any(thread.get("waiting") or thread.get("holds") for thread in run.process["threads"])


def test_cancellation_points_stay_where_they_were(box):
    assert allocated(box.compare(THREADS, "cancel_pending"), "with_cancel_pending", "malloc")[0] >= 1


@pytest.mark.concurrent
def test_main_leaves_by_pthread_exit(box):
    assert allocated(box.compare(THREADS, "main_leaves_first"), "outlive_main") == (1, 27, 27)


@pytest.mark.concurrent
def test_exit_while_threads_allocate(box):
    run = box.compare(THREADS, "exit_while_allocating")
    assert allocated(run, "last_block") == (1, 29, 29)
    assert_sound(run)


@pytest.mark.parametrize("events", [None, "+cpu"])
def test_no_thread_is_started(box, events):
    assert_sound(box.compare(THREADS, "stays_single", EVENTS=events))
