"""With LIBPROF_SAMPLE_BYTES, the heap's figures are unbiased estimates. LIBPROF_SEED makes a run repeat."""
import math
import statistics

import pytest

from harness import LIBRARY, program

HEAP = program("heap")
SEEDS = range(1, 25)


def sample(box, seed):
    return box.profile(HEAP, "rounds", 300, SAMPLE_BYTES="32KiB", SEED=seed)


def assert_unbiased(estimates, truth):
    """The mean is within four standard errors of the truth, and those are small enough to mean something."""
    error = statistics.stdev(estimates) / math.sqrt(len(estimates))
    assert 0 < error < truth * 0.02
    assert abs(statistics.mean(estimates) - truth) < 4 * error


def test_unbiased_for_small_and_large_blocks(box):
    runs = [sample(box, seed) for seed in SEEDS]
    for metric, truths in [("alloc-bytes", (300000 * 24, 300 * 40000)), ("alloc-count", (300000, 300))]:
        profiles = [run.folded(metric) for run in runs]
        for site, truth in zip(("small_site", "large_site"), truths):
            assert_unbiased([profile.total(site) for profile in profiles], truth)
    assert all(run.process.total("heap", "live_bytes") == 0 for run in runs)


def test_unbiased_for_what_another_thread_leaves(box):
    processes = [box.profile(HEAP, "freed_elsewhere", SAMPLE_BYTES=32, SEED=seed).process for seed in SEEDS]
    rows = [row for process in processes for row in process.rows("heap") if process.call(row["stack"]) == "malloc"]
    for column, truth in [("live_bytes", 4800), ("live_count", 100), ("alloc_bytes", 480000)]:
        assert_unbiased([row[column] for row in rows], truth)


@pytest.mark.parametrize("case", ["brief_threads", "brief_children"])
def test_unbiased_over_threads_or_children_that_each_allocate_less_than_the_mean(box, case):
    run = box.profile(HEAP, case, SAMPLE_BYTES=20000, SEED=1)
    # Each of the 400 has a chance of 0.39. If they all drew alike, the estimate would be 0, or 2.5 times too high.
    assert run.folded("alloc-bytes").total("one_block") == pytest.approx(400 * 10000, rel=0.25)


@pytest.mark.concurrent
@pytest.mark.parametrize("allocator", [(), ("libjemalloc.so.2",)], ids=["glibc", "jemalloc"])
def test_every_sampled_block_s_free_is_seen(box, allocator):
    process = box.profile(HEAP, "shared_addresses", SAMPLE_BYTES=1000, preload=(LIBRARY, *allocator)).process
    assert "clamped" not in process
    rows = [row for row in process.rows("heap") if row["thread"] > 0]
    assert sum(row["alloc_bytes"] for row in rows) == pytest.approx(200000 * 64 + 50000 * 8, rel=0.1)
    assert sum(row["live_bytes"] for row in rows) <= 8 * 1100  # eight blocks are left


def test_a_seed_repeats_the_run_and_without_one_runs_differ(box):
    first, second, *unseeded = (sample(box, seed).folded("alloc-bytes") for seed in (7, 7, None, None, None))
    # The same blocks are chosen. Each one's weight is rounded by its address, which moves the sum by a few bytes.
    assert first == pytest.approx(second, abs=1000)
    assert not all(other == pytest.approx(unseeded[0], abs=1000) for other in unseeded)


def test_the_report_says_that_its_figures_are_estimates(box):
    run = sample(box, 1)
    assert run.process["settings"]["sample_bytes"] == 32768
    assert "estimate" in box.analyzer(run.output).stdout
