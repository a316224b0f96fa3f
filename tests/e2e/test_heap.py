"""Heap figures, against programs whose answers are known to the byte."""
import pytest

from harness import LIBRARY, allocated, assert_sound, program

HEAP = program("heap")
OPERATORS = program("operators")
ALLOCATORS = {"jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc.so.4", "mimalloc": "libmimalloc.so"}
EACH_FUNCTION = {"malloc": 101, "calloc": 102, "realloc": 103, "reallocarray": 104, "posix_memalign": 105,
                 "aligned_alloc": 256, "memalign": 107, "valloc": 108}


def check_each_function(run):
    assert run.folded("alloc-bytes").by_call("main", "each_function") == EACH_FUNCTION
    assert run.folded("live-bytes").by_call("each_function") == EACH_FUNCTION
    assert run.folded("alloc-count").by_call("each_function") == dict.fromkeys(EACH_FUNCTION, 1)


def check_each_new(run):
    assert run.folded("live-bytes").by_call("each_new") == {"operator new": 85, "operator new[]": 170}
    assert run.folded("alloc-count").total("each_new") == 8


def test_each_function_is_recorded_once_under_its_own_name(box):
    run = box.compare(HEAP, "each_function")
    check_each_function(run)
    assert run.process.total("heap", "alloc_count") == len(EACH_FUNCTION)


def test_sampling_every_byte_is_exact(box):
    check_each_function(box.compare(HEAP, "each_function", SAMPLE_BYTES=1))
    check_each_new(box.compare(OPERATORS, "each_new", SAMPLE_BYTES=1))
    assert allocated(box.compare(OPERATORS, "each_delete", SAMPLE_BYTES=1), "each_delete") == (12, 12 * 64, 0)
    assert allocated(box.compare(HEAP, "resizes", SAMPLE_BYTES=1), "resizes") == (3, 1000150, 50)
    assert allocated(box.compare(HEAP, "failures", SAMPLE_BYTES=1), "failures") == (2, 200, 100)


def test_pvalloc(box):
    assert box.compare(HEAP, "whole_pages").folded("live-bytes").by_call("whole_pages") == {"pvalloc": 65536}


def test_sized_frees(box):
    assert allocated(box.profile(HEAP, "sized_frees"), "sized_frees") == (2, 168, 0)


def test_each_operator_new(box):
    check_each_new(box.compare(OPERATORS, "each_new"))


def test_each_operator_delete(box):
    assert allocated(box.compare(OPERATORS, "each_delete"), "each_delete") == (12, 12 * 64, 0)


def test_failed_new_calls_the_handler_and_throws(box):
    run = box.compare(OPERATORS, "out_of_memory")
    assert run.stdout == "handler\ncaught\n"
    assert allocated(run, "after_failure") == (1, 77, 77)
    assert run.folded("live-bytes").total("out_of_memory") == 77


def test_realloc_is_a_free_and_an_allocation_at_its_own_stack(box):
    run = box.compare(HEAP, "resizes")
    assert [allocated(run, name) for name in ("first_size", "grown", "shrunk")] == [
        (1, 100, 0), (1, 1000000, 0), (1, 50, 50)]
    assert run.process.total("heap", "peak_bytes") == 1000000


def test_failed_calls_change_nothing_and_realloc_to_zero_frees(box):
    assert allocated(box.compare(HEAP, "failures"), "failures") == (2, 200, 100)


def test_sizes_of_zero_and_past_32_bits(box):
    process = box.compare(HEAP, "extreme_sizes").process
    assert [process.total("heap", column) for column in ("alloc_count", "alloc_bytes", "live_count", "live_bytes")] == [
        2, 2**32 + 1, 1, 0]


def test_peak_is_one_moment(box):
    run = box.compare(HEAP, "peak")
    peak = run.folded("peak-bytes")
    assert peak.total() == peak.total("three_megabytes") == 3000000
    assert run.process["peak_error_bytes"] == 0


@pytest.mark.concurrent
def test_peak_of_several_threads_is_within_its_stated_bound(box):
    process = box.profile(HEAP, "joint_peak").process
    threads_own = sum(row["alloc_bytes"] for row in process.rows("heap") if process.call(row["stack"]) != "malloc")
    assert abs(process.total("heap", "peak_bytes") - 4000000 - threads_own) <= process["peak_error_bytes"] < 1000000


def test_temporary_means_freed_before_the_next_allocation(box):
    temporary = box.compare(HEAP, "temporaries").folded("temp-count")
    assert temporary.total() == temporary.total("short_lived") == 100


def test_blocks_freed_by_another_thread_stay_the_allocating_thread_s(box):
    run = box.compare(HEAP, "freed_elsewhere")
    assert allocated(run, "producer", "produce") == (10000, 480000, 4800)
    assert run.folded("live-count").total("producer") == 100
    assert allocated(run, "consumer") == (0, 0, 0)


@pytest.mark.concurrent
@pytest.mark.parametrize("allocator", [(), *zip(ALLOCATORS.values())], ids=["glibc", *ALLOCATORS])
def test_threads_reuse_each_other_s_addresses(box, allocator):
    run = box.profile(HEAP, "shared_addresses", preload=(LIBRARY, *allocator))
    assert allocated(run, "swap_blocks") == (250000, 200000 * 64 + 50000 * 8, 8 * 64)


@pytest.mark.parametrize("how", ["linked", "preloaded"])
@pytest.mark.parametrize("name", ALLOCATORS)
def test_other_allocator(box, name, how):
    heap, operators, preload = HEAP, OPERATORS, (LIBRARY, ALLOCATORS[name])
    if how == "linked":
        flags = ("-Wl,--no-as-needed", f"-l{name}")
        heap, operators = box.compile("heap.c", *flags), box.compile("operators.cpp", *flags, compiler="g++")
        preload = (LIBRARY,)

    run = box.compare(heap, "which_allocator", preload=preload)
    assert run.stdout != box.run(HEAP, "which_allocator").stdout
    assert name in run.process["allocator"]
    assert_sound(run)
    check_each_function(box.compare(heap, "each_function", preload=preload))
    assert allocated(box.compare(heap, "smallest_blocks", preload=preload), "smallest_blocks") == (10000, 80000, 40000)
    assert allocated(box.compare(heap, "resizes", preload=preload), "resizes") == (3, 1000150, 50)
    check_each_new(box.compare(operators, "each_new", preload=preload))
    assert allocated(box.compare(operators, "each_delete", preload=preload), "each_delete") == (12, 12 * 64, 0)


@pytest.mark.parametrize("name", ALLOCATORS)
def test_other_allocator_with_threads_and_forks(box, name):
    preload = (LIBRARY, ALLOCATORS[name])
    assert allocated(box.compare(HEAP, "freed_elsewhere", preload=preload), "produce") == (10000, 480000, 4800)
    run = box.compare(program("processes"), "fork_while_allocating", preload=preload)
    assert allocated(run, "child_work") == (20, 20 * 77, 20 * 77)


@pytest.mark.parametrize("name", ["jemalloc", "tcmalloc"])  # mimalloc, which is built as C, aborts instead
def test_failed_new_of_another_allocator(box, name):
    run = box.profile(OPERATORS, "out_of_memory", preload=(LIBRARY, ALLOCATORS[name]))
    assert run.stdout == "handler\ncaught\n"
    assert allocated(run, "after_failure") == (1, 77, 77)


def test_allocator_that_takes_a_mutex_and_calls_itself(box):
    preload = (LIBRARY, program("liblocking_malloc.so"))
    assert box.compare(HEAP, "which_allocator", preload=preload).stdout == "1001\n"
    assert allocated(box.compare(HEAP, "resizes", preload=preload), "resizes") == (3, 1000150, 50)
    assert allocated(box.compare(HEAP, "shared_addresses", preload=preload), "swap_blocks")[::2] == (250000, 8 * 64)


def test_ten_times_as_long_takes_no_more_room(box):
    short, long = (box.profile(HEAP, "rounds", rounds) for rounds in (200, 2000))
    assert long.process.total("heap", "alloc_count") == 2000 * 1001
    assert int(long.stdout) <= int(short.stdout) + 512
    assert len(long.process["stacks"]) == len(short.process["stacks"])
    assert len(long.process.rows("heap")) == len(short.process.rows("heap"))
