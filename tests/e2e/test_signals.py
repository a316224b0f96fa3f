"""A host sees only its own handlers, and recording survives them."""
import signal

import pytest

from harness import PYTHON, allocated, assert_sound, program

SIGNALS = program("signals")


@pytest.mark.parametrize("events", [None, "+cpu"])
def test_dispositions_look_untouched(box, events):
    assert_sound(box.compare(SIGNALS, "dispositions", EVENTS=events))


def test_python_installs_its_interrupt_handler(box):
    script = "import signal\ntry: signal.raise_signal(signal.SIGINT)\nexcept KeyboardInterrupt: print('caught')"
    assert box.compare(PYTHON, "-c", script).stdout == "caught\n"


@pytest.mark.parametrize("case, status", [
    ("ignores_term", 0), ("collects_term", 0), ("handles_then_dies", -signal.SIGTERM),
    ("small_alternate_stack", -signal.SIGTERM)])
def test_host_deals_with_sigterm_itself(box, case, status):
    assert allocated(box.compare(SIGNALS, case, status=status), "afterwards") == (1, 40, 40)


def test_signal_ignored_by_the_parent_stays_ignored(box):
    run = box.compare("sh", "-c", "kill -HUP $$; echo alive",
                      preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    assert run.stdout == "alive\n"


@pytest.mark.parametrize("events", [None, "+cpu"])
def test_no_new_eintr(box, events):
    assert_sound(box.compare(SIGNALS, "no_new_interruptions", EVENTS=events, CPU_HZ=1000))


@pytest.mark.concurrent
@pytest.mark.parametrize("events", [None, "+cpu"])
def test_wrapped_calls_in_a_handler_that_interrupted_a_wrapper(box, events):
    run = box.profile(SIGNALS, "handler_interrupts_wrappers", EVENTS=events, CPU_HZ=1000)
    count = int(run.stdout)
    assert allocated(run, "main", "interrupted_work") == (count, count * 16, 0)
    assert run.folded("blocked").total("main", "afterwards", "usleep") >= 9000


@pytest.mark.concurrent
def test_leaving_a_wait_by_siglongjmp(box):
    run = box.profile(SIGNALS, "jumps_out_of_waits")
    blocked = run.folded("blocked")
    assert allocated(run, "main", "afterwards") == (1, 40, 40)
    assert blocked.total("main", "afterwards", "usleep") >= 9000
    assert blocked.total("abandoned_wait") <= int(run.stdout) / 1000 * 1.02
    assert "waiting" not in run.process["threads"][0]


@pytest.mark.concurrent
def test_fork_in_a_handler_that_interrupted_a_wrapper(box):
    run = box.profile(SIGNALS, "handler_forks")
    count = int(run.stdout)
    assert allocated(run, "interrupted_work") == (count, count * 16, 0)
