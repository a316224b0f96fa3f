"""A stored profile of each format version opens, whole. The samples never change; a new version adds its own."""
import json

import pytest
from harness import ROOT

pytestmark = pytest.mark.quick

SAMPLES = ROOT / "tests/samples"
PROFILES = sorted(SAMPLES.glob("profile-*.json"))
TIMES = SAMPLES / "times-1.json"  # with the wall event, whose totals are scaled to the kernel's as they are read
KEPT = SAMPLES / "kept-1.json"


def stored_total(profile, table, column):
    tables = [process[table] for process in json.loads(profile.read_text())["processes"] if table in process]
    return sum(row[found["columns"].index(column)] for found in tables for row in found["rows"])


@pytest.mark.parametrize("profile", PROFILES, ids=lambda path: path.name)
def test_every_table_is_read_and_survives_saving(box, profile):
    box.analyzer("save", "-o", "again.json", profile)
    for report in (box.report(profile), box.report("again.json")):
        for metric, table, column in [("alloc-bytes", "heap", "alloc_bytes"), ("leak-bytes", "leaks", "bytes"),
                                      ("mapped-bytes", "mappings", "mapped_bytes"), ("blocked", "waits", "blocked_ns"),
                                      ("cpu", "cpu", "cpu_ns"), ("pool-alloc-bytes", "pools", "alloc_bytes")]:
            assert report["totals"].get(metric, 0) == stored_total(profile, table, column)
        assert report["locks"][0]["contended"] > 0 and report["memory"] and report["histograms"]["off-cpu"]["count"]


@pytest.mark.parametrize("profile", [*PROFILES, TIMES], ids=lambda path: path.name)
@pytest.mark.parametrize("format", ["text", "trace", "folded", "html", "svg", "pprof", "speedscope", "callgrind"])
def test_every_format_is_written(box, profile, format):
    box.analyzer(f"--{format}", "-o", "out", profile)
    assert (box.path / "out").stat().st_size > 200


def test_version_1_keeps_its_names_without_binaries(box):
    saved = SAMPLES / "profile-1-saved.json"
    report = box.report(saved)
    assert report["locks"][0]["name"] == "q_lock" and report["counters"]
    assert box.folded(saved, "leak-bytes", "--lines").total("open_session (leaky.c:31)") == 25600
    assert 45 << 20 in [memory["joint_peak"]["bytes"] for memory in report["memory"]]


def test_slices_history_and_wall_samples_are_read(box):
    saved = TIMES
    (finding, *_) = box.report(saved)["findings"]
    assert (finding["kind"], finding["function"]) == ("spike", "rotate_log")
    assert box.folded(saved, "wall").total("sleep_unseen", "ppoll") > 300_000
    early, whole = (box.folded(saved, "lock-blame", *options) for options in (("--to", "200ms"), ()))
    assert early.total("rotate_log") == 0 < early.total("update_stats") < whole.total("update_stats")


def test_python_s_frames_and_the_gil_are_read(box):
    saved = SAMPLES / "python-1.json"
    folded = box.folded(saved, "alloc-bytes", "--lines")
    assert folded.total("<module> (app.py:14)", "Cache.load (app.py:6)") == 1_000_033
    assert box.report(saved)["locks"][0]["name"] == "GIL"


def test_retainers_censuses_and_lifetimes_are_read(box):
    report = box.report(KEPT, "--wrapper", "filled")
    assert (report["retainers"][0]["root"], report["retainers"][0]["bytes"]) == ("sessions", 10_000_000)
    assert report["memory"][0]["rss"]["parts"]["globals"] > 0 and "pinned-bytes" in report["totals"]
    assert report["sites"]["alloc-bytes"][0]["sizes"]["p50"] == 992
