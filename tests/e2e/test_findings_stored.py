"""What holds for every finding, on the stored corpus."""
import re

import corpus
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
