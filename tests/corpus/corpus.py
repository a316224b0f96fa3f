"""Holds the first finding on each entry's profile, stored or fresh, to the entry's labels. See README.md."""
import argparse
import contextlib
import json
import lzma
import os
import pwd
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

CORPUS = Path(__file__).resolve().parent
ROOT = CORPUS.parent.parent
STORE = CORPUS / "profiles"
BUILD = Path(os.environ.get("LIBPROF_BUILD", ROOT / "build-test")).resolve()
LIBRARY = BUILD / "preload/libprof.so"
ANALYZER = Path(os.environ.get("LIBPROF_ANALYZER", BUILD / "analyzer/analyzer"))

FOLDERS = ("planted", "healthy", "held_out", "real")
COMPILERS = {
    ".c": ["gcc", "-O2", "-g", "-pthread", "-D_GNU_SOURCE"],
    ".cpp": ["g++", "-O2", "-g", "-pthread", "-std=gnu++20"],
    ".rs": ["rustc", "-C", "opt-level=2", "-g", "--edition", "2021"],
}
LABEL = re.compile(r"^[\s/*#!]*(function|kind|text|events|cpus|stop|flags): +(.*?)\s*(?:\*/)?$", re.MULTILINE)
FIRST_COMMENT = re.compile(r"\s*/\*.*?\*/|(?:\s*(?://|#)[^\n]*\n)+", re.DOTALL)
WAITING = {"deadlock", "hang", "spike", "lock", "stall", "bottleneck", "starvation", "lock-order"}
PROGRAM_SECONDS, SCENARIO_SECONDS = 30, 180
# The entries whose stored profile the analyzer gets wrong, with the first finding's kind.
KNOWN_MISSES = {"hang_forgotten_unlock": "hang", "lost_completion": "idle", "shard_ring": "hang"}


class RunError(Exception):
    """An entry did not build, run or leave a profile, so there is no report to judge."""


@dataclass
class Entry:
    path: Path
    labels: dict

    @property
    def name(self):
        return self.path.stem

    @property
    def folder(self):
        return self.path.parent.name

    @property
    def healthy(self):
        return self.labels.get("kind") == "none"


def load(path):
    comment = FIRST_COMMENT.match(path.read_text())
    return Entry(path.resolve(), dict(LABEL.findall(comment.group() if comment else "")))


def entries(folder):
    """The entries of a folder, given by its name in the corpus or by its absolute path."""
    return [load(path) for path in sorted((CORPUS / folder).glob("*")) if path.suffix in (*COMPILERS, ".sh")]


ENTRIES = {entry.name: entry for folder in FOLDERS for entry in entries(folder)}


def unpack(name, folder):
    """Writes an entry's stored profile into the folder, and returns its path."""
    path = Path(folder, f"{name}.json")
    path.write_bytes(lzma.decompress((STORE / f"{name}.json.xz").read_bytes()))
    return path


def store(name, saved):
    """Keeps the text of a saved profile, less what ties it to this machine."""
    for local, neutral in ((BUILD, "/usr/src/libprof/build-test"), (ROOT, "/usr/src/libprof")):
        saved = saved.replace(f"{local}/", f"{neutral}/")
    profile = json.loads(saved)
    for process in profile["processes"]:
        process["host"] = "corpus"
        # The analyzer looks again for frames that have no source file. No binary or debug file may match.
        for module in process["modules"]:
            module.update(build_id=module["build_id"][::-1], mtime_ns=0)
    (STORE / f"{name}.json.xz").write_bytes(lzma.compress(json.dumps(profile, separators=(",", ":")).encode()))


def build(entry):
    """Compiles a program if it or a header has changed, and returns the binary."""
    binary = BUILD / "corpus" / entry.folder / entry.name
    sources = [entry.path, *CORPUS.glob("*.h"), *entry.path.parent.glob("*.h")]
    if binary.exists() and binary.stat().st_mtime > max(source.stat().st_mtime for source in sources):
        return binary
    binary.parent.mkdir(parents=True, exist_ok=True)
    # Built aside, so that a parallel run never starts half a binary.
    with tempfile.TemporaryDirectory(dir=binary.parent) as aside:
        fresh = Path(aside, entry.name)
        command = [*COMPILERS[entry.path.suffix], entry.path, "-o", fresh, *shlex.split(entry.labels.get("flags", ""))]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            raise RunError(f"it does not compile:\n{result.stderr}")
        fresh.replace(binary)
    return binary


def variables(entry, library, work):
    chosen = {"LD_PRELOAD": str(library), "LIBPROF_OUTPUT": f"{work}/profiles/",
              "LIBPROF_LEDGER_DIR": f"{work}/ledgers"}
    if "events" in entry.labels:
        chosen["LIBPROF_EVENTS"] = entry.labels["events"]
    return chosen


def environment(**added):
    """Ours, less any settings that would change what is recorded or named."""
    ours = ("LIBPROF_", "DEBUGINFOD_")
    return {name: value for name, value in os.environ.items() if not name.startswith(ours)} | added


def signal_group(process, number):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, number)


def execute(entry, command, seconds, **options):
    def prepare():
        # A shell's background job inherits an ignored SIGINT.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        if "cpus" in entry.labels:
            os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:int(entry.labels["cpus"])])

    # The pipe closes only when the children have ended too, and so have written their profiles.
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          errors="replace", start_new_session=True, preexec_fn=prepare, **options) as process:
        stopped = False
        try:
            if "stop" in entry.labels:
                try:
                    process.communicate(timeout=float(entry.labels["stop"]))
                except subprocess.TimeoutExpired:
                    signal_group(process, signal.SIGINT)
                    stopped = True
            output, _ = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            raise RunError(f"it was killed after {seconds} s") from None
        finally:
            signal_group(process, signal.SIGKILL)
    if process.returncode and not stopped:
        raise RunError(f"it ended with status {process.returncode}:\n{output[-2000:]}")


def analyze(work, *arguments, analyzer=ANALYZER, **options):
    result = subprocess.run([analyzer, *arguments], capture_output=True, text=True, errors="replace",
                            cwd=work, env=environment(LIBPROF_LEDGER_DIR=f"{work}/ledgers"), **options)
    if result.returncode:
        raise RunError(f"the analyzer failed: {result.stderr.strip()}")
    return result.stdout


def run_scenario(entry, work):
    # Some servers refuse root, and another user may be unable to reach the tree, the build or the work folder.
    with tempfile.TemporaryDirectory(prefix="corpus-") as name:
        shared = Path(name)
        library, analyzer, script = (Path(shutil.copy(path, shared)) for path in (LIBRARY, ANALYZER, entry.path))
        home = shared / "home"
        home.mkdir()
        (shared / "profiles").mkdir()
        user, names = {}, {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            names = {"USER": "nobody", "LOGNAME": "nobody"}
            for path in (shared, *shared.iterdir()):
                path.chmod(0o755)
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        profiled = " ".join(["env", *(f"{key}={value}" for key, value in variables(entry, library, shared).items())])
        env = environment(PROFILED=profiled, HOME=str(home), PATH=f"{os.environ['PATH']}:/usr/sbin", **names)
        try:
            execute(entry, ["bash", script], SCENARIO_SECONDS, cwd=home, env=env, **user)
            # Only the user who owns a killed process's ledger can recover it.
            return analyze(shared, "save", "-o", "-", "profiles", analyzer=analyzer, **user)
        finally:
            shutil.copytree(shared / "profiles", work / "profiles", dirs_exist_ok=True)


def run(entry, work):
    """Runs an entry in an empty folder and returns its saved profile's path. The raw ones stay in WORK/profiles."""
    work = Path(work).resolve()
    (work / "profiles").mkdir(parents=True)
    if entry.path.suffix == ".sh":
        saved = run_scenario(entry, work)
    else:
        execute(entry, [build(entry)], PROGRAM_SECONDS, cwd=work, env=environment(**variables(entry, LIBRARY, work)))
        saved = analyze(work, "save", "-o", "-", "profiles")
    path = work / f"{entry.name}.json"
    path.write_text(saved)
    return path


def report_on(profile):
    return json.loads(analyze(profile.parent, "--json", profile))


def judge(entry, report):
    """Says why the report does not meet the entry's labels, or returns None."""
    findings = report["findings"]
    if entry.healthy:
        alarms = [finding for finding in findings if finding["kind"] in WAITING]
        return f"a false alarm of kind {alarms[0]['kind']}: {alarms[0]['text']}" if alarms else None
    matchers = {"kind": re.fullmatch, "function": re.fullmatch, "text": re.search}
    if not matchers.keys() & entry.labels.keys():
        return "it has no label to judge by"
    if not findings:
        return "there is no finding"
    for key, matches in matchers.items():
        if key in entry.labels and not matches(entry.labels[key], findings[0][key] or ""):
            return f"the {key} should match {entry.labels[key]}"
    return None


def select(word):
    """The entries that a word of the command line stands for: a folder, a file or a name."""
    if word in FOLDERS:
        return entries(word)
    path = Path(word).resolve()
    if "/" in word and path.exists():
        return entries(path) if path.is_dir() else [load(path)]
    named = [entry for entry in ENTRIES.values() for name in (entry.name, entry.path.name)
             if word in (name, f"{entry.folder}/{name}")]
    return named or sys.exit(f"corpus: no entry or folder is called {word}")


def score(entry, arguments):
    """Judges one profile of an entry, prints its line and returns whether it passed."""
    # An entry that is new, or from elsewhere, has no stored profile.
    is_stored = entry == ENTRIES.get(entry.name) and (STORE / f"{entry.name}.json.xz").exists()
    live = arguments.live or arguments.record or arguments.keep or arguments.runs > 1 or not is_stored
    with tempfile.TemporaryDirectory(prefix="corpus-") as work:
        try:
            profile = run(entry, work) if live else unpack(entry.name, work)
            if arguments.record:
                store(entry.name, profile.read_text())
            report = report_on(profile)
            reason, findings = judge(entry, report), report["findings"]
        except RunError as error:
            reason, findings = str(error), []
        if arguments.keep:
            shutil.rmtree(arguments.keep / entry.name, ignore_errors=True)
            shutil.copytree(Path(work, "profiles"), arguments.keep / entry.name)
    first = f"{findings[0]['kind']}  {findings[0]['function'] or '-'}  {findings[0]['text']}" if findings else "-"
    print(f"MISS {entry.name:26} {first}  [{reason}]" if reason else f"ok   {entry.name:26} {first}", flush=True)
    return reason is None


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="The status is 1 if any entry is missed.")
    parser.add_argument("--live", action="store_true", help="run each entry, and leave its stored profile alone")
    parser.add_argument("--record", action="store_true", help="run each entry, and replace its stored profile")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="run each entry, and leave its profiles in DIR/NAME")
    parser.add_argument("--runs", type=int, default=1, metavar="N", help="run each entry this many times")
    parser.add_argument("names", nargs="*", default=FOLDERS, metavar="NAME-OR-FOLDER")
    arguments = parser.parse_args()
    if not (LIBRARY.exists() and ANALYZER.exists()):
        sys.exit(f"corpus: there is no build in {BUILD}; tests/corpus/score makes one")
    results = {}
    for entry in [entry for word in arguments.names for entry in select(word)]:
        group = results.setdefault((entry.folder, "healthy" if entry.healthy else "planted"), [])
        group.extend(score(entry, arguments) for _ in range(arguments.runs))
    for (folder, sort), passed in results.items():
        print(f"{folder}/: {sum(passed)} of {len(passed)} {sort}")
    return 0 if all(map(all, results.values())) else 1


if __name__ == "__main__":
    sys.exit(main())
