"""Cycles of lost blocks, lost mappings, and roots in reclaimed pages."""
import pytest
from checking import check, save_baseline

from harness import ANALYZER, IN_NAMESPACE, SOURCES, program

LOST = program("lost")
MIB = 1 << 20
CYCLE_LINES = [number for number, line in enumerate((SOURCES / "lost.cpp").read_text().splitlines(), 1)
               if "make_shared" in line]


def scan(box, *case):
    return box.compare(LOST, *case, EVENTS="+leaks")


def test_a_cycle_is_named_by_the_lines_that_form_it(box):
    run = scan(box, "sessions")
    report = run.report()
    (cycle,) = report["leak_cycles"]
    assert (cycle["count"], cycle["bytes"]) == (21, report["totals"]["leak-bytes"])
    assert sorted((site["line"], site["value"]) for site in cycle["sites"]) == [(line, 21) for line in CYCLE_LINES]
    (finding,) = [finding for finding in report["findings"] if finding["kind"] == "leak"]
    assert "21 cycles" in finding["text"] and all(f"lost.cpp:{line})" in finding["text"] for line in CYCLE_LINES)
    assert "Cycles of lost blocks" in box.analyzer(run.output).stdout


def test_check_blames_the_cycle_and_not_what_hangs_on_it(box):
    profile = scan(box, "sessions").output
    (result,) = check(box, "--max", "leak-bytes=0", profile, status=1)["checks"]
    assert sorted((row["line"], row["in_cycle"]) for row in result["culprits"]) == [(n, True) for n in CYCLE_LINES]
    assert sum(row["new"] for row in result["culprits"]) == result["actual"] == result["cycles"][0]["bytes"]
    save_baseline(box, "--", LOST, "small_mapping")
    for options in [("--max", "leak-bytes=0", "--junit"), ("--max", "leak-count=0", "--markdown"),
                    ("--baseline", "memory.json")]:
        assert "21 cycles of blocks" in box.analyzer("check", *options, profile, status=1).stdout


@pytest.mark.parametrize("command, blocks", [(("leaks", "cycle"), [3]), (("leaks", "owned_cycle"), []),
                                             (("leaks", "tree"), []), (("lost", "short_string"), [])])
def test_only_a_cycle_that_nothing_else_points_to_is_one(box, command, blocks):
    report = box.profile(program(command[0]), command[1], EVENTS="+leaks").report()
    assert report["totals"]["leak-bytes"] > 0
    assert [sum(site["value"] for site in cycle["sites"]) for cycle in report["leak_cycles"]] == blocks


def test_mappings_that_nothing_points_to_are_mentioned(box):
    run = scan(box, "mappings")
    assert [run.process.total("lost_mappings", column) for column in ("count", "bytes")] == [3, 6 * MIB]
    report = run.report("--wrapper", "^map$")
    assert [(site["function"], site["value"]) for site in report["lost_mappings"]] == [("decode", 6 * MIB)]
    (text,) = [finding["text"] for finding in report["findings"] if finding["kind"] == "lost-mapping"]
    assert "6.00 MiB in 3 mappings" in text and "decode" in text
    assert text + "." in check(box, "--max", "leak-bytes=0", "--wrapper", "^map$", run.output)["warnings"]
    (box.path / "known").write_text("leak:decode\n")
    assert run.report("--suppressions", "known")["lost_mappings"] == []


def test_small_lost_mappings_are_not(box):
    run = scan(box, "small_mapping")
    assert run.process.total("lost_mappings", "bytes") == 65536
    assert run.report()["lost_mappings"] == check(box, "--max", "leak-bytes=0", run.output)["warnings"] == []


@pytest.mark.parametrize("backing", ["file", "memory"])
def test_a_shared_page_is_a_root_after_the_kernel_has_reclaimed_it(box, backing):
    assert box.profile(LOST, "reclaimed", backing, EVENTS="+leaks").process.total("leaks", "bytes") == 64


def test_the_holes_of_a_file_on_a_tmpfs_are_not_filled(box):
    (box.path / "ram").mkdir()
    script = 'mount -t tmpfs tmpfs ram && cd ram && "$@" && stat -c %b table'
    command = (*IN_NAMESPACE, "sh", "-c", script, "sh")
    scanned = (ANALYZER, "run", "--events", "+leaks", "-o", box.path / "out.json", "--")
    assert len({box.run(*command, *way, LOST, "reclaimed", "file").stdout for way in ((), scanned)}) == 1
    assert box.report("out.json")["totals"]["leak-bytes"] == 64
