"""The library's signals run on a stack of its own, and the host's where they would have."""
import signal

import pytest

from harness import PYTHON, allocated, assert_sound, program, tool

STACKS = program("signal_stacks")
SAMPLED = {"EVENTS": "+cpu", "CPU_HZ": 1000}


@pytest.mark.parametrize("case", ["unused_tiny_stack", "small_fiber", "busy_handler"])
def test_samples_need_none_of_the_host_s_stack(box, case):
    samples = box.compare(STACKS, case, **SAMPLED).folded("cpu")
    assert samples.total("compute") > samples.total() / 2 > 0


def test_a_sample_in_a_handler_has_the_whole_stack(box):
    assert box.profile(STACKS, "busy_handler", **SAMPLED).folded("cpu").total("main", "busy_handler", "compute") > 0


@pytest.mark.concurrent
def test_the_leak_scan_stops_a_thread_on_a_small_fiber(box):
    assert box.compare(STACKS, "exit_beside_small_fiber", EVENTS="+leaks").process["leak_scan"]["status"] == "done"


@pytest.mark.parametrize("events", [None, "+cpu"])
def test_a_fatal_signal_spares_a_tiny_alternate_stack(box, events):
    run = box.compare(STACKS, "dies_beside_tiny_stack", status=-signal.SIGTERM, EVENTS=events)
    assert run.process["ending"] == {"kind": "signal", "signal": signal.SIGTERM}
    assert allocated(run, "dies_beside_tiny_stack") == (1, 40, 40)


@pytest.mark.parametrize("events", [None, "+cpu", "+leaks"])
@pytest.mark.parametrize("case", ["where_handlers_run", "disarms"])
def test_handlers_cannot_tell(box, case, events):
    assert "on its own stack" in box.compare(STACKS, case, EVENTS=events).stdout


def test_nor_can_those_of_a_child_that_is_left_out(box):
    box.compare(STACKS, "where_handlers_run", CHILDREN=0, **SAMPLED)


def test_a_handler_that_returns_on_another_thread(box):
    assert box.compare(STACKS, "handler_changes_thread", **SAMPLED).process.total("cpu", "samples") > 0


@pytest.mark.concurrent
def test_signals_of_both_kinds_in_any_order(box):
    assert box.compare(STACKS, "signal_storm", **SAMPLED).folded("cpu").total("signal_storm") > 0


@pytest.mark.parametrize("case, status", [("survives_overflow", 0), ("overflows_with_no_stack", -signal.SIGSEGV)])
def test_stack_overflow(box, case, status):
    assert box.compare(STACKS, case, status=status, **SAMPLED).stdout == ("" if status else "survived\n")


def test_a_cancelled_thread_cleans_up_with_its_own_mask(box):
    assert box.compare(STACKS, "cancels", **SAMPLED).stdout == "blocked: 1 0\n" * 2


def test_a_handler_has_the_mask_of_the_wait_that_it_interrupts(box):
    assert box.compare(STACKS, "waits_with_a_mask", **SAMPLED).stdout == "011 " * 5 + "101 "


def test_stacks_go_with_their_threads(box):
    assert len(box.compare(STACKS, "threads_come_and_go", **SAMPLED).process["threads"]) == 501


def test_python_s_fault_handler_reports_an_overflow(box):
    script = "import faulthandler; faulthandler.enable(); faulthandler._stack_overflow()"
    run = box.profile(PYTHON, "-c", script, status=-signal.SIGSEGV, **SAMPLED)
    assert "Fatal Python error: Segmentation fault" in run.stderr


@pytest.mark.slow
@pytest.mark.parametrize("stressor", ["sigsegv", "context", "stack"])
def test_stress_ng(box, stressor):
    run = box.profile(tool("stress-ng"), f"--{stressor}=1", "--timeout=1", **SAMPLED)
    assert "successful run" in run.stderr + run.stdout and "unsuccessful" not in run.stderr + run.stdout


@pytest.mark.slow
def test_qemu_user(box):
    guest = box.compile("signal_stacks.c", "-static", "-O2", compiler="aarch64-linux-gnu-gcc")
    if "INTERP" not in box.run(tool("readelf"), "--program-headers", tool("qemu-aarch64")).stdout:  # from Debian 13 on
        assert "statically linked" in box.analyzer("run", "--", tool("qemu-aarch64"), guest, "small_fiber",
                                                   status=None).stderr
        return
    run = box.compare(tool("qemu-aarch64"), guest, "small_fiber", **SAMPLED)
    assert run.process.total("cpu", "samples") > 0
    assert_sound(run)
