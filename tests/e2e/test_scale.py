"""Sizes that must not grow faster than the work. The benchmark judges the times."""
import pytest

from harness import BUILD, PRELOADED, allocated, tool

CROWDS = BUILD / "bench/crowds"


def peak_kib(box, *command):
    return int(box.run(tool("time"), "--format=%M", *command).stderr.split()[-1])


def test_a_thread_that_does_little_takes_little(box):
    added = [peak_kib(box, *PRELOADED, CROWDS, "burst", count) - peak_kib(box, CROWDS, "burst", count)
             for count in (2, 4002)]
    assert (added[1] - added[0]) / 4000 < 12000 / 1024


@pytest.mark.parametrize("count, size", [(65536, 4096), (4096, 65536), (256, 1 << 20)])
def test_a_heap_of_large_blocks_adds_a_hundredth_and_four_mib(box, count, size):
    command = (BUILD / "bench/large_blocks", count, size)
    assert peak_kib(box, *PRELOADED, *command) - peak_kib(box, *command) < count * size / 1024 / 100 + 4096
    assert box.folded(box.path / "out", "live-bytes").total("worker") == count * size


def test_threads_with_many_stacks_merge_once_the_ledger_is_large(box):
    process = box.profile(CROWDS, "turns", 300).process
    assert len(process["threads"]) < 140 and sum(thread["count"] for thread in process["threads"]) == 301
    assert process["lost"]["threads"] == 301 - len(process["threads"])
    columns = process["heap"]["columns"]
    counts = [dict(zip(columns, row)) for row in process["heap"]["rows"] if row[0]]
    assert sum(row["alloc_bytes"] for row in counts) == 300 * 4096 * 32


@pytest.mark.concurrent
def test_pairs_of_threads_are_limited_and_totals_stay_exact(box):
    run = box.profile(CROWDS, "pairs", 700)
    process = run.process
    assert allocated(run, "share_out") == (700 * 700, 700 * 700 * 16, 0)
    assert run.folded("peak-bytes").total("share_out") == pytest.approx(700 * 700 * 16, abs=process["peak_error_bytes"])
    assert "clamped" not in process and not process["lost"]["heap"]
    pairs = [row for row in process.rows("waits") if row["waker_thread"] >= 0]
    assert len(pairs) <= 2**15 + 700 and (len(pairs) < 2**15 or process["lost"]["wakers"])
    assert max(point["profiler_bytes"] for point in process["timeline"]) < 60 << 20  # a record for each pair takes 100


@pytest.mark.parametrize("gib, kernel", [(60 << 10, []), (64, ["--inject=ioctl:error=ENOTTY"])],
                         ids=["new", "before-6.7"])
def test_the_leak_scan_finds_the_one_page_of_a_huge_mapping(box, gib, kernel):
    run = box.run(tool("strace"), "--output=calls", "--follow-forks", "--trace=ioctl,pread64", *kernel, *PRELOADED,
                  CROWDS, "reserve", gib, EVENTS="+leaks")
    assert len((box.path / "calls").read_text().splitlines()) < 1000
    box.analyzer("check", "--max", "leak-bytes=0", box.path / "out")
    assert run.stderr == ""
