"""Puts several copies of the example server under wrk, so that a difference of one percent between them shows.

A shared machine changes its speed within a second, and wrk runs for no less. So each copy has a wrk of its own, all of
which are stopped but one, and they take brief turns.
"""
import math
import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from measure import Failure, wait_for_server

TURN_SECONDS = 0.01
WARM_UP_TURNS = 5
TURNS = 20  # few, since a process keeps its luck with the scheduler for a while; more rounds serve better


@dataclass
class Client:
    wrk: "subprocess.Popen[str]"
    requests: int = 0
    seconds: float = 0

    def sent(self) -> int:
        """wrk prints its count only at its end, but makes one write for each request."""
        fields = dict(line.split(": ") for line in Path(f"/proc/{self.wrk.pid}/io").read_text().splitlines())
        return int(fields["syscw"])

    def take_turn(self) -> tuple[int, float]:
        before, start = self.sent(), time.perf_counter()
        self.wrk.send_signal(signal.SIGCONT)
        time.sleep(TURN_SECONDS)
        self.wrk.send_signal(signal.SIGSTOP)
        seconds = time.perf_counter() - start
        os.waitid(os.P_PID, self.wrk.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        return self.sent() - before, seconds

    def finish(self) -> str:
        self.wrk.send_signal(signal.SIGCONT)
        while self.wrk.poll() is None:  # it ends only if the signal falls to its main thread
            self.wrk.send_signal(signal.SIGINT)
            time.sleep(TURN_SECONDS)
        return self.wrk.communicate()[0]


def find_server(folder: Path) -> tuple[int, str]:
    """Its stdout has its pid and then its address."""
    stdout = folder / "stdout"
    wait_for_server("http_server", lambda: len(stdout.read_text().split()) >= 2)
    pid, address = stdout.read_text().split()
    return int(pid), address


class HttpLoad:
    """A load for `copies` commands that are measured at once. Returns the seconds per request."""

    def __init__(self, copies: int, launcher: Sequence[str]) -> None:
        self.command = [*launcher, "wrk", "--threads=1", "--connections=32", "--duration=2m"]
        self.clients: list[Client] = []
        self.all_started = threading.Barrier(copies, self.take_turns)

    def take_turns(self) -> None:
        for turn in range(-WARM_UP_TURNS, TURNS):
            for client in self.clients[::-1] if turn % 2 else self.clients:
                requests, seconds = client.take_turn()
                if turn >= 0:
                    client.requests += requests
                    client.seconds += seconds
        self.clients.clear()

    def __call__(self, folder: Path) -> float:
        try:
            return self.run(*find_server(folder))
        except threading.BrokenBarrierError:
            return math.nan  # the copy that failed says why
        except BaseException:
            self.all_started.abort()
            raise

    def run(self, pid: int, address: str) -> float:
        client = Client(subprocess.Popen([*self.command, address], stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                                         text=True))
        try:
            client.wrk.send_signal(signal.SIGSTOP)
            self.clients.append(client)
            self.all_started.wait()
        finally:
            report = client.finish()
            os.kill(pid, signal.SIGTERM)
        total = re.search(r"(\d+) requests in", report)
        if not total or not 0 < client.requests <= int(total[1]) or "errors" in report or "Non-2xx" in report:
            raise Failure(f"wrk's requests failed: {report}")
        return client.seconds / client.requests
