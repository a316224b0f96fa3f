"""`analyzer top`, on a real terminal."""
import os
import re
import shlex
import signal
import tempfile

import pytest

from harness import ANALYZER, program, tool, wait_until


class Terminal:
    """A tmux server of the test's own."""

    def __init__(self, box, socket):
        self.box = box
        self.socket = socket

    def tmux(self, *arguments, **options):
        return self.box.run(tool("tmux"), "-u", "-S", self.socket, "-f", "/dev/null", *arguments, **options).stdout

    def open(self, *arguments):
        command = shlex.join(map(str, (ANALYZER, "top", "--interval", "100ms", *arguments)))
        self.tmux("new-session", "-d", "-x", "120", "-y", "30", f"{command}; echo status $?; stty -a; exec cat",
                  env={"SHELL": "/bin/sh"})

    def text(self):
        return self.tmux("capture-pane", "-p")

    def shows(self, pattern):
        try:
            return wait_until(lambda: re.search(pattern, self.text(), re.MULTILINE), pattern)
        except AssertionError as error:
            raise AssertionError(f"{error}; the screen:\n{self.text()}") from None


@pytest.fixture
def job(box):
    job = box.start_profiled(program("watched"), "busy")
    assert job.read_line() == "ready"
    return job


@pytest.fixture
def top(box, job):
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        terminal = Terminal(box, f"{folder}/tmux")
        terminal.open(job.pid)
        yield terminal
        terminal.tmux("kill-server", status=None)


def test_it_shows_the_heap_the_locks_and_the_waits(top, job):
    top.shows(rf"^pid {job.pid} .*busy\nHeap 3\.\d+ MiB, peak 3\.\d+ MiB; allocating [\d.]+ .iB/s")
    top.shows(r"^waiter/\d+ .* 100% .* for queue_lock at wait_for_queue ")
    top.shows(r"^boss/\d+ .* in read at serve \(watched\.c:\d+\)")
    top.shows(r"^queue_lock .* held by boss, 1 waiting")
    top.shows(r"^hoard \(watched\.c:\d+\) +3\.00 MiB")
    os.write(job.stdin.fileno(), b"x" * 1049)
    top.shows(r"^hoard \(watched\.c:\d+\) +4\.00 MiB")


def test_a_contended_lock_is_red(top):
    top.shows("^queue_lock .* 1 waiting")
    wait_until(lambda: "\x1b[31mheld by boss" in top.tmux("capture-pane", "-p", "-e"), "the colour")


def test_it_sorts(top):
    top.shows("^waiter/")
    for key, order in [("n", r"\*THREAD.*\nboss.*\nchurner.*\nwaiter"), ("r", r"\^THREAD.*\nwaiter.*\nchurner.*\nboss"),
                       ("r", r"\*THREAD"), ("a", r"\*ALLOCATED/s.*\nchurner/(.*\n)+.*\*ALLOCATED/s.*\nchurn "),
                       ("m", r"\*LIVE.*\nboss/(.*\n)+.*\*LIVE.*\nhoard ")]:
        top.tmux("send-keys", key)
        top.shows(order)


def test_it_follows_the_terminals_size(top):
    top.shows("CALLS/s")
    for width, height in [(1, 1), (20, 4), (60, 10)]:
        top.tmux("resize-window", "-x", width, "-y", height)
    top.shows(r"^THREAD \(2 of 3\) +\*CPU +NOW\n(.*\n){6}q quit")
    top.shows(r"^q quit .*\.\.\.$")
    top.tmux("resize-window", "-x", 150, "-y", 40)
    top.shows(r"^THREAD +\*CPU +BLOCKED +ALLOCATED/s +LIVE +NOW\n(.*\n){35}q quit")


def test_it_pauses(top):
    top.shows("^Heap")
    top.tmux("send-keys", "p")
    title = top.shows(r"^\[paused\] .*")[0]
    top.tmux("send-keys", "n")
    top.shows(r"\*THREAD")
    assert title in top.text()


def test_it_outlives_the_process_and_restores_the_terminal(top, job):
    top.shows("^queue_lock")
    job.stop(signal.SIGKILL)
    top.shows(r"^\[ended\] (.*\n)+queue_lock")
    top.tmux("send-keys", "q")
    top.shows(r"^status 0\n(.*\n)+.* icanon .* echo ")


def test_it_refuses_what_it_cannot_watch(box, job):
    assert "needs a terminal" in box.analyzer("top", job.pid, status=2).stderr
    assert "needs one pid" in box.analyzer("top", status=2).stderr
    assert "does not run under libprof" in box.analyzer("top", os.getpid(), status=2).stderr


def test_it_shows_a_deadlock_with_another_process(box):
    job = box.start_profiled(program("causes"), "shared_deadlock")
    wait_until(lambda: box.analyzer("--pid", job.pid, status=None).status == 0, "its ledger")
    with tempfile.TemporaryDirectory() as folder:
        terminal = Terminal(box, f"{folder}/tmux")
        terminal.open(job.pid)
        try:
            terminal.shows(r"^Found a deadlock: causes/\d+ waits in shared_deadlock")
        finally:
            terminal.tmux("kill-server", status=None)
