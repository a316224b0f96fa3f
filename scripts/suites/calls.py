"""Finds which of the library's exports a program called. calls.c does the recording."""
import subprocess
from pathlib import Path

from sandbox import BUILD, OUT, Ending

AUDIT = ["env", f"LD_AUDIT={BUILD}/calls.so"]


class Exports:
    def __init__(self, build: Path) -> None:
        """Compiles the audit module into `build`, and reads the symbols of the library there."""
        subprocess.run(["gcc", "-O2", "-shared", "-fPIC", "-D_GNU_SOURCE", f'-DMARKS_PATH="{OUT}/calls"',
                        "-o", build / "calls.so", Path(__file__).with_suffix(".c")], check=True)
        table = subprocess.check_output(["readelf", "--dyn-syms", "--wide", build / "preload/libprof.so"], text=True)
        rows = (line.split() for line in table.splitlines())
        # A wrapper's symbol versions count as one.
        self.names = {int(row[0].rstrip(":")): row[7].partition("@")[0]
                      for row in rows if len(row) > 7 and row[3] == "FUNC" and row[6] != "UND"}

    def called(self, ending: Ending) -> list[str]:
        return sorted({self.names[index] for index, mark in enumerate(ending.files.get("calls", b"")) if mark})
