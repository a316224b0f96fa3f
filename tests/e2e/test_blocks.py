"""Each site's sizes and lifetimes, and buffers that grow by little."""
import pytest

from harness import MS, ROOT, program

SIZES = program("sizes")


@pytest.fixture(scope="module")
def run(module_box):
    return module_box.compare(SIZES, "sizes", EVENTS="+lifetimes")


def buckets(run, kind, focus):
    return {low: count for low, _, count in run.report("--focus", focus)["histograms"][kind]["buckets"]}


def test_sizes_are_exact_for_one_size_or_few_blocks(run):
    assert buckets(run, "alloc-size", "one_size") == {72: 100000}
    assert buckets(run, "alloc-size", "few_blocks") == {96: 150, 4608: 50}


def test_sizes_of_many_blocks_are_sampled_and_add_up(run):
    found = buckets(run, "alloc-size", "many_blocks")
    assert found == {96: pytest.approx(1500000, rel=0.05), 4608: pytest.approx(500000, rel=0.05)}
    assert sum(found.values()) == 2000000


def test_each_site_shows_its_blocks(run):
    sites = {site["function"]: site for site in run.report()["sites"]["alloc-count"]}
    assert (sites["long_lived"]["sizes"]["mean"], sites["long_lived"]["lifetimes"]["count"]) == (300, 100)
    assert sites["long_lived"]["lifetimes"]["mean"] > 200 * MS > 1000 * sites["one_size"]["lifetimes"]["p50"]
    assert "blocks of 300 B; those freed lived" in run.box.analyzer("--metric", "alloc-count", run.output).stdout


@pytest.mark.parametrize("kind", ["alloc-size", "alloc-lifetime"])
@pytest.mark.parametrize("options", [[], ["--per-thread"]])
def test_the_histograms_take_a_focus(run, kind, options):
    assert "count 100," in run.box.analyzer("--histogram", kind, "--focus", "long_lived", *options, run.output).stdout


def test_timing_blocks_changes_no_count(run):
    plain = run.box.profile(SIZES, "sizes")
    for metric in "alloc-count", "alloc-bytes", "live-bytes", "peak-bytes", "temp-count":
        assert run.folded(metric) == plain.folded(metric)
    assert "+lifetimes" in run.box.analyzer("--histogram", "alloc-lifetime", plain.output).stderr


def test_an_older_profile_has_no_sizes_by_stack(box):
    sample = ROOT / "tests/samples/profile-1-saved.json"
    assert "by thread, not by stack" in box.analyzer("--histogram", "alloc-size", "--focus", "main", sample,
                                                     status=2).stderr


def test_many_small_reallocs_are_pointed_out(box):
    run = box.profile(SIZES, "appending", 0)
    assert run.process.total("regrowth", "copied_bytes") == int(run.stdout) > 10 << 20
    (finding,) = [finding for finding in run.report()["findings"] if finding["kind"] == "regrowth"]
    assert finding["function"] == "append" and "1,499 small reallocs of 64 B" in finding["text"]
    assert "regrowth" not in [finding["kind"] for finding in box.profile(SIZES, "appending", 1).report()["findings"]]
