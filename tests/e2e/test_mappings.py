"""mapped-bytes follows every way to map, move, protect and unmap anonymous memory."""
import pytest

from harness import LIBRARY, PYTHON, program

UNIT = 64 << 10


def units(run):
    folded = run.folded("mapped-bytes")
    found = {name: folded.total(name) / UNIT for name in ("first", "second", "move", "commit")}
    assert sum(found.values()) * UNIT == folded.total()
    return {name: value for name, value in found.items() if value}


@pytest.mark.parametrize("case, expected", [
    ("partial", {"first": 9}),
    ("fixed", {"first": 11, "second": 3}),
    ("moved", {"first": 8, "move": 43}),
    ("reserved", {"commit": 7, "second": 3}),
    ("failing", {"first": 4}),
    ("threads", {"first": 4 * 30 * 2}),
])
def test_what_is_left(box, case, expected):
    assert units(box.compare(program("mappings"), case)) == expected


def test_random_calls_agree_with_a_model(box):
    run = box.profile(program("mappings"), "shuffled")
    assert units(run) == dict(zip(("second", "commit"), map(int, run.stdout.split())))


def test_mmap64_and_syscall(box):
    folded = box.compare(program("mappings"), "other_ways").folded("mapped-bytes")
    assert folded.by_call("other_ways") == {"mmap": UNIT, "syscall": 2 * UNIT}


@pytest.mark.parametrize("allocator", ["libc.so.6", "libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so"])
def test_an_allocators_mappings_are_not_the_programs(box, allocator):
    assert units(box.compare(program("mappings"), "allocated", preload=(LIBRARY, allocator))) == {"first": 1}


def test_a_child_counts_only_its_own(box):
    processes = box.compare(program("mappings"), "forked").processes
    assert [process.total("mappings", "mapped_bytes") for process in processes] == [8 * UNIT, UNIT]


@pytest.mark.parametrize("events", ["heap", "heap,leaks"])
def test_nothing_is_counted_without_the_event(box, events):
    assert box.profile(program("mappings"), "moved", EVENTS=events).process.rows("mappings") == []


def test_pythons_arenas(box):
    script = "import os; kept = [str(i) for i in range(500_000)]; os._exit(0)"
    assert 25e6 < box.profile(PYTHON, "-c", script).process.total("mappings", "mapped_bytes") < 45e6
