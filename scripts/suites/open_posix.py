"""The Open POSIX Test Suite's conformance tests. A program is one test, and its exit status is the outcome."""
import subprocess
import threading
from pathlib import Path

from sandbox import FILES, Ending
from suite import Outcomes, Suite, status_outcome

# The flags of the suite's Makefile, without -Werror.
COMPILER = ["gcc", "-O2", "-w", "-std=gnu99", "-D_POSIX_C_SOURCE=200112L", "-D_GNU_SOURCE"]


class OpenPosix(Suite):
    name = "posix"
    limit_s = 200
    quick = ["fork/[246]-1", "mmap/[1-3]-1", "mq_send/1-1", "mq_timedsend/[12]-1", "pthread_atfork/1-1",
             "pthread_cleanup_push/1-1", "pthread_exit/[23]-1", "pthread_mutex_trylock/[34]-1",
             "pthread_rwlock_destroy/1-1", "pthread_sigmask/[4-7]-1", "pthread_spin_destroy/1-1", "raise/[12]-1",
             "sem_timedwait/1-1", "sigaction/[1-468]-1", "sigaltstack/[1-9]-1", "signal/*", "sigset/[1-5]-1",
             "sigwaitinfo/[25]-1"]

    def __init__(self, files: Path) -> None:
        super().__init__(files)
        self.root = files / "posix"
        self.sources = {str(path.relative_to(folder).with_suffix("")): path
                        for suffix in ("sh", "c") for folder in self.root.glob("conformance/[bi]*")
                        for path in folder.rglob(f"[0-9]*-[0-9]*.{suffix}")}
        self.helpers_lock = threading.Lock()

    def programs(self) -> list[str]:
        return sorted(self.sources)

    def compile(self, source: Path) -> None:
        # These rely on an <aio.h> that includes more than glibc's does.
        headers = ["-include", "fcntl.h", "-include", "signal.h"] if source.match("*/?io_*/*") else []
        if source.suffix == ".c" and not source.with_suffix(".test").exists():
            # One that does not build is reported as left out.
            subprocess.run([*COMPILER, *headers, f"-I{self.root}/include", source, "-o", source.with_suffix(".test"),
                            "-lpthread", "-lrt", "-lm"], capture_output=True)

    def prepare(self, program: str) -> None:
        self.compile(self.sources[program])
        with self.helpers_lock:
            for helper in self.sources[program].parent.glob("*-buildonly.c"):
                self.compile(helper)

    def command(self, program: str, profiler: list[str]) -> list[str]:
        source = self.sources[program].relative_to(self.root)
        test = ["sh", str(source)] if source.suffix == ".sh" else [str(source.with_suffix(".test"))]
        # Tests name their helpers by paths from the suite's root.
        return ["sh", "-c", f'ln -s {FILES}/posix/conformance . && exec "$@"', "-", *profiler, *test]

    def outcomes(self, ending: Ending) -> Outcomes:
        return status_outcome(ending)
