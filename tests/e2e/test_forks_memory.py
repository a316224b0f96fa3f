"""What a forked child inherits, and what copy-on-write costs."""
import json

import pytest

from harness import PYTHON, program

MIB = 1 << 20
HEIRS = program("heirs")
METRIC = "copy-on-write-bytes"
WRITTEN = {"load_model": 16 * MIB, "map_table": 8 * MIB, "load_rows": 40000 * 208, "load_constants": 0}


def assert_copies(run, children):
    copied = run.folded(METRIC)
    assert {site: copied.total(site) for site in WRITTEN} == {
        site: pytest.approx(children * size, abs=children * MIB / 8) for site, size in WRITTEN.items()}


def kinds(report):
    return [finding["kind"] for finding in report["findings"]]


def test_copies_are_charged_to_the_parents_sites(box):
    run = box.profile(HEIRS, "writers")
    assert_copies(run, 3)
    report = run.report()
    dirty = sum(map(int, box.run(HEIRS, "writers").stdout.split()))
    assert report["totals"][METRIC] == pytest.approx(dirty - 3 * WRITTEN["map_table"], rel=0.02)
    (finding,) = [finding for finding in report["findings"] if finding["kind"] == "copy-on-write"]
    assert (finding["function"], finding["metric"]) == ("load_model", METRIC) and "3 forked children" in finding["text"]
    assert report["sites"][METRIC][0]["function"] == "load_model" and "fragmentation" not in kinds(report)
    assert "load_model" in box.analyzer(run.output).stdout.split("Copied by forked children")[1].split("\n\n")[0]
    box.analyzer("check", "--max", f"{METRIC}=50MiB", run.output, status=1)


def test_what_a_child_only_inherits_is_shared_and_not_free(box):
    run = box.profile(HEIRS, "readers")
    report = run.report()
    children = [memory["last_rss"] for memory in report["memory"] if memory["pid"] != run.pid]
    assert len(children) == 3
    for rss in children:
        assert rss["parts"]["inherited"] == pytest.approx(48 * MIB, abs=MIB)
        assert rss["still_shared_bytes"] == pytest.approx(48 * MIB, abs=MIB)
        assert rss["parts"]["heap"] == pytest.approx(4 * MIB, abs=MIB / 4) and rss["parts"]["allocator-free"] < MIB
    assert report["totals"][METRIC] < MIB and not {"fragmentation", "copy-on-write"} & set(kinds(report))
    box.analyzer("check", "--max", f"{METRIC}=1MiB", run.output)


@pytest.mark.parametrize("case", ["in_turn", "grandchild"])
def test_only_children_that_are_alive_together_add_up(box, case):
    assert_copies(box.profile(HEIRS, case), 1)


def test_pages_that_the_parent_gave_up_are_no_copies(box):
    assert box.profile(HEIRS, "parent_frees").report()["totals"].get(METRIC, 0) < MIB


def test_a_child_that_goes_straight_to_exec_leaves_nothing(box):
    run = box.profile(HEIRS, "only_execs")
    assert not any("forked_from" in process or "pages" in process for process in run.processes)
    assert METRIC not in run.report()["totals"]


def test_a_fork_leaves_the_parent_s_holes_free(box):
    box.profile(HEIRS, "keeps_hole")


def test_reference_counts_of_a_preloaded_python(box):
    script = box.path / "preload.py"
    script.write_text("""
import os
def load_rows():
    return [str(i) * 20 for i in range(100_000)]
def load_blob():
    return b"x" * (30 << 20)
rows, blob = load_rows(), load_blob()
if os.fork() == 0:
    for row in rows:
        pass
    print(open("/proc/self/smaps_rollup").read().split("Private_Dirty:")[1].split()[0], flush=True)
    os._exit(0)
os.wait()
os._exit(0)
""")
    run = box.profile(PYTHON, script)
    copied = run.folded(METRIC)
    assert copied.total() == pytest.approx(int(box.run(PYTHON, script).stdout) << 10, rel=0.1)
    assert sum(value for stack, value in copied.items() if "load_rows" in ";".join(stack)) > 0.8 * copied.total()


def test_runs_of_pages_that_overlap_count_once(box):
    run = box.profile(HEIRS, "grandchild")
    total = run.report()["totals"][METRIC]
    for path in run.files:
        profile = json.loads(path.read_text())
        for name in "owners", "written":
            profile["processes"][0]["pages"][name] *= 2
        path.write_text(json.dumps(profile))
    assert run.report()["totals"][METRIC] == total
