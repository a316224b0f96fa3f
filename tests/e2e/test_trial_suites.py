"""How scripts/trial-suites judges. .ci/run runs the suites themselves."""
import sys

import pytest

from harness import ROOT

sys.path.insert(0, str(ROOT / "scripts/suites"))
from runs import Run  # noqa: E402
from verdict import compare  # noqa: E402

PASS, FAIL, CRASH = {"a": "passed", "b": "passed"}, {"a": "passed", "b": "failed"}, {"a": "passed"}


def verdict(native, profiled, was_profiled=True, **options):
    """Each side has the outcomes of its attempts, of which the last repeats."""
    def get(mode, attempt):
        attempts = native if mode == "native" else profiled
        return Run(attempts[min(attempt, len(attempts)) - 1], True, False, was_profiled, [], 0)

    return compare("suite/program", "default", get, **options)


@pytest.mark.parametrize("native, profiled, different, flaky", [
    ([PASS], [PASS], 0, 0), ([FAIL], [FAIL], 0, 0),
    ([PASS], [FAIL], 1, 0), ([FAIL], [PASS], 1, 0), ([PASS], [CRASH], 1, 0), ([PASS], [CRASH, FAIL], 1, 0),
    ([PASS], [FAIL, PASS], 0, 1), ([PASS, PASS, FAIL], [FAIL], 0, 1),
])
def test_a_test_differs_if_the_sides_never_agree(native, profiled, different, flaky):
    result = verdict(native, profiled)
    assert (result.compared, len(result.different), len(result.flaky)) == (2, different, flaky)


def test_a_native_run_that_fails_by_chance_does_not_hide_that_the_program_passes():
    assert verdict([{"a": "failed"}, {"a": "passed"}], [{"a": "passed"}]).passed_natively == 1


def test_a_run_without_a_profile_proves_nothing():
    assert verdict([PASS], [PASS], was_profiled=False).different == ["suite/program: no profile was written"]


def test_a_server_must_answer_rightly_on_both_sides():
    assert verdict([FAIL], [FAIL], must_pass=True).different == ["suite/program: fails without libprof"]
