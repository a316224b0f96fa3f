"""GLib's installed tests."""
import configparser
import shlex
from pathlib import Path

from sandbox import Ending
from suite import Outcomes, Suite, tap_outcomes

DESCRIPTIONS = Path("/usr/share/installed-tests/glib")

ARGUMENTS = {
    # A failed test ends its program. This one expects EACCES in /usr, where the sandbox gives EROFS.
    "fileutils": ["-s", "/fileutils/mkdir-with-parents"],
    # The names of these programs' tests have a random number in them.
    **dict.fromkeys(("queue", "sequence"), ["--seed", "R02S" + "1" * 32]),
}


class GLib(Suite):
    name = "glib"
    limit_s = 600
    packages = ["libglib2.0-tests"]
    quick = ["environment", "fileutils", "gdbus-peer-object-manager", "inet-address", "io-channel", "keyfile",
             "mappedfile", "private", "spawn-singlethread", "thread", "unix-fd"]

    def programs(self) -> list[str]:
        return sorted(path.stem for path in DESCRIPTIONS.glob("*.test"))

    def command(self, program: str, profiler: list[str]) -> list[str]:
        description = configparser.ConfigParser(interpolation=None)
        description.read(DESCRIPTIONS / f"{program}.test")
        return [*profiler, *shlex.split(description["Test"]["Exec"]), *ARGUMENTS.get(program, [])]

    def outcomes(self, ending: Ending) -> Outcomes:
        return tap_outcomes(ending)
