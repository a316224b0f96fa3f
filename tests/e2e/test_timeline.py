"""Memory over time, the joint peak of heap and mappings, and the gap between them and resident memory."""
import json
import re
import signal

import pytest

from harness import MS, PYTHON, program

MIB = 1 << 20


def memory(box, *arguments, **options):
    (found,) = box.compare(program("phases"), *arguments, **options).report()["memory"]
    return found


def sites(peak):
    return [(site["function"], site["kind"], site["bytes"]) for site in peak["sites"]]


def test_each_step_shows_with_its_site_and_its_length(box):
    found = memory(box, "steps")
    timeline = found["timeline"]
    times = timeline["time_ns"]
    assert times == sorted(times) and times[-1] == found["duration_ns"]
    lasted = {}
    for start, end, heap in zip(times, times[1:], timeline["heap_bytes"]):
        lasted[heap] = lasted.get(heap, 0) + end - start
    assert all(lasted[heap] >= 299 * MS for heap in (30 * MIB, 10 * MIB, 0))
    load, build = timeline["sites"]
    assert (load["function"], build["function"]) == ("load", "build")
    assert [a + b for a, b in zip(load["bytes"], build["bytes"])] == timeline["heap_bytes"]
    assert sites(found["joint_peak"]) == [("load", "heap", 30 * MIB)]


@pytest.mark.parametrize("case", ["joint", "ends_by_unmapping"])
def test_the_joint_peak_is_of_one_moment(box, case):
    peak = memory(box, case)["joint_peak"]
    assert (peak["bytes"], peak["heap_bytes"], peak["mapped_bytes"]) == (45 * MIB, 20 * MIB, 25 * MIB)
    assert sites(peak) == [("map_slab", "mapped", 25 * MIB), ("build", "heap", 20 * MIB)]


def test_the_text_report_shows_the_joint_peak(box):
    text = box.analyzer(box.profile(program("phases"), "joint").output).stdout
    section = text.partition("Heap and mappings at their joint peak  45.0 MiB at ")[2].splitlines()
    assert section[1].split()[:4] == ["25.0", "MiB", "56%", "map_slab"] and section[1].endswith(", mapped")
    # The kernel's figure without libprof is 56 MiB, which is reached between two points.
    assert re.search(r"Resident memory peaked at 5[4-8]\.\d MiB; 4\d% of it was mapped in map_slab \(phases.c:", text)
    assert "Memory over time" in text and "libprof's own tables" in text


def test_memory_that_was_never_touched(box):
    rss = memory(box, "untouched")["rss"]
    assert rss["other_bytes"] == 0 and 98 * MIB < rss["untouched_bytes"] <= 100 * MIB


def test_memory_that_the_allocator_keeps(box):
    rss = memory(box, "fragmented")["rss"]
    assert rss["heap_bytes"] == 8 * MIB + 625 * 1000 and 37 * MIB < rss["other_bytes"] < 41 * MIB
    assert sum(rss[f"{part}_bytes"] for part in ("heap", "file", "other", "missed")) == rss["bytes"]


def test_without_the_profilers_share_the_rest_is_the_programs(box):
    script = ("import os; kept = [bytes(600) for _ in range(200_000)]\n"
              "print(*[line.split()[1] for line in open('/proc/self/status') if 'RssAnon' in line], flush=True)\n"
              "os._exit(0)")
    alone = int(box.run(PYTHON, "-c", script).stdout) << 10
    rss = box.profile(PYTHON, "-c", script).report()["memory"][0]["rss"]
    assert rss["profiler_bytes"] > 12 * MIB
    assert rss["bytes"] - rss["file_bytes"] == pytest.approx(alone, abs=4 * MIB)


def test_the_timeline_is_bounded_and_covers_the_run(box):
    process = box.profile(program("phases"), "restless", 8000).process
    times = sorted(point["time_ns"] for point in process["timeline"])
    assert 20 < len(times) <= 130
    assert {4 * time // (process["duration_ns"] + 1) for time in times} == {0, 1, 2, 3}
    assert max(point["heap_bytes"] for point in process["timeline"]) == 13 * MIB


def test_a_running_and_then_killed_process(box):
    job = box.start_profiled(program("phases"), "hold")
    job.read_line()
    (live,) = json.loads(box.analyzer("--json", "--pid", job.pid).stdout)["memory"]
    assert 30 * MIB < live["timeline"]["rss_bytes"][-1] < 40 * MIB
    (dead,) = job.stop(signal.SIGKILL).report()["memory"]
    assert sites(live["joint_peak"]) == sites(dead["joint_peak"]) == [("load", "heap", 30 * MIB)]


def test_no_timeline_without_memory_events(box):
    assert box.profile(program("phases"), "joint", EVENTS="locks,blocking").report()["memory"] == []
