"""PostgreSQL's regression and isolation tests. The server is profiled, and the tests reach it over TCP."""
import re

from sandbox import SCRIPTS, Ending
from suite import PASSED, Outcomes, Suite, status_outcome


class PostgreSQL(Suite):
    name = "postgresql"
    limit_s = 1800
    quick = ["types"]

    def programs(self) -> list[str]:
        return ["regress", "isolation", "types"]

    def command(self, program: str, profiler: list[str]) -> list[str]:
        return ["bash", f"{SCRIPTS}/postgresql.sh", program, *profiler]

    def outcomes(self, ending: Ending) -> Outcomes:
        # The first form is that of version 15, the second that of later ones.
        old = re.findall(r"^(?:test| +) (\S+) +\.\.\. (\w+)", ending.text("stdout"), re.MULTILINE)
        new = re.findall(r"^(ok|not ok) \d+ +[-+] (\S+)", ending.text("stdout"), re.MULTILINE)
        verdicts = old + [(name, verdict) for verdict, name in new]
        return {name: PASSED if verdict == "ok" else "failed" for name, verdict in verdicts} | status_outcome(ending)
