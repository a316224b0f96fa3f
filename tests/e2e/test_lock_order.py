"""The lock-order event: deadlocks that have not happened yet."""
import re

import pytest
from checking import check

from harness import assert_sound, program

ORDERS = program("orders")
GATE = ("check", "--max", "lock-order-cycles=0")


@pytest.mark.parametrize("case, lengths", [
    ("inverted", [2]), ("gated", []), ("gated_only_sometimes", [2]), ("gated_by_readers", [2]), ("tried", []),
    ("only_read", []), ("ring", [7]), ("accounts 0", []), ("accounts 1", [2]), ("address_reused", []),
    ("regained", [2]), ("held_before_sharing", []), ("taken_before_sharing", []),
    ("held_before_and_after_sharing", [2]),
    *[(f"shared_by {way}", [2]) for way in ("global", "unlock", "write", "post", "thread")],
    ("stack_reused 2 0", []), ("stack_reused 2 1", [2])])
def test_cycles(box, case, lengths):
    run = box.compare(ORDERS, *case.split(), EVENTS="+lock-order")
    report = run.report()
    assert [len(cycle["locks"]) for cycle in report["lock_order_cycles"]] == lengths
    assert report["totals"]["lock-order-cycles"] == len(lengths)
    assert_sound(run)


def test_a_cycle_has_both_stacks_and_survives_saving(box):
    run = box.profile(ORDERS, "inverted", EVENTS="lock-order")
    box.analyzer("save", "-o", "saved.json", run.output)
    report = box.report("saved.json")
    (cycle,) = report["lock_order_cycles"]
    assert sorted(cycle["locks"]) == ["first", "second"]
    assert {(order["held"], order["taken"], order["held_functions"][-3], order["functions"][-3])
            for order in cycle["stacks"]} == {("first", "second", "forwards", "forwards"),
                                              ("second", "first", "backwards", "backwards")}
    finding = report["findings"][0]
    assert (finding["kind"], finding["thread"]) == ("lock-order", "backwards")
    assert re.search("takes second while it holds first.*takes first while it holds second", finding["text"])


def test_check_gates_it(box):
    assert "lock-order-cycles" in box.analyzer(*GATE, "--", ORDERS, "inverted", status=1).stdout
    box.analyzer(*GATE, "--", ORDERS, "gated")


def test_check_does_not_pass_what_it_did_not_see(box):
    run = box.profile(ORDERS, "inverted")
    assert "lock-order-cycles" not in run.report()["totals"]
    assert "did not record the lock-order event" in box.analyzer(*GATE, run.output, status=2).stdout
    assert "lock_orders" in box.analyzer(*GATE, "--", ORDERS, "too_many", status=2).stdout


def test_a_local_mutex_in_a_hot_function_does_not_use_up_the_nests(box):
    box.analyzer(*GATE, "--", ORDERS, "stack_reused", 140000, 0)


def test_check_shows_both_locks_and_all_stacks(box):
    run = box.profile(ORDERS, "inverted", EVENTS="lock-order")
    (result,) = check(box, *GATE[1:], run.output, status=1)["checks"]
    assert result["cycles"] == run.report()["lock_order_cycles"]
    for options in [(), ("--markdown",), ("--junit",)]:
        text = box.analyzer(*GATE, *options, run.output, status=1).stdout
        assert sorted(re.findall(r"(took|asked for) (\w+) in\W+nest .*\n\W*(?:lt; )?(\w+)", text)) == [
            ("asked for", "first", "backwards"), ("asked for", "second", "forwards"),
            ("took", "first", "forwards"), ("took", "second", "backwards")]


@pytest.mark.parametrize("case, names, left", [
    ("inverted", ["forwards"], 0), ("inverted", ["^back"], 0), ("inverted", ["elsewhere"], 1),
    ("two_inversions", ["known_inversion"], 1), ("two_inversions", ["known_inversion", "new_inversion"], 0)])
def test_threadsanitizer_s_file_suppresses_a_cycle(box, case, names, left):
    others = "# ThreadSanitizer\nrace:*\nrace_top:*\nmutex:*\nthread:*\nsignal:*\ncalled_from_lib:libz.so\n"
    (box.path / "tsan.supp").write_text(others + "".join(f"deadlock:{name}\n" for name in names))
    run = box.profile(ORDERS, case, EVENTS="lock-order")
    verdict = check(box, *GATE[1:], "--suppressions", "tsan.supp", run.output, status=left)
    assert [(row["kind"], row["pattern"]) for row in verdict["suppressions"]] == [("deadlock", name) for name in names]
    report = run.report("--suppressions", "tsan.supp")
    assert len(report["lock_order_cycles"]) == report["totals"]["lock-order-cycles"] == left
    assert [finding["kind"] for finding in report["findings"]].count("lock-order") == left
