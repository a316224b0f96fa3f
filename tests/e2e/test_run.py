"""`analyzer run` stands in for its command, and leaves named profiles."""
import fcntl
import os
import pty
import re
import shutil
import signal
import termios
from pathlib import Path

import pytest

from harness import ANALYZER, BUILD, LIBRARY, program, read_profile, tool, wait_until

WATCHED = program("watched")


def run(box, *command, options=(), **keywords):
    result = box.analyzer("run", "-o", "out/", *options, "--", *command, **keywords)
    result.output = box.path / "out"
    return result


def start(box, *command, **keywords):
    job = box.start(ANALYZER, "run", "-o", "out/", "--", *command, **keywords)
    job.output = box.path / "out"
    assert job.read_line() == "ready"
    return job


def test_it_prints_a_summary_and_leaves_a_profile_that_needs_no_binary(box):
    shutil.copy(WATCHED, box.path)
    result = box.analyzer("run", "./watched", "exits", "0")
    (path,) = box.path.glob("prof.watched.*.json")
    assert result.stdout == ""
    assert re.search(r"hoard.*watched\.c:\d+", result.stderr) and f"analyzer {path.name}\n" in result.stderr
    (box.path / "watched").unlink()
    assert box.folded(path, "live-bytes").total("exits", "hoard", "malloc") == 12345


def test_the_commands_streams_and_arguments_are_its_own(box):
    result = run(box, "sh", "-c", 'cat; printf "[%s]" "$@"; echo oops >&2; ls /proc/self/fd', "sh", "-o", "--", "",
                 "-h", input="in\n")
    assert result.stdout == "in\n[-o][--][][-h]0\n1\n2\n3\n"
    assert result.stderr.startswith("oops\n")


@pytest.mark.parametrize("case, status, ending", [
    (("exits", 3), 3, {"kind": "exit", "status": 3}),
    (("exits_unseen",), 7, {"kind": "exit", "status": 7}),
    *((("raises", int(number)), -number, {"kind": "signal", "signal": number})
      for number in (signal.SIGKILL, signal.SIGSEGV, signal.SIGABRT, signal.SIGTERM, signal.SIGPIPE)),
])
def test_it_ends_as_the_command_did_and_records_how(box, case, status, ending):
    result = run(box, WATCHED, *case, status=status)
    assert result.process["ending"] == ending
    assert result.folded("live-bytes").total("hoard") == 12345
    assert "hoard" in result.stderr and not list(box.ledgers.iterdir())


def test_it_reports_every_process_of_its_run_and_no_other(box):
    earlier = run(box, WATCHED, "exits", "0").files
    before = earlier[0].read_bytes()
    result = run(box, "sh", "-c", f"{WATCHED} raises 9; {WATCHED} exits 0; true")
    assert "wrote 3 profiles" in result.stderr
    assert len({process["run"] for process in result.processes}) == 2
    assert earlier[0].read_bytes() == before


@pytest.mark.parametrize("output, pattern", [("one.json", "one*.json"), ("a [b]/%n/%p.out", "a*/*/*.out")])
def test_it_finds_the_profiles_of_any_output(box, output, pattern):
    result = box.analyzer("run", "-o", output, "--", "sh", "-c", f"{WATCHED} exits 0; true")
    assert "wrote 2 profiles" in result.stderr
    assert len(list(box.path.glob(pattern))) == 2


def test_it_mentions_a_process_that_outlives_the_command(box):
    os.mkfifo(box.path / "ready")
    job = box.start(ANALYZER, "run", "--", "sh", "-c", f"{WATCHED} listens >ready 2>&- & echo $!; read line <ready")
    pid = int(job.read_line())
    try:
        assert f"try analyzer --pid {pid}" in job.finish().stderr
    finally:
        os.kill(pid, signal.SIGKILL)


def test_signals_are_passed_on(box):
    job = start(box, WATCHED, "listens")
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1, signal.SIGRTMIN + 1):
        job.send_signal(number)
        assert int(job.read_line()) == number
    assert job.stop(signal.SIGTERM, status=0).stdout == f"{signal.SIGTERM:d}\n"


@pytest.fixture
def terminal():
    """The keyboard's end of a terminal, and the keywords that start a command on it."""
    keyboard, line = pty.openpty()
    yield keyboard, {"stdin": line, "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)}
    os.close(keyboard)
    os.close(line)


def test_ctrl_c_ends_the_command_and_the_summary_follows(box, terminal):
    job = start(box, WATCHED, "waits", **terminal[1])
    os.write(terminal[0], b"\x03")
    result = job.finish(-signal.SIGINT)
    assert result.process["ending"] == {"kind": "signal", "signal": signal.SIGINT} and "hoard" in result.stderr


def test_ctrl_c_arrives_once(box, terminal):
    job = start(box, WATCHED, "listens", **terminal[1])
    os.write(terminal[0], b"\x03")
    assert int(job.read_line()) == signal.SIGINT
    assert job.stop(signal.SIGTERM, status=0).stdout == f"{signal.SIGTERM:d}\n"


def test_killing_it_kills_the_command_and_loses_nothing(box):
    job = start(box, WATCHED, "listens")
    result = job.stop(signal.SIGKILL)
    wait_until(lambda: box.analyzer(result.output, status=None).status == 0, "the ledger's release")
    assert result.process["program"] == "watched"


def test_ignored_and_blocked_signals_are_inherited(box):
    def prepare():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
    command = ("grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status")
    assert run(box, *command, preexec_fn=prepare).stdout == box.run(*command, preexec_fn=prepare).stdout


def test_each_option_sets_its_variable(box):
    options = ("--events", "heap,cpu", "--sample-bytes", "64 kb", "--cpu-hz", "50", "--min-wait", "1ms", "--max-wait",
               "2 s", "--delay", "1us", "--duration", "1min", "--depth", "7", "--children", "0", "--ledger-dir", "here")
    result = run(box, "sh", "-c", "ls here; true", options=options, DEPTH=9)
    assert result.process["settings"] == {
        "events": ["heap", "cpu"], "sample_bytes": 64000, "cpu_hz": 50, "min_wait_ns": 10**6, "max_wait_ns": 2 * 10**9,
        "delay_ns": 1000, "duration_ns": 60 * 10**9, "depth": 7}
    assert result.stdout.endswith(".ledger\n")


@pytest.mark.parametrize("options, message", [
    (("--events", "heap,lcoks"), "--events"), (("--sample-bytes", "lots"), "--sample-bytes"),
    (("--delay", "5"), "--delay"), (("--depth", "0"), "--depth"), (("--children", "2"), "--children"),
    (("--min-wait", "2s", "--max-wait", "1s"), "--min-wait"), (("--dpeth", "3"), "did you mean '--depth'"),
    (("-o", ""), "--output"), (("-o", "/dev/null/folder/"), "/dev/null/folder"), (("stray", "--depth"), None),
])
def test_a_bad_option_stops_it_before_the_command_starts(box, options, message):
    result = box.analyzer("run", "--top", "3", *options, "--", "touch", "started", status=125)
    assert (message or "") in result.stderr and result.stderr.count("\n") == 1
    assert not (box.path / "started").exists()


def test_a_command_that_cannot_start(box):
    assert "needs a command" in box.analyzer("run", status=125).stderr
    assert "no-such-program: No such file" in run(box, "no-such-program", status=127).stderr
    (box.path / "text").write_text("true")
    assert "Permission denied" in run(box, "./text", status=126).stderr


def test_it_keeps_the_users_preload(box):
    result = run(box, "sh", "-c", "echo $LD_PRELOAD", env={"LD_PRELOAD": "libjemalloc.so.2"})
    assert result.stdout == f"{LIBRARY}:libjemalloc.so.2\n"
    assert "jemalloc" in result.process["allocator"]


def test_it_finds_its_library_in_a_moved_prefix(box):
    box.run(tool("meson"), "install", "-C", BUILD, "--no-rebuild", "--destdir", box.path / "my prefix")
    (installed,) = (box.path / "my prefix").rglob("bin/analyzer")
    (library,) = (box.path / "my prefix").rglob("libprof.so")
    result = box.run(installed, "run", "-o", "out.json", "--", "cat", "/proc/self/maps")
    assert str(library) in result.stdout and read_profile(box.path / "out.json")
    library.unlink()
    assert str(library) in box.run(installed, "run", "true", status=125).stderr


def test_a_static_program_gets_a_warning_and_still_runs(box):
    binary = box.compile("watched.c", "-static")
    assert "statically linked" in run(box, binary, "exits", "4", status=4).stderr
    script = box.path / "script"
    script.write_text(f"#!{binary} exits_unseen\n")
    script.chmod(0o755)
    assert f"{binary} is statically linked" in run(box, script, status=7).stderr


def test_a_program_with_its_own_malloc_gets_a_warning(box):
    source = box.path / "own.c"
    source.write_text("void *__libc_malloc(unsigned long);\n"
                      "void *malloc(unsigned long size) { return __libc_malloc(size); }\n"
                      "int main(void) { return !malloc(1); }\n")
    assert re.search("own.* malloc", run(box, box.compile(source)).stderr.replace("\n", " "))


# Only root can give a file to another user.
if os.geteuid() == 0:
    def test_a_setuid_program_gets_a_warning(box):
        binary = Path(shutil.copy(WATCHED, box.path))
        os.chown(binary, 65534, 65534)
        binary.chmod(0o4755)
        result = run(box, binary, "exits", "0")
        assert ("is setuid" in result.stderr) == (not result.files)


def test_one_file_stands_for_its_whole_run(box):
    """As when python3 is a version manager's shell script."""
    (box.path / "shim").write_text(f"#!/bin/sh\nfor i in 1 2 3 4; do /bin/true; done\n"
                                   f"{program('watched')} exits 0\ntrue\n")
    (box.path / "shim").chmod(0o755)
    for _ in range(2):  # the first run's other files stay
        result = box.analyzer("run", "-o", "py.json", "--", "./shim")
    assert result.stderr.endswith("wrote 6 profiles; for more, run: analyzer py.json\n")
    assert len(list(box.path.glob("py*.json"))) == 11
    assert box.folded("py.json", "live-bytes").total("hoard") == 12345
    assert [len(box.report("py.json", *flags)["processes"]) for flags in ([], ["--alone"])] == [6, 1]
    assert len(box.report(next(box.path.glob("py.*.json")))["processes"]) == 1


@pytest.mark.parametrize("question, events", [
    ("memory", {"leaks", "retention", "lifetimes"}), ("latency", {"cpu", "wall", "trace"}),
    ("hang", {"lock-order", "cpu", "wall"})])
def test_a_question_chooses_the_events(box, question, events):
    box.analyzer("run", "--for", question, "--events", "-python", "-o", "out.json", "--", "true")
    (process,) = box.report("out.json")["processes"]
    assert set(process["settings"]["events"]) == {"heap", "mmap", "locks", "blocking"} | events
    assert process["settings"]["for"] == question


def test_a_misspelt_question_runs_nothing(box):
    run = box.analyzer("run", "--for", "memroy", "--", "echo", "ran", status=125)
    assert "'memory'" in run.stderr and not run.stdout
