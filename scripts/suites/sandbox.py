"""Runs a command where it cannot affect the machine.

The command has no privileges, and its own processes, IPC and network, with loopback only. It can write only to
tmpfs mounts of a fixed size, and whatever it leaves running ends with it.
"""
import io
import os
import subprocess
import tarfile
from dataclasses import dataclass
from pathlib import Path

# Folders inside the sandbox.
FILES = "/opt/files"
SCRIPTS = "/opt/scripts"
BUILD = "/opt/build"
OUT = "/run/out"
PROFILES = "/run/profiles/"

TMPFS_BYTES = {"/tmp": 3 << 30, "/var/tmp": 1 << 28, "/dev/shm": 2 << 30, OUT: 1 << 26, PROFILES: 3 << 30}
ENVIRONMENT = {"PATH": "/usr/bin:/bin:/usr/sbin", "HOME": "/tmp/home", "LANG": "C.UTF-8"}

# What is in OUT comes back as an archive on stdout.
SUPERVISOR = f"""
mkdir /tmp/home /tmp/work && cd /tmp/work || exit
timeout --verbose --signal=KILL "$0" sh -c 'exec "$@" 2>{OUT}/stderr' - "$@" >{OUT}/stdout 2>/tmp/home/.timeout
echo $? $(grep -c '^timeout: sending' /tmp/home/.timeout) $(find {PROFILES} -name '*.json' | wc -l) >&2
tar -c -C {OUT} . 2>/dev/null
"""


class Failure(Exception):
    """The trial itself could not go on."""


@dataclass
class Ending:
    status: int
    timed_out: bool
    profiles: int
    files: dict[str, bytes]

    def text(self, name: str) -> str:
        return self.files.get(name, b"").decode(errors="replace")


def has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY))
    except OSError:
        return False
    return True


def isolation(folders: dict[str, Path]) -> list[str]:
    words = ["bwrap", "--unshare-net", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--hostname", "localhost",
             "--die-with-parent", "--proc", "/proc", "--dev", "/dev"]
    # This keeps tests away from the terminal. It is not done without need, since nice has no effect between sessions.
    if has_terminal():
        words.append("--new-session")
    for name in ("/usr", "/etc", "/sys", "/bin", "/sbin", "/lib", "/lib64"):
        words += ["--symlink", os.readlink(name), name] if os.path.islink(name) else ["--ro-bind-try", name, name]
    for name in ("/opt", "/run", "/var"):
        words += ["--dir", name]
    for name, folder in folders.items():
        words += ["--ro-bind", str(folder), name]
    for name, size in TMPFS_BYTES.items():
        words += ["--perms", "1777", "--size", str(size), "--tmpfs", name]
    # Reading libc's debug file would take `analyzer run` longer than most tests take.
    if os.path.isdir("/usr/lib/debug"):
        words += ["--tmpfs", "/usr/lib/debug"]
    words += ["--remount-ro", "/"]
    if os.geteuid() == 0:
        words += ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "--inh-caps=-all"]
        # Each user namespace has its own count of processes. Root's files look like nobody's there, hence `daemon`.
        words += ["unshare", "--map-user=daemon", "--map-group=daemon"]
    return words + ["prlimit", "--core=0", "--rtprio=0", "--nproc=2048", "env", "--default-signal"]


def run(command: list[str], folders: dict[str, Path], limit_s: int) -> Ending:
    """`folders` gives the machine's folder for each of FILES, SCRIPTS and BUILD."""
    done = subprocess.run([*isolation(folders), "sh", "-c", SUPERVISOR, str(limit_s), *command],
                          env=ENVIRONMENT, stdin=subprocess.DEVNULL, capture_output=True)
    try:
        status, timed_out, profiles = map(int, done.stderr.splitlines()[-1].split())
        with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
            files = {Path(member.name).name: file.read() for member in archive if (file := archive.extractfile(member))}
    except (IndexError, ValueError, tarfile.TarError):
        raise Failure(f"the sandbox of `{' '.join(command)}` ended with status {done.returncode}: "
                      f"{done.stderr.decode(errors='replace')}") from None
    return Ending(status, bool(timed_out), profiles, files)
