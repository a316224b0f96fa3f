"""The lock-order event: deadlocks that have not happened yet."""
import re

import pytest

from harness import assert_sound, program

ORDERS = program("orders")
GATE = ("check", "--max", "lock-order-cycles=0")


@pytest.mark.parametrize("case, lengths", [
    ("inverted", [2]), ("gated", []), ("gated_only_sometimes", [2]), ("gated_by_readers", [2]), ("tried", []),
    ("only_read", []), ("ring", [7]), ("accounts 0", []), ("accounts 1", [2]), ("address_reused", []),
    ("regained", [2])])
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
