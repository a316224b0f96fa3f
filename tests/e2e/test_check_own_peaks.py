"""Limits on the peak of a function or a thread."""
import pytest
from checking import budget, check, refusal
from harness import program

pytestmark = pytest.mark.quick

OWN_PEAKS = program("own_peaks")
MIB = 1 << 20
PEAKS = {"one_block": 30 * MIB, "in_turn": MIB, "all_at_once": 30 * MIB, "inlined_pairs": 3 * MIB, "maps_twice": MIB,
         "in*": 3 * MIB, "functions": 100 * MIB}


def limits(box, peaks, metric="peak-bytes", less=0):
    return budget(box, *({"function": name, "max": {metric: peak - less}} for name, peak in peaks.items()))


def figures(verdict):
    return [(entry["actual"], entry["error"]) for entry in verdict["checks"]]


@pytest.fixture(scope="module")
def stored_run(module_box):
    return module_box.profile(OWN_PEAKS, "functions").output


@pytest.mark.parametrize("events", ["heap", "+lifetimes"])
def test_a_functions_peak_is_kept_up_to_the_byte(box, events):
    verdict = check(box, *limits(box, PEAKS), "--", OWN_PEAKS, "functions", EVENTS=events, env={"TMPDIR": box.path})
    assert figures(verdict) == [(peak, 0) for peak in PEAKS.values()]
    assert not list(box.path.glob("libprof-*"))
    verdict = check(box, *limits(box, PEAKS, less=1), "--", OWN_PEAKS, "functions", status=1, EVENTS=events)
    assert len(verdict.failed) == len(PEAKS)
    assert verdict.culprits("peak-bytes of function all_at_once") == ["take_block"]


def test_mappings_count_in_a_functions_joint_peak(box):
    peaks = {"maps_twice": 9 * MIB, "in_turn": MIB}
    verdict = check(box, *limits(box, peaks, "peak-total-bytes"), "--", OWN_PEAKS, "functions")
    assert figures(verdict) == [(9 * MIB, 0), (MIB, 0)]


def test_a_filter_is_a_scope_too(box):
    verdict = check(box, "--max", "peak-bytes=1MiB", "--focus", "all_at_once", "--", OWN_PEAKS, "functions", status=1)
    assert figures(verdict) == [(30 * MIB, 0)]


@pytest.mark.concurrent
def test_a_peak_is_over_all_threads(box):
    scopes = [{"function": "hold_together"}, {"thread": "named-late"}, {"function": "churn"}]
    verdict = check(box, *budget(box, *({**scope, "max": {"peak-bytes": 4 * MIB}} for scope in scopes)), "--",
                    OWN_PEAKS, "threads")
    *together, (churned, error) = figures(verdict)
    assert together == [(4 * MIB, 0)] * 2
    assert 9000 < churned < 40000 and error == 0


def test_a_forked_child_has_peaks_of_its_own(box):
    peaks = {"in_turn": MIB, "all_at_once": 30 * MIB}
    assert figures(check(box, *limits(box, peaks), "--", OWN_PEAKS, "child", 0)) == [(MIB, 0), (30 * MIB, 0)]


def test_what_a_killed_child_did_not_list_is_not_taken_for_nothing(box):
    error = refusal(box, *limits(box, {"all_at_once": 20 * MIB}), "--", OWN_PEAKS, "child", 1)
    assert "between 1.00 MiB and 30.0 MiB" in error


def test_a_stored_profile_is_judged_where_its_bounds_decide(box, stored_run):
    decided = {name: PEAKS[name] for name in ("one_block", "in_turn", "functions")}
    assert figures(check(box, *limits(box, decided), stored_run)) == [(peak, 0) for peak in decided.values()]
    verdict = check(box, *limits(box, {"one_block": MIB}), stored_run, status=1)
    assert verdict.culprits("peak-bytes of function one_block") == ["one_block"]
    check(box, *limits(box, {"all_at_once": 30 * MIB}), stored_run)


@pytest.mark.parametrize("metric, name, limit", [
    ("peak-bytes", "all_at_once", 30 * MIB - 1), ("peak-bytes", "inlined_pairs", 3 * MIB),
    ("peak-total-bytes", "maps_twice", 9 * MIB - 1),
])
def test_a_limit_between_the_bounds_is_not_judged(box, stored_run, metric, name, limit):
    assert "check -- COMMAND" in refusal(box, *limits(box, {name: limit}, metric), stored_run)
