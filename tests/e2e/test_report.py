"""Folded stacks, filters, --json, histograms, the text report, merging and `save`, on programs with known answers."""
import json
import os
import pty
import re
import shutil
import subprocess

import pytest

from harness import ROOT, Folded, program

pytestmark = pytest.mark.quick

REPORTS = program("reports")
STALLS = program("stalls")


@pytest.fixture(scope="module")
def mixed(module_box):
    return module_box.profile(REPORTS, "mixed")


@pytest.fixture(scope="module")
def sizes(module_box):
    return module_box.profile(STALLS, "sizes")


def test_folded_lines(box, mixed):
    lines = box.analyzer("--folded", "--metric", "alloc-bytes", mixed.output).stdout.splitlines()
    assert lines == sorted(lines)
    assert any(re.fullmatch(r"reports;_start;.*;main;run_case;mixed;small_blocks;allocate;malloc 100000", line)
               for line in lines)
    stacks = Folded.parse("\n".join(lines))
    assert len(stacks) == len(lines)
    assert stacks.total("descend", "descend", "descend", "descend", "allocate") == 200000
    assert stacks.total("helper", "work", "allocate", "malloc") == 100000


def test_folded_stacks_show_blocked_microseconds_by_default(box, mixed):
    stacks = Folded.parse(box.analyzer("--folded", mixed.output).stdout)
    assert stacks.total() == pytest.approx(mixed.process.total("waits", "blocked_ns") / 1000, abs=len(stacks) + 1)
    assert stacks.total("sleep_holding_lock", "usleep") >= 199000


def test_every_metric_s_stacks_add_up_to_its_total(mixed):
    totals = mixed.report()["totals"]
    assert {"alloc-bytes", "peak-bytes", "blocked", "lock-blame"} <= set(totals)
    assert not {"leak-bytes", "cpu", "wall"} & set(totals)
    for metric, total in totals.items():
        is_time = metric in ("blocked", "lock-wait", "lock-blame", "wake-blame")
        assert mixed.folded(metric).total() == (pytest.approx(total / 1000, abs=10) if is_time else total)


@pytest.mark.parametrize("options, total", [
    (["--thread", "helper"], 100000),
    (["--focus", "small_blocks|big_block"], 700000),
    (["--focus", "small_blocks", "--focus", "big_block"], 700000),
    (["--focus", "^allocate$"], 400000),
    (["--focus", "^allocate$", "--ignore", "descend"], 200000),
    (["--focus", "^allocate$", "--thread", "reports"], 300000)], ids=str)
def test_filters(mixed, options, total):
    assert mixed.folded("alloc-bytes", *options).total() == total
    assert mixed.report(*options)["totals"]["alloc-bytes"] == total


def test_threads_by_id(mixed):
    tid = mixed.process.thread("helper")["tid"]
    for word in (tid, f"helper/{tid}"):
        folded = mixed.folded("alloc-bytes", "--thread", word, "--per-thread")
        assert {stack[0] for stack in folded} == {f"helper/{tid}"}


def test_lines_and_reverse(mixed):
    line = (ROOT / "tests/programs/reports.c").read_text().splitlines().index("    block = malloc(600000);") + 1
    assert mixed.folded("alloc-bytes", "--lines").total(f"big_block (reports.c:{line})") == 600000
    assert mixed.folded("alloc-bytes", "--reverse") == {
        (stack[0], *stack[:0:-1]): value for stack, value in mixed.folded("alloc-bytes").items()}


def test_wrappers(sizes):
    assert sizes.report()["sites"]["peak-bytes"][0]["function"] == "grab"
    site = sizes.report("--wrapper", "^grab$")["sites"]["peak-bytes"][0]
    assert (site["function"], site["value"], site["stack"][-3:]) == (
        "load_table", 3000000, ["load_table", "xmalloc", "malloc"])


def test_no_data_is_explained(box, sizes):
    run = box.analyzer("--folded", sizes.output)
    assert run.stdout == ""
    assert re.match("analyzer: no data for the metric blocked; .*alloc-bytes", run.stderr)
    assert "LIBPROF_EVENTS=+cpu" in box.analyzer("--folded", "--metric", "cpu", sizes.output).stderr
    assert "LIBPROF_EVENTS=+alloc-latency" in box.analyzer("--histogram", "alloc-latency", sizes.output).stderr
    warnings = sizes.report("--thread", "nobody")["warnings"]
    assert "No thread matches --thread nobody; the profile has stalls." in warnings


def test_json_always_has_its_keys(box):
    report = box.profile("/bin/true", EVENTS="heap").report()
    assert [report[key] for key in ("locks", "deadlocks", "counters", "warnings")] == [[], [], [], []]
    assert (len(report["threads"]), report["totals"]["alloc-count"]) == (1, 0)


def keys_in(value):
    if isinstance(value, dict):
        return set(value).union(*map(keys_in, value.values()))
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


def test_the_manual_has_every_key_and_option(box, mixed):
    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    assert [key for key in keys_in(mixed.report()) if f"`{key}`" not in manual] == []
    reference = (ROOT / "docs/analyzer.md").read_text()
    help_text = box.analyzer("--help").stdout
    assert "Examples:" in help_text
    assert [option for option in re.findall(r"^  (--[a-z-]+)", help_text, re.M) if option not in reference] == []


def test_histogram(box, sizes):
    text = box.analyzer("--histogram", "alloc-size", sizes.output).stdout
    rows = {int(low): (int(high), int(count), len(bar))
            for low, high, count, bar in re.findall(r"(\d+) -> (\d+) +: (\d+) +\|(\**) *\|", text)}
    assert (rows[0], rows[256], rows[512]) == ((1, 1, 0), (511, 256, 20), (1023, 489, 40))
    assert (rows[1024][1], rows[2 ** 21][1], sum(row[1] for row in rows.values())) == (0, 1, 1001)
    figures = re.search(r"count 1,001, mean 3.42 KiB, p50 (\d+) B, p95 (\d+) B, p99 (\d+) B, max 2.86 MiB", text)
    assert list(map(int, figures.groups())) == pytest.approx([501, 951, 991], rel=0.07)


@pytest.mark.parametrize("kind", ["off-cpu", "on-cpu", "lock-wait", "lock-hold", "alloc-size", "alloc-latency"])
def test_histogram_of_one_thread(box, kind):
    run = box.profile(REPORTS, "mixed", EVENTS="+alloc-latency")
    text = box.analyzer("--histogram", kind, "--thread", "helper", run.output).stdout
    count = run.process.thread("helper")["histograms"][kind]["count"]
    assert sum(map(int, re.findall(r" : (\d+) ", text))) == count > 0
    assert f"count {count}, mean " in text


def test_text_report(box, mixed):
    run = box.analyzer(mixed.output)
    headings = [line.split("  ")[0] for line in run.stdout.splitlines()[2:] if line[:1].isalpha()]
    assert headings[:4] == ["Findings", "Totals", "Threads", "Locks"]
    assert re.search(r"586 KiB +75% +big_block \(reports\.c:\d+\)\n +< mixed \(reports\.c:\d+\)", run.stdout)
    assert re.search(r"wait_for_lock \(reports\.c:\d+\) in pthread_mutex_lock, 1 wait\n +< work ", run.stdout)
    assert run.stderr == "" and "\033" not in run.stdout and len(run.stdout.splitlines()) < 80


def test_top_sets_the_length_of_lists(box, mixed):
    text = box.analyzer("--metric", "alloc-bytes", "--top", 1, "--not-wrapper", "^allocate$", mixed.output).stdout
    assert "2 more sites" in text
    assert len(mixed.report("--top", 1)["sites"]["alloc-bytes"]) == 1


@pytest.mark.parametrize("env, coloured", [({}, True), ({"NO_COLOR": 1}, False), ({"TERM": "dumb"}, False)], ids=str)
def test_colour_on_a_terminal(box, sizes, env, coloured):
    master, slave = pty.openpty()
    box.analyzer("--top", 1, "--metric", "peak-bytes", sizes.output, stdout=slave, env=env)
    assert (b"\033[1m" in os.read(master, 4096)) == coloured
    os.close(master)
    os.close(slave)


def test_a_folder_is_one_profile_with_a_table_of_processes(box):
    run = box.profile("/bin/sh", "-c", f"{STALLS} sizes; {REPORTS} version 1; exit 3", status=3)
    (run.output / "notes.txt").write_text("{")
    (run.output / "other.json").write_text('{"format": "other"}')
    report = box.report(run.output)
    assert [process["program"] for process in report["processes"]] == ["sh", "stalls", "reports"]
    assert report["totals"]["peak-bytes"] == 3000000
    assert report["totals"]["alloc-bytes"] == sum(process["totals"]["alloc-bytes"] for process in report["processes"])
    assert not any("run" in warning for warning in report["warnings"])
    text = box.analyzer(run.output).stdout
    assert "3 processes in 1 run" in text
    assert re.search(rf"\d+ +{run.pid} .* 2\.86 MiB .* exited with status 0 +stalls sizes\n", text)
    assert box.report(run.output, "--process", "^reports$")["totals"]["alloc-bytes"] == 600000
    assert len(box.report(run.output, "--ignore-process", "^sh$")["processes"]) == 2
    assert "--process leaves none of the 3" in box.analyzer("--process", "nothing", run.output, status=2).stderr


def test_several_runs_add_up_but_no_process_counts_twice(box, sizes):
    again = box.profile(STALLS, "sizes", EVENTS="heap")
    shutil.copy(sizes.files[0], again.output / "copy.json")
    box.analyzer("save", "-o", again.output / "saved.json", again.output)
    report = box.report(again.output, sizes.output)
    assert report["totals"]["alloc-count"] == 2002
    assert "more than one run (2 runs)" in report["warnings"][0]
    assert "Only some of the processes recorded mmap, blocking and locks" in report["warnings"][1]


@pytest.mark.parametrize("settings, warning", [
    ({"MIN_WAIT": "1ms"}, "Waits under 1.00 ms were left out"),
    ({"MAX_WAIT": "2s"}, "Waits over 2.00 s were left out"),
    ({"DELAY": "1ms"}, "The first 1.00 ms were not recorded"),
    ({"DURATION": "9s"}, "Recording was limited to 9.00 s"),
    ({"DEPTH": 3}, "Some stacks were deeper than 3 frames"),
    ({"SAMPLE_BYTES": "1KiB"}, "Heap figures are estimates")], ids=str)
def test_what_was_left_out_is_said_in_every_format(box, settings, warning):
    run = box.profile(STALLS, "sizes", **settings)
    assert any(warning in text for text in run.report()["warnings"])
    assert warning in box.analyzer(run.output).stdout
    assert warning in box.analyzer("--folded", "--metric", "alloc-bytes", run.output).stderr


def test_events_that_were_off_are_not_shown_as_zero(box):
    text = box.analyzer(box.profile(STALLS, "sizes", EVENTS="heap").output).stdout
    assert re.search("not recorded +mmap, locks and blocking", text) and "lock waits" not in text


def test_every_kind_of_loss_is_a_warning(box, sizes):
    profile = json.loads(sizes.files[0].read_text())
    lost = profile["processes"][0]["lost"]
    lost.update({kind: 7001 + index for index, kind in enumerate([*lost, "from-a-later-release"])})
    (box.path / "lossy.json").write_text(json.dumps(profile))
    warnings = box.report("lossy.json")["warnings"]
    assert sorted(warning.split()[0] for warning in warnings) == [f"{count:,}" for count in lost.values()]
    assert sum("of the kind" in warning for warning in warnings) == 1


def test_sampled_figures_state_a_margin_that_holds(box):
    run = box.profile(program("heap"), "rounds", 1000, SAMPLE_BYTES="64KiB")
    report = run.report()
    margin = float(re.search(r"95% confidence alloc-bytes is within ([\d.]+)%", report["warnings"][0])[1]) / 100
    assert margin == pytest.approx(1.96 * (65536 / 64e6) ** 0.5, rel=0.15)
    assert report["totals"]["alloc-bytes"] == pytest.approx(64e6, rel=3 * margin)  # six standard deviations
    assert "Totals  heap figures are estimates" in box.analyzer(run.output).stdout


def test_a_saved_profile_reads_the_same_without_the_program(box):
    shutil.copy(REPORTS, box.path / "reports")
    run = box.profile("./reports", "mixed")
    report, stacks = run.report(), run.folded("alloc-bytes", "--lines")
    box.analyzer("save", "-o", "saved.json", run.output)
    (box.path / "reports").unlink()
    box.analyzer("save", "-o", "again.json", "saved.json")
    for name in ("saved.json", "again.json"):
        assert box.report(name) == report
        assert box.folded(name, "alloc-bytes", "--lines") == stacks
    assert "reports has unnamed frames" in run.report()["warnings"][0]


def test_a_closed_pipe_ends_the_analyzer_quietly(box, mixed):
    reader, writer = os.pipe()
    os.close(reader)
    run = box.analyzer("--json", mixed.output, stdout=writer, stdin=subprocess.DEVNULL, status=-13)
    os.close(writer)
    assert run.stderr == ""
