"""Hosts that are denied something, or that another tool is watching."""
import re
import signal

import pytest

from harness import LIBRARY, MS, PRELOADED, ROOT, allocated, assert_sound, program, read_profile, tool

SANDBOX = program("sandbox")
TABLE = (ROOT / "docs/recording.md").read_text().partition("### System calls")[2].partition("\n## ")[0]
ALWAYS, AT_THE_ENDS, WITH_SIGNALS, UNFILTERED = (re.findall(r"`(\w+)`", row)
                                                 for row in re.findall(r"^\|.*\| (`.*) \|$", TABLE, re.M))
LISTED = {*ALWAYS, *AT_THE_ENDS, *WITH_SIGNALS, *UNFILTERED}


@pytest.fixture(scope="module")
def numbers(module_box):
    macros = module_box.run(tool("gcc"), "-E", "-dM", "-", input="#include <sys/syscall.h>").stdout
    known = dict(re.findall(r"#define __NR_(\w+) (\d+)", macros))
    return lambda *names: [known[name] for name in names]


def test_the_manual_lists_the_system_calls_in_the_source():
    sources = [path for folder in ("preload", "common") for path in (ROOT / folder).rglob("*.[ch]")
               if path.parent.name != "jit" and path.name not in ("check.c", "sys.h")]
    assert {name for path in sources for name in re.findall(r"\bSYS\((\w+)", path.read_text())} == LISTED


def test_the_first_row_is_enough_while_a_program_runs(box, numbers):
    run = box.compare(SANDBOX, "allows_while_running", *numbers(*ALWAYS), status=-signal.SIGKILL)
    assert run.stdout == "done\n" and allocated(run, "branch")[0] == 2**14


@pytest.mark.parametrize("events, more", [(None, []), ("+cpu,+leaks", WITH_SIGNALS)])
def test_an_allow_list_from_the_manual(box, numbers, events, more):
    run = box.compare(SANDBOX, "allows", *numbers(*ALWAYS, *AT_THE_ENDS, *more), EVENTS=events)
    assert len(run.processes) == 2
    assert_sound(run)


@pytest.mark.parametrize("events, more", [(None, []), ("+cpu,+leaks", WITH_SIGNALS)])
def test_threads_under_their_own_filter_leave_the_profile_to_the_analyzer(box, numbers, events, more):
    run = box.compare(SANDBOX, "allows_with_a_thread", *numbers(*ALWAYS, *AT_THE_ENDS, *more), EVENTS=events)
    assert not run.files and allocated(run, "branch")[0] == 2**14
    assert [child["cause"] for child in run.process["unprofiled"]] == ["unread"]


def test_threads_under_an_inherited_filter_write_their_profile(box):
    run = box.run(SANDBOX, "kills_for_close_range", *PRELOADED, SANDBOX, "ends_with_a_thread")
    assert (run.stdout, run.stderr) == ("done\n", "") and len(list((box.path / "out").iterdir())) == 2


def test_a_shorter_allow_list_kills(box, numbers):
    box.profile(SANDBOX, "allows", *numbers(*set(LISTED) - {"getrusage"}), status=-signal.SIGSYS)


# The library makes the host's own calls of futex for it, when it unlocks a mutex.
@pytest.mark.parametrize("names", [[name] for name in sorted(LISTED - {"futex"})] + [LISTED - {"futex"}],
                         ids=lambda names: "".join(names) if len(names) == 1 else "all")
def test_a_call_that_fails_is_harmless(box, numbers, names):
    assert box.profile(SANDBOX, "denies", *numbers(*names), EVENTS="+cpu,+leaks").stdout == "done\n"


def test_without_getrusage_blocked_time_stays_and_the_report_warns(box, numbers):
    run = box.compare(SANDBOX, "denies", *numbers("getrusage"))
    assert run.folded("blocked").total("take_turns", "usleep") >= 10 * 2000
    assert any("getrusage was denied" in warning for warning in run.report()["warnings"])


@pytest.mark.parametrize("case", ["by_fork", "by_bare_fork", "by_clone", "by_returning_clone"])
def test_a_child_leaves_its_parent_s_ledger_alone_without_wipe_on_fork(box, case):
    box.run(SANDBOX, "without_wipe_on_fork", *PRELOADED, program("processes"), case)
    processes = [process for path in (box.path / "out").iterdir() for process in read_profile(path)]
    assert sorted(process.total("heap", "live_bytes") for process in processes) == [77, 2000]


@pytest.mark.parametrize("events", [None, "+cpu,+leaks"])
@pytest.mark.parametrize("by_syscall", [0, 1])
def test_a_host_that_forbids_the_tick_counter(box, by_syscall, events):
    run = box.compare(SANDBOX, "forbids_tick_counter", by_syscall, EVENTS=events)
    assert run.folded("blocked").total("sleep_in_scope", "usleep") >= 2 * 10000
    assert sum(row["time_ns"] for row in run.process.rows("counters") if row["name"] == "without") >= 20 * MS


@pytest.fixture(scope="module", params=["gcc", "clang"])
def watched(request, module_box):
    """Older runtimes do not start under a kernel that spreads addresses widely."""
    built = module_box.compile("racy.c", "-O2", "-fsanitize=thread", compiler=request.param, name=request.param)
    return tool("setarch"), "--addr-no-randomize", "env", f"LD_PRELOAD={LIBRARY}", "LIBPROF_OUTPUT=out/", built


@pytest.mark.concurrent
@pytest.mark.parametrize("events", [None, "+cpu", "+leaks"])
def test_thread_sanitizer_finds_no_race_of_ours(box, watched, events):
    run = box.run(*watched, "sound", EVENTS=events, CPU_HZ=2000)
    assert (run.stdout, run.stderr) == ("60000 60000\n", "")
    (process,) = [process for path in (box.path / "out").iterdir() for process in read_profile(path)]
    assert sum(lock["acquired"] for lock in process["locks"] if lock["kind"] == "rwlock") >= 60000
    assert len({thread["tid"] for thread in process["threads"]}) == len(process["threads"])


@pytest.mark.parametrize("case, finding", [("races", "data race"), ("inverts_order", "lock-order-inversion")])
def test_thread_sanitizer_still_finds_the_host_s_faults(box, watched, case, finding):
    assert f"ThreadSanitizer: {finding}" in box.run(*watched, case, status=66).stderr


@pytest.mark.slow
@pytest.mark.parametrize("events", [None, "+cpu,+leaks"])
@pytest.mark.parametrize("name", ["memcheck", "helgrind", "drd", "none"])
def test_valgrind_finds_no_error_of_ours(box, name, events):
    run = box.compare(tool("valgrind"), "--quiet", "--error-exitcode=9", f"--tool={name}", program("processes"),
                      "with_a_thread", EVENTS=events)
    assert run.stderr == "" and run.processes[-1]["ending"].items() >= {"kind": "exit", "status": 0}.items()
    if name == "none":
        assert allocated(run, "child_work") == (1, 77, 77)
    else:
        assert any("ran under valgrind" in warning for warning in run.report()["warnings"])
        assert "valgrind" in box.analyzer("check", "--max", "peak-bytes=1GiB", run.output, status=2).stderr
