"""The unwind rules that the processes of a run pass on to each other."""
import os
import signal

import pytest

from harness import CHECK_LIBRARY, assert_sound, stacks_checked, tool

OLD_S = 1000


def build(box, frame_bytes=256, build_id="sha1"):
    return box.compile("many_frames.c", "-O1", "-fomit-frame-pointer", f"-DFRAME_BYTES={frame_bytes}",
                       f"-Wl,--build-id={build_id}")


def start_shell(box, **options):
    """The first process of a run. It runs the program each time that it is told to."""
    script = 'while read line; do ./many_frames || exit; echo done; done'
    return box.start_profiled(tool("dash"), "-c", script, **options)


def run_once(shell):
    os.write(shell.stdin.fileno(), b"\n")
    assert shell.read_line() == "done"


def rules_files(box):
    return list(box.ledgers.glob("*.rules"))


def learn(box, **options):
    """Returns the shell and the file of rules, dated back so that a new one shows."""
    shell = start_shell(box, **options)
    run_once(shell)
    (rules,) = rules_files(box)
    os.utime(rules, (OLD_S, OLD_S))
    return shell, rules


def assert_exact(run, times):
    assert_sound(run)
    assert run.folded("alloc-count").total("__libc_start_main", "main", "allocate", "malloc") == 256 * times
    assert not list(run.box.ledgers.iterdir())


def test_a_later_process_has_the_same_stacks_without_learning(box):
    build(box)
    shell, rules = learn(box, preload=(CHECK_LIBRARY,))
    run_once(shell)
    assert rules.stat().st_mtime == OLD_S
    run = shell.finish()
    assert_exact(run, 2)
    assert stacks_checked(run) >= 512
    first, second = (sorted(str(process.frames(row["stack"])) for row in process.rows("heap"))
                     for process in run.processes if process["program"] == "many_frames")
    assert first == second


def link_to_copy(rules):
    rules.symlink_to(rules.rename(rules.parent.parent / "copy"))


def rewrite(change):
    return lambda rules: rules.write_bytes(change(rules.read_bytes()))


DAMAGES = {
    "emptied": rewrite(lambda data: b""),
    "cut": rewrite(lambda data: data[:len(data) // 2]),
    "extended": rewrite(lambda data: data + data),
    "oversized": lambda rules: os.truncate(rules, 1 << 30),
    "capacity": rewrite(lambda data: data[:8] + b"\xff" * 8 + data[16:]),
    "offsets": rewrite(lambda data: bytes(byte ^ 16 * (at % 24 == 0 and at > 0) for at, byte in enumerate(data))),
    "last bit": rewrite(lambda data: data[:-1] + bytes([data[-1] ^ 128])),
    "open to others": lambda rules: rules.chmod(0o666),
    "link": link_to_copy,
    "pipe": lambda rules: (rules.unlink(), os.mkfifo(rules)),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_file_that_is_not_sound_is_replaced(box, damage):
    build(box)
    shell, rules = learn(box)
    DAMAGES[damage](rules)
    os.utime(rules, (OLD_S, OLD_S), follow_symlinks=False)
    run_once(shell)
    assert rules.lstat().st_mtime != OLD_S
    assert_exact(shell.finish(), 2)


def test_another_runs_rules_are_not_used(box):
    build(box)
    shell, rules = learn(box)
    theirs = rules.read_bytes()
    shell.finish()
    shell, rules = learn(box)
    rules.write_bytes(theirs)
    run_once(shell)
    assert rules.read_bytes() != theirs
    assert_exact(shell.finish(), 2)


@pytest.mark.parametrize("build_id", ["sha1", "0x0123456789abcdef", "none"])
def test_a_program_that_is_rebuilt_during_the_run_gets_its_own_rules(box, build_id):
    shell = start_shell(box, preload=(CHECK_LIBRARY,))
    for frame_bytes in 256, 512:
        built = build(box, frame_bytes, build_id)
        time_s = frame_bytes if build_id.startswith("0x") else OLD_S  # only one thing tells the two apart
        os.utime(built, (time_s, time_s))
        run_once(shell)
    assert stacks_checked(shell.finish()) >= 512


def test_a_folder_that_others_can_write_to_gets_no_rules(box):
    build(box)
    box.ledgers.chmod(0o1777)
    shell = start_shell(box)
    run_once(shell)
    assert not rules_files(box)
    assert_exact(shell.finish(), 1)


def test_a_killed_runs_rules_go_when_it_is_recovered(box):
    build(box)
    shell, _ = learn(box)
    shell.stop(signal.SIGKILL).report()
    assert not list(box.ledgers.iterdir())


def test_the_next_run_removes_only_the_rules_of_runs_that_are_over(box):
    build(box)
    shell, rules = learn(box)
    box.profile(tool("true"))
    assert rules.exists()
    shell.stop(signal.SIGKILL)
    box.profile(tool("true"))
    assert not rules_files(box)
