"""What holds for every finding, on the stored corpus."""
import json
import re

import corpus
from checking import write_json
import pytest

pytestmark = pytest.mark.quick

UNITS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}
TIME = r"([\d.]+) (ns|us|ms|s)\b"


def times_in(text):
    return [float(number) * UNITS[unit] for number, unit in re.findall(TIME, text)]


def test_nobody_waits_for_a_stall_longer_than_it_lasted(box, stored):
    waits = 0
    for name in corpus.ENTRIES:
        # With no wait taken as idle, there are many more chains.
        for finding in box.report("--no-idle", stored(name))["findings"]:
            stall = re.search(r"were blocked (.*?) in .*; waiting for it: (.*?)(;|\. Chain|$)", finding["text"])
            if stall:
                assert max(times_in(stall[2])) <= times_in(stall[1])[0], (name, finding["text"])
                waits += 1
    assert waits > 50


@pytest.mark.parametrize(("name", "kind", "program"), [
    ("mutex_convoy", "lock", "mutex_convoy"),
    ("redis_slow_command", "bottleneck", "redis-server"),
    ("mariadb_idle", "peak", "mariadbd"),
    ("deadlock_processes", "deadlock", None),
    ("shared_mutex_processes", "lock", None),
])
def test_a_finding_names_its_process_unless_it_is_about_several(box, stored, name, kind, program):
    report = box.report(stored(name))
    programs = {None: None} | {process["id"]: process["program"] for process in report["processes"]}
    finding = next(finding for finding in report["findings"] if finding["kind"] == kind)
    assert programs[finding["process"]] == program


def the_finding_about_waits(report):
    (finding,) = [finding for finding in report["findings"] if finding["kind"] in corpus.WAITING | {"idle"}]
    return finding


def test_a_bottleneck_has_one_finding(box, stored):
    finding = the_finding_about_waits(box.report(stored("single_signer")))
    assert (finding["kind"], finding["function"], finding["thread"]) == ("bottleneck", "sign_token", "signer")
    assert "waiting for it: http x12" in finding["text"] and "--for latency" not in finding["text"]


def test_without_cpu_samples_a_bottleneck_is_placed_by_its_wake(box, stored):
    profile = json.loads(stored("single_signer").read_text())
    (process,) = profile["processes"]
    process["settings"]["events"].remove("cpu")
    process["cpu"]["rows"] = []
    samples = process["causes"]["columns"].index("samples")
    process["causes"]["rows"] = [row for row in process["causes"]["rows"] if not row[samples]]
    finding = the_finding_about_waits(box.report(write_json(box, "edited.json", profile)))
    assert (finding["kind"], finding["function"], finding["thread"]) == ("bottleneck", None, "signer")
    assert re.fullmatch(rf"Thread signer limits the run: .*; waiting for it: http x12 up to {TIME}; it ran up to a "
                        r"wake from signer \(single_signer\.c:\d+\); .*--for latency.* Chain: http waits in .*",
                        finding["text"])


@pytest.mark.parametrize("name, question, first, other", [
    ("mutex_convoy", "memory", "peak", "lock"), ("memory_growth", "latency", "idle", "growth")])
def test_the_question_of_the_recording_is_answered_first(box, stored, name, question, first, other):
    assert box.report(stored(name))["findings"][0]["kind"] == other
    profile = json.loads(stored(name).read_text())
    for process in profile["processes"]:
        process["settings"]["for"] = question
    kinds = [finding["kind"] for finding in box.report(write_json(box, "asked.json", profile))["findings"]]
    assert kinds[0] == first and other in kinds
