"""Process trees: one profile for each process image, each with only its own work."""
import pytest

from harness import IN_NAMESPACE, PRELOADED, allocated, program, read_profile

PROCESSES = program("processes")


def heap_of(process):
    return tuple(process.total("heap", column) for column in ("alloc_count", "alloc_bytes", "live_bytes"))


@pytest.mark.parametrize("case", ["by_fork", "by_bare_fork", "by_clone", "by_returning_clone"])
def test_child_counts_only_its_own_work(box, case):
    parent, child = box.compare(PROCESSES, case).processes
    assert heap_of(parent) == (2, 2000, 2000)
    assert heap_of(child) == (1, 77, 77)
    assert (child["ppid"], child["forked_from"], child["run"]) == (parent["pid"], parent["id"], parent["run"])
    assert child["id"] != parent["id"] and child["command"] == parent["command"] == [str(PROCESSES), case]
    assert child["threads"][0]["tid"] == child["pid"]


@pytest.mark.parametrize("way, images", [("fork", 2), ("vfork", 2), ("posix_spawn", 2), ("system", 3), ("popen", 3)])
def test_launched_program(box, way, images):
    run = box.compare(PROCESSES, "launch", way)
    parent, *_, child = processes = run.processes
    assert len(processes) == images  # the stretch between fork and exec leaves no file; a shell does
    assert allocated(run, "parent_work") == (2, 2000, 2000)
    assert heap_of(child) == (1, 77, 77)
    assert (child["ppid"], child["run"], child["command"][1]) == (parent["pid"], parent["run"], "child_work")
    assert not list(box.ledgers.iterdir())


@pytest.mark.parametrize(
    "way", ["execl", "execlp", "execle", "execv", "execvp", "execve", "execvpe", "fexecve", "execveat"])
def test_program_that_execs_itself(box, way):
    before, after = box.compare(PROCESSES, "replace", way).processes
    assert (before["ending"], heap_of(before)) == ({"kind": "exec"}, (1, 1000, 1000))
    assert (after["pid"], after["run"], heap_of(after)) == (before["pid"], before["run"], (1, 77, 77))


def test_failed_exec_changes_nothing(box):
    process = box.compare(PROCESSES, "failing_exec").process
    assert (process["ending"], heap_of(process)) == ({"kind": "exit", "status": 0}, (2, 2000, 2000))


@pytest.mark.concurrent
def test_fork_while_threads_allocate(box):
    _, *children = box.profile(PROCESSES, "fork_while_allocating").processes
    assert [(heap_of(child), len(child["threads"])) for child in children] == [((1, 77, 77), 1)] * 20


@pytest.mark.concurrent
@pytest.mark.parametrize("events", [None, "+cpu"])
def test_exec_from_a_thread_while_another_allocates(box, events):
    run = box.profile(PROCESSES, "exec_from_thread", 10, EVENTS=events, CPU_HZ=1000)
    assert len(run.processes) == 11
    assert allocated(run, "child_work") == (11, 11 * 77, 11 * 77)


@pytest.mark.parametrize("more", [[], ["drop"]], ids=["same-user", "drops-privileges"])
def test_daemon_s_profile_is_where_it_started(box, more):
    box.profile(PROCESSES, "turn_daemon", *more, OUTPUT="relative/")
    live = box.folded(box.path / "relative", "live-bytes")
    assert (live.total("parent_work"), live.total("child_work")) == (1000, 77)


@pytest.mark.parametrize("output, folder", [(None, "."), ("out/", "out")])
def test_children_write_where_the_first_process_was_told_to(box, output, folder):
    (box.path / "elsewhere").mkdir()
    box.profile(PROCESSES, "child_elsewhere", OUTPUT=output)
    assert len(list((box.path / folder).glob("prof.*.json"))) == 3
    assert not list((box.path / "elsewhere").iterdir())


def test_one_file_named_for_a_whole_tree_loses_no_profile(box):
    run = box.profile("sh", "-c", f"'{PROCESSES}' replace execv; '{PROCESSES}' by_fork; true", OUTPUT="one.json")
    processes = [process for path in box.path.glob("*.json") for process in read_profile(path)]
    assert len({process["id"] for process in processes}) == 5
    assert read_profile(box.path / "one.json")[0]["pid"] == run.pid


@pytest.mark.parametrize("arguments", ["by_fork", "launch fork", "launch system"])
def test_children_can_be_left_out(box, arguments):
    run = box.compare(PROCESSES, *arguments.split(), CHILDREN=0)
    assert run.process["pid"] == run.pid
    assert allocated(run, "parent_work") == (2, 2000, 2000)


def test_separate_runs_have_separate_ids(box):
    first, second = (box.profile(PROCESSES, "child_work").process for _ in range(2))
    assert len({first["run"], second["run"]}) == len({first["id"], second["id"]}) == 2


def test_reused_pid_overwrites_nothing_and_pid_1_is_spared_its_signals(box):
    for _ in range(2):
        run = box.run(*IN_NAMESPACE, "--pid", "--fork", *PRELOADED, "sh", "-c", "kill -TERM $$; echo spared")
        assert run.stdout == "spared\n"
    processes = [process for path in (box.path / "out").iterdir() for process in read_profile(path)]
    assert [(process["pid"], process["ending"]["kind"]) for process in processes] == [(1, "exit")] * 2


def test_a_child_that_becomes_pid_1_is_spared_its_signals_too(box):
    box.run(*IN_NAMESPACE, *PRELOADED, PROCESSES, "child_is_pid_1")
    (child,) = read_profile(box.path / "out/prof.processes.1.json")
    assert child["ending"] == {"kind": "exit", "status": 0}


@pytest.mark.concurrent
def test_exit_while_another_thread_s_exec_fails(box):
    for _ in range(10):
        assert box.profile(PROCESSES, "exit_during_failing_exec", status=3).process["ending"]["kind"] == "exit"
