"""The benchmark's instrument. No test here judges a speed."""
import random
import sys

import pytest

from harness import ROOT

sys.path.insert(0, str(ROOT / "bench"))
from estimate import Estimate, geometric_mean  # noqa: E402
from turns import Copy, Failure, run_in_turns  # noqa: E402


def test_intervals_hold_the_true_value_nineteen_times_in_twenty():
    draw = random.Random(1)

    def measure(value, rounds):
        return Estimate.mean([draw.gauss(value, value / 50) for _ in range(rounds)])

    for truth, figure in [(1.1, lambda: measure(1.1, 4)), (1 / 40, lambda: measure(0.1, 8) / measure(4, 3)),
                          (2, lambda: geometric_mean([measure(1, 8), measure(4, 8)]))]:
        intervals = (figure().interval() for _ in range(1000))
        assert 930 < sum(low <= truth <= high for low, high in intervals) < 980


@pytest.mark.parametrize("limit, verdict", [(1.0, "MISSED"), (1.09, "undecided"), (1.11, "undecided"), (1.2, "met")])
def test_only_the_whole_interval_gives_a_verdict(limit, verdict):
    assert Estimate.mean([1.08, 1.1, 1.12]).verdict(0, limit) == verdict
    assert Estimate.mean([1.1]).verdict(0, limit) == "undecided"


def copies(folder, *scripts):
    for index in range(len(scripts)):
        (folder / str(index)).mkdir()
    return [Copy(script, folder / str(index)) for index, script in enumerate(scripts)]


def test_copies_and_their_children_run_only_in_their_own_turns(tmp_path):
    script = "LC_ALL=C; (trap 'let turns++' CONT; while ((turns < 10)); do echo $EPOCHREALTIME; done) & wait"
    pair = copies(tmp_path, script, script)
    run_in_turns(pair)
    for copy in pair:
        times = [float(line) for line in (copy.folder / "stdout").read_text().split()]
        assert len(copy.turns) > 1 and 0 < copy.seconds(times[0], times[-1]) <= copy.seconds()
        assert sum(any(start <= time <= end for start, end in copy.turns) for time in times) > 0.9 * len(times)


def test_a_copy_that_fails_gives_no_time(tmp_path):
    with pytest.raises(Failure, match="no such luck"):
        run_in_turns(copies(tmp_path, "true", "echo no such luck >&2; exit 3"))
