"""The leak scan finds what is lost, and nothing else, and the program cannot tell that it ran."""
import signal

import pytest

from harness import LIBRARY, example, program, wait_until

ALLOCATORS = ["libc.so.6", "libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so"]
any_allocator = pytest.mark.parametrize("allocator", ALLOCATORS)


def scan(box, name, *arguments, allocator="libc.so.6", **options):
    return box.compare(program(name), *arguments, preload=(LIBRARY, allocator), **{"EVENTS": "+leaks", **options})


def lost(process):
    """(count, bytes) lost directly, and indirectly."""
    assert process["leak_scan"]["status"] == "done"
    parts = ([row for row in process.rows("leaks") if (row["root"] == -1) == direct] for direct in (True, False))
    return tuple((sum(row["count"] for row in rows), sum(row["bytes"] for row in rows)) for rows in parts)


ONE_BLOCK = ((1, 64), (0, 0))
THE_THREADS_BLOCK = ((1, 700), (0, 0))


@pytest.mark.parametrize("case, expected", [
    ("simple", ((10, 640), (0, 0))),
    ("sizes", ((11, 108_987 + (40 << 20)), (0, 0))),
    ("last_block", ((1, 1000), (0, 0))),
    ("tree", ((1, 80), (6, 224))),
    ("cycle", ((1, 16), (2, 32))),
    ("owned_cycle", ((1, 80), (3, 48))),
    ("long_list", ((1, 16), (299_999, 299_999 * 16))),
    ("unmapped", ONE_BLOCK),
    ("only_in_freed", ONE_BLOCK),
])
def test_what_is_lost(box, case, expected):
    assert lost(scan(box, "leaks", case).process) == expected


@any_allocator
def test_what_is_kept(box, allocator):
    assert lost(scan(box, "leaks", "kept", allocator=allocator).process) == ONE_BLOCK


@any_allocator
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_random_graphs_agree_with_a_model(box, seed, allocator):
    run = scan(box, "leaks", "random_graph", seed, allocator=allocator)
    (_, direct), (_, indirect) = lost(run.process)
    assert [direct + indirect, direct] == [int(word) for word in run.stdout.split()]


def test_an_indirect_leak_names_the_stack_of_its_root(box):
    run = scan(box, "leaks", "tree")
    rows = run.process.rows("leaks")
    (root,) = [row["stack"] for row in rows if row["root"] == -1]
    assert {row["root"] for row in rows} == {-1, root}
    assert run.folded("leak-bytes").total("tree", "branch", "leaf") == 4 * 32


def test_the_report_names_the_function(box):
    run = box.compare(example("leaky"), EVENTS="+leaks")
    assert run.folded("leak-count").total("open_session") == run.folded("leak-count").total() == 100
    report = run.report()
    assert (report["totals"]["leak-bytes"], report["warnings"]) == (25600, [])


@pytest.mark.parametrize("case", ["held_at_exit", "on_fiber"])
@pytest.mark.parametrize("way", ["exit", "errx", "quick_exit", "_exit"])
def test_the_exiting_threads_frames_keep_their_blocks(box, case, way):
    assert lost(scan(box, "leaks", case, way).process) == ONE_BLOCK


def test_a_child_keeps_blocks_through_inherited_ones(box):
    parent, child = scan(box, "leaks", "forked").processes
    assert (lost(parent), parent["leak_scan"]["wide"]) == (((0, 0), (0, 0)), False)
    assert (lost(child), child["leak_scan"]["wide"]) == (((1, 3000), (0, 0)), True)


def test_blocks_from_before_the_window_keep_later_ones(box):
    def run_in_time():
        process = scan(box, "leaks", "late_window", DELAY="500ms").process
        return process.total("heap", "alloc_bytes") == 3200 and process

    assert lost(wait_until(run_in_time, "a run whose first block is before the window")) == ((1, 3000), (0, 0))


@pytest.mark.concurrent
@any_allocator
@pytest.mark.parametrize("case", ["asleep", "many", "spinning", "moving", "spawning", "loading", "small_stack_exits",
                                  "first_thread_gone", "all_exit", "timer_thread", "flush_needs_thread"])
def test_running_threads(box, case, allocator):
    assert lost(scan(box, "leaks_threads", case, allocator=allocator).process) == THE_THREADS_BLOCK


@pytest.mark.concurrent
def test_threads_that_share_an_arena_and_are_sampled(box):
    run = scan(box, "leaks_threads", "moving", EVENTS="+leaks,cpu,alloc-latency", env={"MALLOC_ARENA_MAX": 1})
    assert lost(run.process) == THE_THREADS_BLOCK


def test_sleeping_threads_are_not_woken(box):
    run = box.profile(program("leaks_threads"), "slow_flush", EVENTS="+leaks")
    assert (run.stdout, run.stderr, lost(run.process)) == ("flushed\n", "", THE_THREADS_BLOCK)


@pytest.mark.concurrent
@any_allocator
def test_a_healthy_cxx_program(box, allocator):
    assert lost(scan(box, "leaks_cxx", "healthy", allocator=allocator).process) == ((0, 0), (0, 0))


def test_lost_objects_take_their_members_along(box):
    run = scan(box, "leaks_cxx", "lose_objects")
    assert lost(run.process) == ((5, 5 * int(run.stdout)), (5, 5 * 101))


@pytest.mark.parametrize("command, options, status, reason", [
    (("leaks", "held_at_exit", "crash"), {"status": -signal.SIGUSR1}, "no-exit", "it did not reach exit"),
    (("leaks", "simple"), {"SAMPLE_BYTES": "4096"}, "sampled", "its allocations were sampled"),
    (("leaks_threads", "unstoppable"), {}, "threads", "one of its threads could not be stopped"),
])
def test_the_profile_says_why_no_scan_was_made(box, command, options, status, reason):
    run = scan(box, *command, **options)
    assert (run.process["leak_scan"]["status"], run.process.rows("leaks")) == (status, [])
    assert any(f"leaks were not looked for, because {reason}" in warning for warning in run.report()["warnings"])


def test_a_process_that_is_told_to_stop_is_scanned(box):
    assert lost(scan(box, "leaks", "held_at_exit", "signal", status=-signal.SIGTERM).process) == ((1, 64), (0, 0))


def test_no_scan_without_proc(box):
    run = box.profile(program("leaks"), "held_at_exit", "no_descriptors", EVENTS="+leaks")
    assert any("it could not read /proc" in warning for warning in run.report()["warnings"])


def test_no_scan_when_blocks_are_freed_unseen(box):
    source = box.path / "sized.c"
    source.write_text("#include <jemalloc/jemalloc.h>\nint main(void) { sdallocx(malloc(64), 64, 0); }\n")
    run = box.compare(box.compile(source, "-ljemalloc"), EVENTS="+leaks")
    assert (run.process["leak_scan"]["status"], run.process.rows("leaks")) == ("allocator-calls", [])


def test_an_image_that_ends_by_exec_has_no_leaks(box):
    run = scan(box, "leaks", "held_at_exit", "exec")
    assert [process["leak_scan"]["status"] for process in run.processes] == ["exec", "done"]
    report = run.report()
    assert (report["totals"]["leak-bytes"], report["warnings"]) == (0, [])


def test_no_scan_without_the_event(box):
    assert "leak_scan" not in box.profile(program("leaks"), "simple").process
