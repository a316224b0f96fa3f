"""Database servers that answer a client on loopback. The answers are known, and `analyzer run` must give a report."""
import re

from sandbox import SCRIPTS, Ending
from suite import Outcomes, Suite, tap_outcomes

# For each server, its script and a function of its own that the report must name.
SERVERS = {
    "postgresql": (["postgresql.sh", "queries"], r"\bPostgresMain\b"),
    "mongod": (["mongod.sh"], r"\bmongo::"),
}


class Servers(Suite):
    name = "servers"
    limit_s = 600
    quick = ["postgresql"]
    must_pass = True

    def programs(self) -> list[str]:
        return list(SERVERS)

    def command(self, program: str, profiler: list[str]) -> list[str]:
        script, *arguments = SERVERS[program][0]
        return ["bash", f"{SCRIPTS}/{script}", *arguments, *profiler]

    def outcomes(self, ending: Ending) -> Outcomes:
        return tap_outcomes(ending)

    def was_profiled(self, program: str, ending: Ending) -> bool:
        return bool(re.search(SERVERS[program][1], ending.text("report")))
