"""CPython's regression suite. A program is one of its modules."""
import subprocess
import sys
from collections import Counter
from xml.etree import ElementTree

from sandbox import OUT, Ending
from suite import PASSED, Outcomes, Suite, status_outcome


class CPython(Suite):
    name = "cpython"
    limit_s = 1800
    packages = [f"libpython3.{sys.version_info.minor}-testsuite"]
    quick = ["test_fcntl", "test_fileio", "test_mmap", "test_popen", "test_posix", "test_resource", "test_thread"]

    def programs(self) -> list[str]:
        return subprocess.check_output([sys.executable, "-m", "test", "--list-tests"], text=True).split()

    def command(self, program: str, profiler: list[str]) -> list[str]:
        return [*profiler, sys.executable, "-m", "test", "--verbose3", f"--junit-xml={OUT}/junit.xml", program]

    def outcomes(self, ending: Ending) -> Outcomes:
        outcomes: Outcomes = {}
        seen: Counter[str] = Counter()
        for case in ElementTree.fromstring(ending.text("junit.xml") or "<none/>").iter("testcase"):
            name = case.get("name", "").removeprefix("test.")
            seen[name] += 1
            faults = sorted({part.tag for part in case} & {"error", "failure", "skipped"})
            outcomes[name if seen[name] == 1 else f"{name}#{seen[name]}"] = " ".join(faults) or PASSED
        # Status 2 only repeats that a test failed.
        if ending.status == 2 and set(outcomes.values()) - {PASSED, "skipped"}:
            return outcomes | {"status": PASSED}
        return outcomes | status_outcome(ending)
