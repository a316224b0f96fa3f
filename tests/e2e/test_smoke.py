"""Each event, turned on alone, records a known figure."""
import re

import pytest

from harness import PYTHON, ROOT, SOURCES, example, program

pytestmark = pytest.mark.quick

# The command, a metric, a function, and the least and greatest value under it. Times are microseconds.
FOLDED = {
    "heap": ((program("heap"), "peak"), "peak-bytes", "three_megabytes", 3_000_000, 3_000_000),
    "mmap": ((program("mappings"), "partial"), "mapped-bytes", "first", 9 << 16, 9 << 16),
    "locks": ((program("contention"), "counts"), "lock-wait-count", "victim", 3, 3),
    "blocking": ((program("time_use"), "sleeps"), "blocked", "long_sleep", 399_000, float("inf")),
    "leaks": ((example("leaky"),), "leak-bytes", "open_session", 25_600, 25_600),
    "retention": ((program("kept"), "lost_and_kept"), "retained-bytes", "new_connection", 19_665_600, 19_665_600),
    "cpu": ((program("time_use"), "two_loads"), "cpu", "hot", 540_000, 660_000),
    "wall": ((program("moments"), "main_leaves"), "wall", "sleep_over_litter", 500_000, float("inf")),
}


def record(box, events, *command):
    box.analyzer("run", "--events", events, "-o", "out.json", "--", *command)
    return "out.json"


@pytest.mark.parametrize("event", FOLDED)
def test_stacks(box, event):
    command, metric, function, least, most = FOLDED[event]
    assert least <= box.folded(record(box, event, *command), metric).total(function) <= most


def test_lifetimes(box):
    report = box.report(record(box, "lifetimes", program("sizes"), "sizes"), "--focus", "long_lived")
    assert report["histograms"]["alloc-lifetime"]["count"] == 100


def test_alloc_latency(box):
    report = box.report(record(box, "alloc-latency", program("heap"), "rounds", 3))
    assert report["histograms"]["alloc-latency"]["count"] == 3003


def test_lock_order(box):
    (cycle,) = box.report(record(box, "lock-order", program("orders"), "inverted"))["lock_order_cycles"]
    assert sorted(cycle["locks"]) == ["first", "second"]


def test_trace(box):
    assert len(box.profile(program("moments"), "brief_scopes", 5000, EVENTS="trace").process.rows("scopes")) >= 5000


def test_python(box):
    profile = record(box, "heap,python", PYTHON, SOURCES / "scenes.py", "grows", 1)
    assert box.folded(profile, "alloc-bytes").total("Store.load") // 1000 == 1000


def test_no_event_of_the_manual_is_left_out():
    table = (ROOT / "docs/recording.md").read_text().partition("| Event | Records |")[2].partition("\n\n")[0]
    events = re.findall(r"^\| `(.*?)`", table, re.M)
    assert {event for event in events if f"test_{event.replace('-', '_')}" not in globals()} == set(FOLDED)
