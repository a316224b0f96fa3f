"""The analyzer's own memory, gated by `analyzer check` with tests/analyzer-budget.json.

The input is generated and carries its names, so no figure depends on this machine's compiler or debug files.
"""
import json
import random

import pytest
from checking import check
from harness import ANALYZER, ROOT

pytestmark = pytest.mark.quick

BUDGET = ROOT / "tests/analyzer-budget.json"
STACKS = 20_000
FUNCTIONS = 1000


def write_profile(box, stack_count):
    # Only random() keeps its sequence from one Python to the next.
    draw = random.Random(1).random
    stacks, heap = [[-1, 0], [-1, 2]], []
    callers = [1]
    while len(stacks) < stack_count:
        stacks.append([callers[int(draw() * len(callers))], 2 + int(draw() * FUNCTIONS)])
        callers.append(len(stacks) - 1)
        stacks.append([callers[-1], 1])
        count = 1 + int(draw() * 100)
        heap.append([0, len(stacks) - 1, count, count * 64, 1, 64, 64])
    process = {
        "id": "1" * 32, "run": "2" * 32, "pid": 1, "program": "server", "ending": {"kind": "exit", "status": 0},
        "settings": {"events": ["heap"]}, "threads": [{"tid": 1, "name": "server"}],
        "modules": [{"path": "/nowhere/server", "build_id": "ab"}],
        "frames": ["[unknown]", "malloc", *([0, 16 * index] for index in range(FUNCTIONS))], "stacks": stacks,
        "heap": {"columns": "thread stack alloc_count alloc_bytes live_count live_bytes peak_bytes".split(),
                 "rows": heap},
        "names": {"strings": [*(f"function_{index}" for index in range(FUNCTIONS)), "server.c"],
                  "frames": {"columns": "frame function full_name file line named".split(),
                             "rows": [[2 + i, i, i, FUNCTIONS, i + 1, 1] for i in range(FUNCTIONS)]}},
    }
    (box.path / "large.json").write_text(json.dumps({"format": "libprof", "version": 1, "processes": [process]}))


COMMANDS = {
    "text": "-o out large.json",
    "folded": "--folded --metric alloc-bytes -o out large.json",
    "html": "--html -o out large.json",
    "save": "save -o out large.json",
    "diff": "diff -o out large.json large.json",
    "check": "check --baseline large.json -o out large.json",
}


def gate(box, name, status):
    """Each command runs under its own name, which the budget's limits choose."""
    (box.path / name).symlink_to(ANALYZER)
    # Before 2.76, GLib has an allocator of its own unless it is told otherwise.
    return check(box, "--budget", BUDGET, "--", f"./{name}", *COMMANDS[name].split(), status=status,
                 env={"G_SLICE": "always-malloc"})


@pytest.mark.parametrize("name", COMMANDS)
def test_the_analyzer_keeps_its_budget(box, name):
    write_profile(box, STACKS)
    assert gate(box, name, 0).named(f"peak-bytes of process {name}")["actual"] > 0


def test_the_budget_is_tight_enough_to_break(box):
    write_profile(box, 2 * STACKS)
    assert "peak-bytes of process text" in gate(box, "text", 1).failed
