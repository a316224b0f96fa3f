"""Runs programs, and stores the results so that no run is repeated needlessly."""
import hashlib
import json
import shutil
import subprocess
import threading
import time
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import sandbox
from calls import Exports
from modes import NATIVE, PROFILERS
from suite import Outcomes, Suite

BUILT_FILES = ["preload/libprof.so", "analyzer/analyzer"]
LOG_BYTES = 1 << 16
NOT_FOUND = 127


@dataclass
class Run:
    outcomes: Outcomes
    started: bool
    timed_out: bool
    was_profiled: bool
    called: list[str]
    seconds: float


@cache
def versions(suite: Suite) -> str:
    return subprocess.check_output(["dpkg-query", "--show", "libc6", *suite.packages], text=True)


class Runs:
    def __init__(self, build: Path, files: Path, results: Path, scratch: Path) -> None:
        """Works on a copy of the build in `scratch`, so that rebuilding does not disturb the trial."""
        checksum = hashlib.sha256()
        for name in BUILT_FILES:
            (scratch / name).parent.mkdir()
            checksum.update(Path(shutil.copy(build / name, scratch / name)).read_bytes())
        scratch.chmod(0o755)
        self.build_checksum = checksum.hexdigest()
        self.exports = Exports(scratch)
        scripts = shutil.copytree(Path(__file__).parent, scratch / "scripts")
        self.folders = {sandbox.BUILD: scratch, sandbox.FILES: files, sandbox.SCRIPTS: scripts}
        self.results = results
        self.locks: dict[Path, threading.Lock] = {}

    def folder(self, suite: Suite, program: str, mode: str) -> Path:
        return self.results / suite.name / program / mode

    def get(self, suite: Suite, program: str, mode: str, attempt: int) -> Run:
        path = self.folder(suite, program, mode) / f"{attempt}.json"
        command = suite.command(program, PROFILERS[mode])
        inputs = [command, versions(suite), "" if mode == NATIVE else self.build_checksum]
        with self.locks.setdefault(path, threading.Lock()):
            if path.exists() and (stored := json.loads(path.read_text()))["inputs"] == inputs:
                return Run(**stored["run"])
            suite.prepare(program)
            start = time.monotonic()
            ending = sandbox.run(command, self.folders, suite.limit_s)
            run = Run(suite.outcomes(ending), ending.status != NOT_FOUND, ending.timed_out,
                      suite.was_profiled(program, ending), self.exports.called(ending), time.monotonic() - start)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".log").write_text("".join(
                f"==> {name}\n{ending.text(name)[-LOG_BYTES:]}\n" for name in ("stdout", "stderr", "report")))
            path.with_suffix(".new").write_text(json.dumps({"inputs": inputs, "run": asdict(run)}))
            path.with_suffix(".new").replace(path)
            return run
