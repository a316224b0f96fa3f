"""--pprof, --speedscope and --callgrind, each read by its real consumer."""
import json
import os
import pty
import re
import select

import jsonschema
import pytest

from harness import BUILD, ROOT, Folded, tool
from report_inputs import HOSTILE_FUNCTION, HOSTILE_THREAD, record_mixed, source_line, with_hostile_names

pytestmark = pytest.mark.slow

SPEEDSCOPE_SCHEMA = ROOT / "node_modules/speedscope/dist/release/file-format-schema.json"
PPROF_TYPES = {"alloc-count": "alloc_objects", "alloc-bytes": "alloc_space", "live-count": "inuse_objects",
               "live-bytes": "inuse_space", "peak-bytes": "peak_space", "lock-wait-count": "contentions",
               "lock-wait": "delay", "lock-blame": "lock_blame", "blocked": "blocked"}
SOME_METRICS = ["alloc-bytes", "alloc-count", "peak-bytes", "blocked", "lock-blame"]


@pytest.fixture(scope="module")
def profile(module_box):
    return record_mixed(module_box)


@pytest.fixture(scope="module")
def totals(module_box, profile):
    return module_box.report(profile)["totals"]


def export(box, kind, profile, *options):
    path = box.path / f"export.{kind}"
    box.analyzer(f"--{kind}", *options, "-o", path, profile)
    return path


def pprof(box, path, *options):
    run = box.run(tool("go"), "tool", "pprof", *options, path, env={"HOME": box.path, "GOCACHE": BUILD / "go-cache"})
    assert run.stderr == ""
    return run.stdout


def pprof_top(box, path, *options):
    """The sample type, its total, and (flat, cumulative) by name."""
    text = pprof(box, path, "-top", "-nodefraction=0", "-unit=B", *options)
    rows = re.findall(r"^ *(\d+)B? +\S+% +\S+% +(\d+)B? +\S+% +(.*)$", text, re.M)
    return (re.search(r"Type: (\S+)", text)[1], int(re.search(r"of (\d+)B? total", text)[1]),
            {name: (int(flat), int(cumulative)) for flat, cumulative, name in rows})


def pprof_totals(box, path):
    """Totals by sample type. The default type ends in [dflt]."""
    lines = pprof(box, path, "-raw").partition("Samples:\n")[2].partition("Locations")[0].splitlines()
    rows = [map(int, line.partition(":")[0].split()) for line in lines[1:] if "thread:" not in line]
    return dict(zip([re.sub(r"/\w+", "", name) for name in lines[0].split()], map(sum, zip(*rows))))


def test_pprof_holds_every_recorded_metric(box, profile, totals):
    found = pprof_totals(box, export(box, "pprof", profile))
    found["blocked"] = found.pop("blocked[dflt]")
    assert {metric: found[name] for metric, name in PPROF_TYPES.items()} == {m: totals[m] for m in PPROF_TYPES}
    assert "cpu" not in found


@pytest.mark.parametrize("metric, family", [
    ("live-bytes", ["alloc-count", "alloc-bytes", "live-count", "live-bytes"]),
    ("lock-wait", ["lock-wait-count", "lock-wait"]),
    ("lock-blame", ["lock-blame"]),
])
def test_pprof_of_one_metric_has_its_usual_companions(box, profile, totals, metric, family):
    found = pprof_totals(box, export(box, "pprof", profile, "--metric", metric))
    assert list(found.items()) == [(PPROF_TYPES[m] + "[dflt]" * (m == metric), totals[m]) for m in family]


def test_pprof_names_functions_lines_and_threads(box, profile, totals):
    path = export(box, "pprof", profile, "--metric", "alloc-bytes")
    kind, total, functions = pprof_top(box, path)
    assert (kind, total) == ("alloc_space", totals["alloc-bytes"])
    assert functions["big_block"] == (600000, 600000)
    assert functions["descend"] == (0, 200000)
    lines = pprof_top(box, path, "-lines")[2]
    (place,) = [name for name in lines if name.startswith("big_block ")]
    assert place.endswith(f"reports.c:{source_line('malloc(600000)')}")
    assert pprof_top(box, path, "-tagfocus=thread=helper")[2]["allocate"] == (100000, 100000)


def test_pprof_is_not_sent_to_a_terminal(box, profile):
    screen, terminal = pty.openpty()
    try:
        assert "-o" in box.analyzer("--pprof", profile, stdout=terminal, status=2).stderr
        assert not select.select([screen], [], [], 0)[0]
    finally:
        os.close(screen)
        os.close(terminal)


def speedscope(box, profile, *options):
    """The file, checked against the schema, and its stacks."""
    document = json.loads(export(box, "speedscope", profile, *options).read_text())
    jsonschema.validate(document, json.loads(SPEEDSCOPE_SCHEMA.read_text()))
    names = [frame["name"] for frame in document["shared"]["frames"]]
    stacks = Folded()
    for thread in document["profiles"]:
        assert thread["endValue"] == sum(thread["weights"])
        for sample, weight in zip(thread["samples"], thread["weights"], strict=True):
            stack = (thread["name"], *(names[frame] for frame in sample))
            stacks[stack] = stacks.get(stack, 0) + weight
    return document, stacks


@pytest.mark.parametrize("metric, unit",
                         list(zip(SOME_METRICS, ["bytes", "none", "bytes", "nanoseconds", "nanoseconds"])))
def test_speedscope_totals(box, profile, totals, metric, unit):
    document, stacks = speedscope(box, profile, "--metric", metric)
    assert stacks.total() == totals[metric]
    assert {thread["unit"] for thread in document["profiles"]} == {unit}


def test_speedscope_has_the_folded_stacks(box, profile):
    assert speedscope(box, profile, "--metric", "alloc-bytes")[1] == box.folded(profile, "alloc-bytes")


def annotate(box, path, *options):
    """What callgrind_annotate prints, and the cost of each function and of PROGRAM TOTALS."""
    run = box.run(tool("callgrind_annotate"), "--threshold=100", "--show-percs=no", *options, path)
    assert run.stderr == ""
    summary = run.stdout.partition("-- Auto-annotated")[0]
    rows = re.findall(r"^ *([\d,]+) +(?:[^:\n]*:)?(.*?)(?: \[\S*\])?$", summary, re.M)
    return run.stdout, {name: int(cost.replace(",", "")) for cost, name in rows}


@pytest.mark.parametrize("metric", SOME_METRICS)
def test_callgrind_totals(box, profile, totals, metric):
    costs = annotate(box, export(box, "callgrind", profile, "--metric", metric), "--auto=no")[1]
    assert costs.pop("PROGRAM TOTALS") == sum(costs.values()) == totals[metric]


def test_callgrind_counts_recursion_once_and_annotates_lines(box, profile):
    path = export(box, "callgrind", profile, "--metric", "alloc-bytes")
    text, costs = annotate(box, path, "--inclusive=yes", "--auto=yes")
    assert (costs["descend"], costs["allocate"], costs["[thread helper]"]) == (200000, 400000, 100000)
    assert re.search(r"^ *600,000 +block = malloc\(600000\);$", text, re.M)


def test_exports_keep_names_that_look_like_markup(box, profile):
    hostile = with_hostile_names(box, profile)
    options = ("--metric", "alloc-bytes")
    path = export(box, "pprof", hostile, *options)
    assert pprof_top(box, path)[2][HOSTILE_FUNCTION][0] == 600000
    assert HOSTILE_THREAD in pprof(box, path, "-tags")
    stacks = speedscope(box, hostile, *options)[1]
    assert stacks.total(HOSTILE_THREAD + r"\uffff\x01") == 100000
    assert stacks.total(HOSTILE_FUNCTION, "malloc") >= 600000
    assert annotate(box, export(box, "callgrind", hostile, *options), "--auto=no")[1][HOSTILE_FUNCTION] == 600000


def test_exports_of_a_metric_without_data_are_valid_and_say_so(box, profile):
    for kind in ("pprof", "speedscope", "callgrind"):
        assert "alloc-bytes" in box.analyzer(f"--{kind}", "--metric", "cpu", "-o", kind, profile).stderr
    assert "cpu/nanoseconds" in pprof(box, box.path / "pprof", "-raw")
    assert speedscope(box, profile, "--metric", "cpu")[1] == {}
    assert "cpu_ns" in box.run(tool("callgrind_annotate"), "callgrind").stdout
