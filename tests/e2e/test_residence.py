"""The account of resident memory, fragmentation and its cures, and growth."""
import bisect
import json
import os
import re

import pytest

from checking import edited
from harness import LIBRARY, PYTHON, WORKLOADS, program, read_profile, tool, wait_until

MIB = 1 << 20
FAT = program("fat")
ALLOCATORS = ["libc.so.6", "libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so"]
PARTS = ["heap", "allocator-overhead", "allocator-free", "mapped", "shared", "stacks", "globals", "files", "inherited",
         "profiler", "unknown"]


def accounted(report):
    """The parts of the largest process at its largest. Both of its accounts must be whole."""
    memory = max(report["memory"], key=lambda memory: memory["rss"]["bytes"])
    for rss in memory["rss"], memory["last_rss"]:
        assert list(rss["parts"]) == PARTS and rss["parts"]["profiler"] == rss["profiler_bytes"]
        assert sum(rss["parts"].values()) - rss["profiler_bytes"] + rss["missed_bytes"] == rss["bytes"]
        assert min(rss["parts"].values()) >= 0 and rss["parts"]["unknown"] <= rss["bytes"] / 20, rss["parts"]
    return memory["rss"]["parts"]


def of_kind(report, kind):
    return [finding for finding in report["findings"] if finding["kind"] == kind]


def mib_in(pattern, text):
    return float(re.search(pattern.replace("#", r"([\d.]+) MiB"), text)[1])


def private_mib(run):
    return int(run.stdout.split()[1]) / 1024


def test_every_way_of_asking_has_its_site(box):
    run = box.compare(FAT, "other_ways")
    report = run.report()
    accounted(report)
    sites = report["memory"][0]["rss"]["sites"]
    assert [(site["function"], site["kind"], round(site["bytes"] / MIB)) for site in sites] == [
        ("by_dev_zero", "mapped", 28), ("by_memfd", "shared", 24), ("by_sysv", "shared", 20), ("by_sbrk", "mapped", 16)]
    assert [finding["function"] for finding in of_kind(report, "mapped")] == ["by_dev_zero"]
    assert not any("reserve" in finding["text"] for finding in report["findings"])
    assert "20.0 MiB from by_sysv (fat.c:" in box.analyzer(run.output).stdout


def test_a_block_that_was_never_touched_does_not_lead(box):
    report = box.compare(FAT, "untouched_block").report()
    assert report["sites"]["peak-bytes"][0]["function"] == "set_aside"
    assert of_kind(report, "peak")[0]["function"] in ("load_rows", "filled")
    assert accounted(report)["heap"] == pytest.approx(24 * MIB, abs=3 * MIB)


def test_a_heap_that_cannot_grow_at_the_break_is_still_the_heap(box):
    report = box.compare(FAT, "blocked_break").report()
    accounted(report)
    assert report["memory"][0]["last_rss"]["parts"]["heap"] == pytest.approx(40000 * 2000, rel=0.01)
    assert report["warnings"] == []


def test_an_unmapping_sees_a_peak_that_no_free_has_ended(box):
    process = box.profile(FAT, "blocked_break").process
    heap = [point["heap_bytes"] for point in sorted(process["timeline"], key=lambda point: point["time_ns"])]
    assert heap == sorted(heap) and heap[-2] >= 40000 * 2000


def resident_mib(rss):
    return {site["function"]: site["bytes"] / MIB for site in rss["sites"]}


# The scan for leaks reads the untouched pages, which maps the zero page there.
@pytest.mark.parametrize("events", [None, "+leaks,+retention"])
def test_each_site_has_the_pages_that_it_touched(box, events):
    (memory,) = box.profile(FAT, "side_by_side", EVENTS=events).report()["memory"]
    sites = resident_mib(memory["last_rss"])
    assert (sites["written_block"], sites["reserved_block"]) == pytest.approx((31.25, 3.9), abs=0.3)


def test_what_is_kept_but_untouched_ranks_below_what_is_in_ram(box):
    box.analyzer("run", "--for", "memory", "-o", "p.json", "--", FAT, "side_by_side")
    found = [(each["kind"], each["function"]) for each in box.report("p.json")["findings"]]
    assert found.index(("peak", "written_block")) < found.index(("retention", "reserved_block"))


@pytest.mark.parametrize("is_block", [0, 1])
def test_the_zero_page_is_not_resident(box, is_block):
    (memory,) = box.profile(FAT, "zero_pages", is_block).report()["memory"]
    sites = resident_mib(memory["last_rss"])
    assert sites["zero_pages"] == pytest.approx(16, abs=0.1) and sites.get("only_read", 0) < 0.1


def test_a_census_in_steps_counts_each_mapping_once(box):
    job = box.start_profiled(FAT, "many_mappings")
    job.read_line()

    def has_census():
        box.analyzer("save", "-o", "now.json", "--pid", job.pid)
        return any(census["private_bytes"] > 32 * MIB for census in read_profile(box.path / "now.json")[0]["censuses"])

    # Before Linux 6.11, so many mappings get a census only at the end.
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 11):
        wait_until(has_census, "a census while it runs")
    assert {census["mapped_resident_bytes"] for census in job.finish().process["censuses"]} == {5000 * 2 * 4096}


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_part_has_its_size(box, allocator):
    parts = accounted(box.profile(FAT, "every_part", preload=(LIBRARY, allocator)).report())
    for part, size in {"heap": 30, "globals": 12, "stacks": 8, "mapped": 16}.items():
        assert parts[part] == pytest.approx(size * MIB, abs=2.5 * MIB), parts
    assert parts["allocator-overhead"] == pytest.approx(2 * MIB, abs=MIB)


@pytest.mark.parametrize("command", [
    [PYTHON, "-c", "import json; kept = [json.loads(json.dumps({'n': [i] * 50})) for i in range(100_000)]"],
    ["clang++", "-O1", "-c", "-o", "out.o", "-x", "c++", "-include", "regex", "-include", "iostream", "/dev/null"],
    ["node", "-e", "const kept = Array.from({length: 1e6}, (_, i) => ({i, text: `row ${i}`}))"],
    [PYTHON, WORKLOADS / "objects.py"],
], ids=["python", "clang", "node", "objects"])
def test_real_programs_are_accounted_for(box, command):
    assert accounted(box.profile(tool(command[0]), *command[1:]).report())["heap"] > 0


def test_the_timeline_follows_every_plateau(box):
    run = box.profile(FAT, "plateaus")
    points = sorted((point for point in run.process["timeline"] if point["rss_bytes"]), key=lambda p: p["time_ns"])
    times = [point["time_ns"] + run.process["start_monotonic_ns"] for point in points]
    lines = [[int(word) for word in line.split()] for line in run.stdout.splitlines()]
    assert len(lines) == 7
    for time_ns, kib in lines:
        point = points[bisect.bisect(times, time_ns) - 1]
        ours = point["rss_bytes"] - point["file_bytes"] - point["profiler_bytes"]
        assert ours == pytest.approx(kib << 10, rel=0.05)


def test_survivors_that_pin_pages(box):
    run = box.profile(FAT, "pinned", 0)
    report = run.report("--wrapper", "filled")
    first = report["findings"][0]
    assert (first["kind"], first["function"], first["metric"]) == ("fragmentation", "remember_id", "pinned-bytes")
    assert "938 KiB from remember_id" in first["text"] and "malloc_trim" not in first["text"]
    assert run.folded("pinned-bytes").total("remember_id") == pytest.approx(40000 * 2016, rel=0.02)
    saved = private_mib(box.run(FAT, "pinned", 0)) - private_mib(box.run(FAT, "pinned", 1))
    assert mib_in("# is pinned", first["text"]) == pytest.approx(saved, rel=0.05)
    assert not of_kind(box.profile(FAT, "pinned", 1).report(), "fragmentation")


def test_free_memory_that_a_trim_would_return(box):
    (finding,) = of_kind(box.profile(FAT, "untrimmed", 0).report(), "fragmentation")
    saved = private_mib(box.run(FAT, "untrimmed", 0)) - private_mib(box.run(FAT, "untrimmed", 1))
    assert mib_in("would return about #", finding["text"]) == pytest.approx(saved, rel=0.05)
    assert "pinned" not in finding["text"]


def test_many_arenas(box):
    (finding,) = of_kind(box.profile(FAT, "arenas").report(), "fragmentation")
    saved = private_mib(box.run(FAT, "arenas")) - private_mib(box.run(FAT, "arenas", env={"MALLOC_ARENA_MAX": 1}))
    assert mib_in("MALLOC_ARENA_MAX=1 .* up to #", finding["text"]) == pytest.approx(saved, rel=0.1)


def test_freeing_at_exit_is_no_fragmentation(box):
    report = box.profile(FAT, "frees_at_exit").report()
    assert report["memory"][0]["last_rss"]["parts"]["allocator-free"] > 70 * MIB
    assert not of_kind(report, "fragmentation")


@pytest.mark.parametrize("heaps_mib, ending_ms, is_found", [
    ([80, 0, 0, 0, 0], None, True),
    ([80, 30, 20, 10, 0], None, False),  # it takes its time over freeing
    ([80, 0, 0, 0, 0], 160, False),  # the rest is the scan for leaks
])
def test_a_trim_is_advised_only_if_the_program_went_on(box, heaps_mib, ending_ms, is_found):
    (path,) = box.profile(FAT, "frees_at_exit").files
    profile = json.loads(path.read_text())
    (process,) = profile["processes"]
    last = process["timeline"][-1]
    process["timeline"] = [last | {"time_ns": (75 + 75 * i) * 10**6, "heap_bytes": size * MIB}
                           for i, size in enumerate(heaps_mib)]
    process["duration_ns"] = process["timeline"][-1]["time_ns"]
    process["ending"]["time_ns"] = (ending_ms or 0) * 10**6
    path.write_text(json.dumps(profile))
    assert any("malloc_trim" in finding["text"] for finding in box.report(path)["findings"]) == is_found


def test_blocks_from_before_a_window_are_not_free(box):
    def run_in_time():
        report = box.profile(FAT, "loads_early", DELAY="1s").report()
        return report["totals"]["alloc-count"] == 10 and report

    report = wait_until(run_in_time, "a run that has loaded before the window")
    parts = report["memory"][0]["last_rss"]["parts"]
    assert parts["heap"] > 75 * MIB and parts["allocator-free"] < MIB and not of_kind(report, "fragmentation")


def report_of_rising(box, run, log_bytes_per_step):
    """Over 1.5 s, a cache fills in the first third. The times are made up, since a stall would level off the log."""
    stacks = {row["alloc_bytes"]: row["stack"] for row in run.process.rows("heap")}
    timeline = []
    for step in range(150):
        shares = [[stacks[400000], 400000 * min(step, 50)], [stacks[40000], log_bytes_per_step * step]]
        timeline.append({"time_ns": step * 10_000_000, "heap_bytes": sum(size for _, size in shares),
                         "heap_stacks": shares})
    timeline.append({"time_ns": 1_500_000_000, "heap_bytes": 0})
    return box.report(edited(box, run, timeline=timeline, duration_ns=1_500_000_000), "--wrapper", "filled")


def test_what_keeps_rising_is_growth_and_a_cache_that_fills_is_not(box):
    run = box.profile(FAT, "cache_and_log", EVENTS="heap")
    first, *others = report_of_rising(box, run, 40000)["findings"]
    assert (first["kind"], first["function"]) == ("growth", "log_request")
    assert mib_in("by #/s", first["text"]) == pytest.approx(4e6 / MIB, rel=0.2)
    assert "growth" not in [finding["kind"] for finding in others]
    assert not of_kind(report_of_rising(box, run, 0), "growth")
