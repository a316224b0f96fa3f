"""`analyzer diff`, on a program whose changes are known."""
import json
import re
import shutil

import pytest
from harness import FLAMEGRAPH, SOURCES, program, tool

pytestmark = pytest.mark.quick

GROWING = program("growing")


@pytest.fixture(scope="module")
def pair(module_box):
    """The index grows by 100,000 bytes, and 200 messages of 100 bytes are no longer sent."""
    return module_box.profile(GROWING).output, module_box.profile(GROWING, "index", "quiet").output


def diff_json(box, *arguments):
    return json.loads(box.analyzer("diff", "--json", *arguments).stdout)


def differences(report, metric):
    return [(row["function"], row["difference"]) for row in report["functions"][metric]]


def test_json_has_totals_functions_and_stacks(box, pair):
    report = diff_json(box, *pair)
    assert report["totals"]["peak-bytes"] == {"old": 1_020_000, "new": 1_120_000, "difference": 100_000}
    assert differences(report, "alloc-bytes") == [("build_index", 100_000), ("format_message", -20_000)]
    assert differences(report, "alloc-count") == [("format_message", -200)]
    grown = report["functions"]["peak-bytes"][0]
    assert "malloc(bytes)" in (SOURCES / "growing.c").read_text().splitlines()[grown["line"] - 1]
    assert grown["file"].endswith("growing.c")
    (gone,) = report["stacks"]["alloc-count"]
    assert gone["stack"][-4:] == ["main", "send_messages", "format_message", "malloc"]
    assert (gone["thread"], gone["old"], gone["new"]) == ("growing", 200, 0)


def test_text_shows_what_grew_and_shrank(box, pair):
    text = box.analyzer("diff", *pair).stdout
    assert re.search(r"19\.5 KiB +117 KiB +\+97\.7 KiB +\+500\.0% +build_index \(growing\.c:\d+\)", text)
    assert re.search(r"200 +0 +-200 +gone +format_message < send_messages < main, in growing", text)
    assert "load_rows" not in text


def test_a_profile_does_not_differ_from_itself(box, pair):
    assert "No function or stack differs" in box.analyzer("diff", pair[0], pair[0]).stdout


def test_folded_columns_are_the_two_profiles(box, pair):
    lines = box.analyzer("diff", "--folded", "--metric", "alloc-bytes", *pair).stdout.splitlines()
    assert lines == sorted(lines)
    rows = [line.rsplit(" ", 2) for line in lines]
    for column, profile in enumerate(pair, 1):
        assert {tuple(row[0].split(";")): int(row[column]) for row in rows if row[column] != "0"} \
            == box.folded(profile, "alloc-bytes")


def test_flamegraph_draws_growth_red_and_shrinkage_blue(box):
    old, new = box.profile(GROWING, "chatty").output, box.profile(GROWING, "index").output
    folded = box.analyzer("diff", "--folded", "--metric", "alloc-bytes", old, new).stdout
    drawn = box.run(tool("perl"), FLAMEGRAPH, input=folded)
    assert drawn.stderr == ""
    frames = re.findall(r'<title>malloc \(([\d,]+) samples[^<]*</title><rect[^>]*fill="rgb\((\d+),\d+,(\d+)\)"',
                        drawn.stdout)
    warmth = {size: int(red) - int(blue) for size, red, blue in frames}
    assert warmth["120,000"] > 0 and warmth["20,000"] < 0 and warmth["1,000,000"] == 0


def test_two_builds_with_two_names_match(box):
    source = box.path / "moved.c"
    source.write_text("\n" * 50 + (SOURCES / "growing.c").read_text())
    report = diff_json(box, box.profile(GROWING).output, box.profile(box.compile(source, "-O0"), "index").output)
    assert [row["stack"][-2] for row in report["stacks"]["alloc-bytes"]] == ["build_index"]


def test_unnamed_code_of_two_builds_matches_by_module(box):
    outputs = []
    for level, words in (("-O0", []), ("-O2", ["index"])):
        (box.path / level[1:]).mkdir()
        stripped = shutil.move(box.compile("growing.c", level, "-s"), box.path / level[1:])
        outputs.append(box.profile(stripped, *words).output)
    assert differences(diff_json(box, *outputs), "alloc-bytes") == [("[growing]", 100_000)]


def test_a_metric_that_one_side_lacks_is_not_compared(box, pair):
    without = box.profile(GROWING, EVENTS="locks").output
    report = diff_json(box, without, pair[1])
    assert "peak-bytes" not in report["totals"]
    assert any("only the new profile" in warning and "peak-bytes" in warning for warning in report["warnings"])
    refused = box.analyzer("diff", "--metric", "peak-bytes", without, pair[1], status=2)
    assert "LIBPROF_EVENTS=+heap" in refused.stderr and without.name in refused.stderr


def test_bad_usage(box, pair):
    assert "two profiles" in box.analyzer("diff", pair[0], status=2).stderr
    assert "choose one" in box.analyzer("diff", "--json", "--folded", *pair, status=2).stderr
    assert "absent.json" in box.analyzer("diff", pair[0], "absent.json", status=2).stderr
    (file,) = pair[0].glob("*.json")
    assert "overwrite" in box.analyzer("diff", "-o", file, file, pair[1], status=2).stderr
