"""What the trial needs to know of a test suite."""
import re
from abc import ABC, abstractmethod
from pathlib import Path

from sandbox import Ending

PASSED = "passed"

# Each test's outcome, by the test's name.
Outcomes = dict[str, str]


class Suite(ABC):
    """A suite is made of programs. Each runs in a sandbox of its own, and has one test or many."""

    name: str
    limit_s: int
    # Patterns for the programs that CI runs. Their outcomes must not depend on the machine's speed.
    quick: list[str]
    # Debian packages whose upgrade makes stored results stale.
    packages: list[str] = []
    # Whether a test that fails without libprof fails the trial.
    must_pass = False

    def __init__(self, files: Path) -> None:
        """`files` has what scripts/trial-suites fetched. The sandbox shows that folder as FILES."""
        self.files = files

    @abstractmethod
    def programs(self) -> list[str]:
        ...

    def prepare(self, program: str) -> None:
        """Builds the program, outside the sandbox."""

    @abstractmethod
    def command(self, program: str, profiler: list[str]) -> list[str]:
        """`profiler` goes in front of the command that is to be profiled."""

    @abstractmethod
    def outcomes(self, ending: Ending) -> Outcomes:
        ...

    def was_profiled(self, program: str, ending: Ending) -> bool:
        return ending.profiles > 0


def status_outcome(ending: Ending) -> Outcomes:
    return {"status": PASSED if ending.status == 0 else f"status {ending.status}"}


def tap_outcomes(ending: Ending) -> Outcomes:
    """Reads the Test Anything Protocol."""
    lines = re.findall(r"^(ok|not ok) \d+ (\S+)(?:.*# (SKIP|TODO))?", ending.text("stdout"), re.MULTILINE)
    outcomes = {name: remark.lower() or (PASSED if verdict == "ok" else "failed") for verdict, name, remark in lines}
    return outcomes | status_outcome(ending)
