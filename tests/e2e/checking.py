"""What the tests of `analyzer check` share."""
import json

from harness import ROOT, SOURCES, program

GROWING = program("growing")
SAMPLES = ROOT / "tests/samples"
RESULTS = ("passed", "failed", "cannot-judge")


class Verdict(dict):
    """What `check --json` prints."""

    @property
    def failed(self):
        return [entry["name"] for entry in self["checks"] if entry["result"] == "failed"]

    def named(self, name):
        (entry,) = [entry for entry in self["checks"] if entry["name"] == name]
        return entry

    def culprits(self, name):
        return [culprit["function"] for culprit in self.named(name)["culprits"]]


def check(box, *arguments, status=0, **options):
    run = box.analyzer("check", "--json", *arguments, status=None, **options)
    assert run.status == status, run.stdout + run.stderr
    verdict = Verdict(json.loads(run.stdout))
    assert verdict["result"] == RESULTS[status]
    assert bool(verdict["reasons"]) == (status == 2)
    return verdict


def refusal(box, *arguments, **options):
    """The message of a check that ends with status 2."""
    return box.analyzer("check", *arguments, status=2, **options).stderr


def save_baseline(box, *arguments, **options):
    """Writes memory.json, and returns what it holds."""
    box.analyzer("check", "--save-baseline", "memory.json", *arguments, **options)
    return json.loads((box.path / "memory.json").read_text())


def write_json(box, name, value):
    (box.path / name).write_text(json.dumps(value))
    return name


def budget(box, *limits):
    return "--budget", write_json(box, "budget.json", {"limits": limits})


def edited(box, run, **changes):
    """A copy of a one-process profile, with these keys replaced."""
    return write_json(box, "edited.json", {"format": "libprof", "version": 1, "processes": [run.process | changes]})


def line_of(text):
    """The one line of growing.c that holds the text."""
    lines = (SOURCES / "growing.c").read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if text in line]
    return number


def as_windows_saves_it(box, path):
    copy = box.path / f"windows-{path.name}"
    copy.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    return copy
