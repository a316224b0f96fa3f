"""Runs several copies of a program at once, and lets only one of them have the machine at a time.

A shared machine changes its speed within a second, so two runs, one after the other, can differ by half. Copies that
take brief turns meet the same speeds.
"""
import os
import select
import signal
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

TURN_SECONDS = 0.01
MAX_SECONDS = 300


class Failure(Exception):
    """A command did not do its work, so its time means nothing."""


@dataclass
class Copy:
    """A shell script and all that it starts, as one process group. Its output goes to files in `folder`."""
    script: str
    folder: Path
    pace: float = 1  # lengthens its turns, so that a slower copy keeps in step with the others
    turns: list[tuple[float, float]] = field(default_factory=list)

    def start(self) -> None:
        with (self.folder / "stdout").open("w") as out, (self.folder / "stderr").open("w") as err:
            self.shell = subprocess.Popen(["bash", "-c", f"set -o pipefail; kill -STOP $$\n{self.script}"],
                                          cwd=self.folder, stdin=subprocess.DEVNULL, stdout=out, stderr=err,
                                          start_new_session=True)
        os.waitid(os.P_PID, self.shell.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        self.ended = os.pidfd_open(self.shell.pid)

    def take_turn(self) -> bool:
        """Returns whether there is more to do."""
        start = time.time()
        os.killpg(self.shell.pid, signal.SIGCONT)
        done = bool(select.select([self.ended], [], [], TURN_SECONDS * self.pace)[0])
        os.killpg(self.shell.pid, signal.SIGSTOP)
        self.turns.append((start, time.time()))
        return not done

    def end(self) -> None:
        os.killpg(self.shell.pid, signal.SIGKILL)
        os.close(self.ended)
        self.shell.wait()

    def seconds(self, start: float = 0, end: float = float("inf")) -> float:
        """How long it had the machine between two readings of the real-time clock."""
        return sum(max(min(stop, end) - max(begin, start), 0) for begin, stop in self.turns)

    def errors(self) -> str:
        return (self.folder / "stderr").read_text(errors="replace")[-500:]


def run_in_turns(copies: Sequence[Copy]) -> None:
    started: list[Copy] = []
    give_up = time.monotonic() + MAX_SECONDS
    try:
        for copy in copies:
            copy.start()
            started.append(copy)
        running = list(copies)
        while running and time.monotonic() < give_up:
            running = [copy for copy in running if copy.take_turn()]
    finally:
        for copy in started:
            copy.end()
    for copy in copies:
        if copy.shell.returncode:
            raise Failure(f"`{copy.script}` failed or ran too long: {copy.errors()}")
