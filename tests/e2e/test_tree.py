"""A service as a tree of processes: peak-pss-bytes, what each process shares, and which is the largest."""
import json
import os
import re
import time

import pytest
from checking import SAMPLES, budget, check, refusal, save_baseline
from harness import ANALYZER, PYTHON, program

pytestmark = pytest.mark.quick

SERVICE = program("service")
MIB = 1 << 20
MODEL = 16 * MIB
PSS = "peak-pss-bytes"


def about(size):
    """Code and stacks take a little more, by how many other processes share the code."""
    return pytest.approx(size + 1.5 * MIB, abs=2 * MIB)


def run(box, *case):
    summary = box.analyzer("run", "-o", "p.json", "--", SERVICE, *case).stderr
    return summary, box.report("p.json")


@pytest.mark.parametrize("case, copies", [("shared", 1), ("copied", 4), ("daemons", 4)])
def test_a_page_counts_once_however_many_share_it(box, case, copies):
    summary, report = run(box, case)
    assert report["totals"][PSS] == about(copies * MODEL)
    assert re.search(r"processes in 1 run\nTogether they peaked at [\d.]+ MiB in RAM", summary)
    box.analyzer("save", "-o", "saved.json", "p.json")
    assert box.report("saved.json")["totals"][PSS] == report["totals"][PSS]
    own = [process["sharing"]["own_bytes"] for process in report["processes"] if process["sharing"]]
    assert case == "shared" or sum(size >= MODEL for size in own) >= 3
    worker = report["processes"][1]["sharing"]
    assert case != "shared" or (worker["own_bytes"] < MIB and worker["shared_bytes"] == about(MODEL))


def test_libprof_s_own_memory_is_left_out(box):
    _, report = run(box, "small_blocks")
    assert report["totals"][PSS] == about(MODEL + 32 * MIB)
    assert report["memory"][0]["rss"]["profiler_bytes"] > 4 * MIB


def test_large_workers_that_share_little_add_up(box):
    _, report = run(box, "growing_workers")
    assert report["totals"][PSS] == pytest.approx(12 * MODEL + 2 * MIB, rel=0.05)


def test_a_baseline_tells_shared_from_copied(box):
    saved = save_baseline(box, "--", SERVICE, "shared")
    assert saved["programs"]["service"][PSS]["low"] == about(MODEL)
    check(box, "--baseline", "memory.json", "--", SERVICE, "shared")
    verdict = check(box, "--baseline", "memory.json", "--", SERVICE, "copied", status=1)
    assert verdict.failed == [f"{PSS} of service"]
    check(box, "--baseline", "memory.json", "--", SERVICE, "unseen", 0)
    verdict = check(box, "--baseline", "memory.json", "--", SERVICE, "unseen", 1, status=2)
    assert "between two looks" in verdict["reasons"][0]


def test_a_child_on_its_way_to_exec_does_not_widen_a_baseline(box):
    figure = save_baseline(box, "--", SERVICE, "spawns_slowly")["programs"]["service"][PSS]
    assert MODEL <= figure["high"] <= figure.get("bound", figure["high"]) < 2 * MODEL


def test_a_peak_that_no_look_saw_passes_no_limit_below_it(box):
    _, report = run(box, "unseen", 1)
    assert report["totals"][PSS] == about(MODEL) and report["most_pss_bytes"] >= 4 * MODEL
    assert check(box, "--max", f"{PSS}=15MiB", "p.json", status=1).culprits(PSS) == ["load_model"]
    check(box, "--max", f"{PSS}=63MiB", "p.json", status=2)
    check(box, "--max", f"{PSS}=80MiB", "p.json")


def test_a_pool_that_fills_and_empties_has_the_kernel_s_peak(box):
    summary, report = run(box, "pool")
    assert report["totals"][PSS] == about(4 * MODEL)
    assert report["totals"]["peak-rss-bytes"] == report["memory"][0]["rss"]["bytes"] == about(4 * MODEL)
    assert re.search(r"Resident memory at its largest  6[4-6]\.\d MiB", summary)


def test_a_killed_worker_has_the_kernel_s_peak(box):
    _, report = run(box, "killed_worker")
    assert report["totals"]["peak-rss-bytes"] == about(5 * MODEL)


def test_it_is_unknown_where_it_was_not_measured(box):
    bare = box.profile(SERVICE, "pool").output
    assert PSS not in box.report(bare)["totals"]
    assert f"has no {PSS}" in refusal(box, "--max", f"{PSS}=1GiB", bare)
    run(box, "shared")
    for part in (("--alone",), ("--to", "1ms")):
        assert PSS not in box.report("p.json", *part)["totals"]
    limit = {"process": "service", "max": {PSS: "1GiB"}}
    assert "of the whole run" in refusal(box, *budget(box, limit), "p.json")


def test_the_stored_samples_are_read(box):
    profile = SAMPLES / "tree-1.json"
    report = box.report(profile)
    (record,) = [process["tree"] for process in json.loads(profile.read_text())["processes"] if "tree" in process]
    assert report["totals"][PSS] == record["pss_bytes"] == about(4 * MODEL)
    assert re.search(r"own +shared .*\n.* 16\.\d MiB +[\d.]+ [KM]iB ", box.analyzer(profile).stdout)
    assert check(box, "--baseline", SAMPLES / "baseline-3.json", profile, status=1).failed == [f"{PSS} of service"]
    run(box, "shared")
    diff = json.loads(box.analyzer("diff", "--json", "p.json", profile).stdout)
    assert diff["totals"][PSS]["difference"] == pytest.approx(3 * MODEL, abs=2 * MIB)


def test_a_question_of_latency_is_spared_the_walks_of_page_tables(box):
    box.run("strace", "-o", "calls", "-e", "trace=openat", ANALYZER, "run", "--for", "latency", "-o", "p.json", "--",
            "sh", "-c", "sleep 0.1 & wait")
    calls = (box.path / "calls").read_text()
    assert "/stat" in calls and "smaps" not in calls and PSS not in box.report("p.json")["totals"]


def test_attach_measures_the_children_too(box):
    host = box.start(SERVICE, "until_input_ends")
    assert host.read_line().strip() == "ready"
    box.analyzer("attach", "--duration", "1ms", "-o", "p.json", host.pid)
    assert box.report("p.json")["totals"][PSS] == about(4 * MODEL)


def test_the_largest_process_has_most_in_ram_and_a_sentence_is_of_one_process(box):
    box.analyzer("run", "--for", "memory", "-o", "p.json", "--", SERVICE, "untouched_parent")
    report = box.report("p.json")
    parent, child = report["processes"]
    assert report["memory"][0]["id"] == child["id"]
    (peak,) = [finding for finding in report["findings"] if finding["kind"] == "peak"]
    assert peak["process"] == parent["id"] and "peaked at 128 MiB" in peak["text"] and "load_model" not in peak["text"]


# Only root can join groups.
if os.geteuid() == 0:
    def test_a_user_in_many_groups_has_a_resident_size(box):
        box.run(SERVICE, "in_many_groups", ANALYZER, "run", "-o", "p.json", "--", SERVICE, "pool")
        totals = box.report("p.json")["totals"]
        assert (totals["peak-rss-bytes"], totals[PSS]) == (about(4 * MODEL), about(4 * MODEL))


@pytest.mark.parametrize("offset_s", [86400, -10])
def test_a_process_in_a_time_namespace_is_read_by_its_own_clock(box, offset_s):
    shifted = ("unshare", *([] if os.geteuid() == 0 else ["--map-root-user"]), "--time", f"--monotonic={offset_s}")
    before_ns = time.monotonic_ns()
    host = box.start_profiled(*shifted, "--fork", PYTHON, "-Sc", "import os; print(os.getpid(), flush=True); input()")
    pid = host.read_line().strip()
    (process,) = json.loads(box.analyzer("--json", "--pid", pid).stdout)["processes"]
    assert 0 < process["duration_ns"] < time.monotonic_ns() - before_ns
