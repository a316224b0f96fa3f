"""Each peak of memory has one value, whichever part of a report shows it. The timelines are made by hand."""
import json
import re

import pytest
from checking import SAMPLES, check, write_json

pytestmark = pytest.mark.quick

MIB = 1 << 20
MS = 1_000_000
(SAMPLE,) = json.loads((SAMPLES / "kept-1.json").read_text())["processes"]


def point(time_ms, mapped_mib, rss_mib):
    """Beside its mappings it has 2 MiB of heap, 4 of files and 34 of libprof's tables."""
    return {"time_ns": time_ms * MS, "heap_bytes": 2 * MIB, "mapped_bytes": mapped_mib * MIB,
            "rss_bytes": rss_mib * MIB, "file_bytes": 4 * MIB, "profiler_bytes": 34 * MIB,
            "heap_stacks": [], "mapped_stacks": [[0, mapped_mib * MIB]]}


def profile(box, peak_rss_mib, last_rss_mib=140, **changes):
    process = SAMPLE | {"duration_ns": 300 * MS, "peak_rss_bytes": peak_rss_mib * MIB, "joint_peak_bytes": 173 * MIB,
                        "timeline": [point(0, 10, 50), point(100, 168, 208), point(300, 100, last_rss_mib)],
                        "censuses": []} | changes
    return write_json(box, "peaks.json", {"format": "libprof", "version": 1, "processes": [process]})


def resident_peaks(box, path, *options):
    """In MiB."""
    report, text = box.report(path, *options), box.analyzer(path, *options).stdout
    rss = report["memory"][0]["rss"]
    assert sum(rss["parts"].values()) - rss["profiler_bytes"] + rss["missed_bytes"] == rss["bytes"]
    assert max(report["memory"][0]["timeline"]["rss_bytes"]) == rss["bytes"] - rss["missed_bytes"]
    phrases = ["Resident memory peaked at", "resident .* up to", "Resident memory at its largest "]
    return {int(re.search(phrase + r" (\d+) MiB", text)[1]) for phrase in phrases} | {
        size / MIB for size in (report["totals"]["peak-rss-bytes"], rss["bytes"])}


def test_libprof_s_tables_and_code_are_left_out_and_shown_apart(box):
    path = profile(box, 173)
    assert resident_peaks(box, path) == {173}
    verdict = check(box, "--max", "peak-rss-bytes=1GiB", "--allow-partial", path)
    assert verdict.named("peak-rss-bytes")["actual"] == 173 * MIB
    (memory,) = box.report(path)["memory"]
    assert memory["timeline"]["rss_bytes"] == [15 * MIB, 173 * MIB, 105 * MIB]
    assert memory["timeline"]["profiler_bytes"] == [35 * MIB] * 3
    assert [memory["rss"]["parts"][part] / MIB for part in ("files", "heap", "profiler")] == [3, 2, 35]
    assert "not counted: 35.0 MiB of libprof's own" in box.analyzer(path).stdout
    assert resident_peaks(box, path, "--from", "150ms", "--to", "250ms") == {173}


def test_a_resident_peak_between_two_points_is_accounted_for(box):
    path = profile(box, 190)
    assert resident_peaks(box, path) == {190}
    assert box.report(path)["memory"][0]["rss"]["missed_bytes"] == 16 * MIB
    assert re.search(r"largest  190 MiB; the parts are from 100 ms\n(.+\n)+ +16.0 MiB +8%  missed",
                     box.analyzer(path).stdout)


def test_the_points_of_a_killed_process_may_be_later_than_its_last_peak(box):
    assert resident_peaks(box, profile(box, 165, last_rss_mib=0)) == {174}


def test_a_killed_process_has_the_peak_that_its_parent_saw(box):
    path = profile(box, 165, last_rss_mib=0, ending={"kind": "signal", "signal": 9},
                   usage={"child_rss_bytes": 234 * MIB})
    assert resident_peaks(box, path) == {200}


def test_the_joint_peak_has_one_value(box):
    path = profile(box, 173)
    report = box.report(path)
    peak = report["memory"][0]["joint_peak"]
    assert report["totals"]["peak-total-bytes"] == peak["bytes"] == 173 * MIB
    assert [peak[f"{part}_bytes"] / MIB for part in ("heap", "mapped", "missed")] == [2, 168, 3]
    assert re.search(r"joint peak  173 MiB; the parts are from 100 ms\n(.+\n)+ +3.00 MiB +2%  missed",
                     box.analyzer(path).stdout)
