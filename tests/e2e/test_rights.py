"""Root reads nothing on another user's word that this user may not read, and takes over none of the user's files."""
import base64
import os
import re
import shutil
import signal
import tempfile
import zlib
from pathlib import Path

import pytest

from harness import ANALYZER, LIBRARY, Box, program, read_profile
from private_root import IS_ROOT, NOBODY

AS_NOBODY = ("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")
LINES = "".join(f"SOURCE-LINE-{number}\n" for number in range(1, 7))
MAP = "0 7fffffffffff MAP-NAME\n"


@pytest.fixture
def shared():
    """A box that anyone may enter. Its `private` is for root alone, though the files in there have mode 0644."""
    with tempfile.TemporaryDirectory() as folder:
        box = Box(Path(folder))
        (box.path / "private/open").mkdir(parents=True)
        (box.path / "out").mkdir()
        for name, mode in ((".", 0o755), ("ledgers", 0o1777), ("out", 0o777), ("private", 0o700)):
            (box.path / name).chmod(mode)
        shutil.copy(LIBRARY, box.path)
        yield box
        box.close()


def build(box, source="source", *flags, name="host"):
    return box.compile("other_user.c", f'-DSOURCE="{source}"', *flags, name=name)


def start(box, *command, preload=True):
    library = ["env", f"LD_PRELOAD={box.path}/libprof.so"] if preload else []
    user = [] if "drops" in command else AS_NOBODY
    job = box.start(*user, *library, *command, OUTPUT="out/host.json")
    assert job.read_line() == "ready"
    return job


def attach(box, host, *options):
    job = box.start(ANALYZER, "attach", "-o", "attached.json", *options, host.pid)
    assert b"attached" in job.stderr.readline()
    os.write(host.stdin.fileno(), b"x")
    assert host.read_line() == "ready"
    return job.stop(signal.SIGINT, 0).stdout


def has_source(page):
    packed = re.findall(r"H4sI[A-Za-z0-9+/=]{200,}", page)
    return any(b"SOURCE-LINE" in zlib.decompress(base64.b64decode(part), 47) for part in packed)


def shows_source(box, *what, **options):
    return has_source(box.analyzer("--html", "--source", *what, **options).stdout)


def attributes(path):
    status = path.stat()
    return status.st_uid, status.st_gid, status.st_mode & 0o777


def test_a_replaced_file_keeps_its_owner_and_mode(box):
    run = box.profile(program("watched"), "exits", 0)
    saved = box.path / "saved"
    saved.write_text("old")
    saved.chmod(0o640)
    if IS_ROOT:
        os.chown(saved, NOBODY, 4242)
    before = attributes(saved)
    box.analyzer("save", "-o", saved, run.output)
    assert attributes(saved) == before and read_profile(saved)


def test_run_does_not_rewrite_through_a_link(box):
    script = "/bin/true; cp out/prof.true.* elsewhere; cp elsewhere before; ln -s ../elsewhere out/link.json"
    box.analyzer("run", "-o", "out/", "--", "sh", "-c", script)
    assert (box.path / "elsewhere").read_bytes() == (box.path / "before").read_bytes()


# Only root can be another user.
if IS_ROOT:
    @pytest.mark.parametrize("source, is_shown", [("out/source", True), ("private/source", False), ("out/link", False),
                                                  ("/proc/self/cwd/source", False), ("out/of_group_0", False)])
    def test_source_is_read_as_the_user(shared, source, is_shown):
        for name in ("out/source", "private/source", "private/open/source", "out/of_group_0"):
            (shared.path / name).write_text(LINES)
        (shared.path / "out/of_group_0").chmod(0o640)
        (shared.path / "out/link").symlink_to("../private/source")
        host = start(shared, build(shared, shared.path / source))
        options = {"cwd": shared.path / "private/open", "extra_groups": [0]}
        assert shows_source(shared, "--pid", host.pid, **options) == is_shown
        shared.analyzer("save", "--pid", host.pid, "-o", "live.json")
        host.finish()
        shared.analyzer("save", "-o", "stored.json", "out/host.json")
        for profile in ("out/host.json", "live.json", "stored.json"):
            assert shows_source(shared, shared.path / profile, **options) == is_shown

    @pytest.mark.parametrize("folder, is_shown", [("out", True), ("private", False)])
    def test_attach_and_its_profile_read_source_as_the_user(shared, folder, is_shown):
        (shared.path / folder / "source").write_text(LINES)
        host = start(shared, build(shared, shared.path / folder / "source"), preload=False)
        assert has_source(attach(shared, host, "--html", "--source")) == is_shown
        assert shows_source(shared, "attached.json") == is_shown

    @pytest.mark.parametrize("folder, is_shown", [("out", True), ("private", False)])
    def test_a_perf_map_is_read_as_the_user(shared, folder, is_shown):
        host = start(shared, build(shared))
        (shared.path / folder / "names").write_text(MAP)
        (shared.path / f"out/perf-{host.pid}.map").symlink_to(shared.path / folder / "names")
        live = shared.analyzer("--folded", "--metric", "live-bytes", "--debug-dir", "out", "--pid", host.pid)
        host.finish()
        for run in live, shared.analyzer("--folded", "--metric", "live-bytes", "out/host.json"):
            assert ("MAP-NAME" in run.stdout) == is_shown
            assert ("the process's user may not read it" in run.stderr) != is_shown

    @pytest.mark.parametrize("flags, hidden, name", [((), "host", "named_function"),
                                                     (("-gsplit-dwarf",), "*.dwo", "inlined_function"),
                                                     ((), "host.debug", "named_function")])
    def test_a_program_and_its_debug_files_are_read_as_the_user(shared, flags, hidden, name):
        binary = build(shared, "source", *flags)
        if hidden == "host.debug":
            shared.run("sh", "-ec", "objcopy --only-keep-debug host host.debug; "
                                    "objcopy --strip-all --add-gnu-debuglink=host.debug host")
        start(shared, binary).finish()
        assert shared.folded("out/host.json", "live-bytes").total(name) == 2 << 20
        (file,) = shared.path.glob(hidden)
        file.chmod(0o700)
        assert not shared.folded("out/host.json", "live-bytes").total(name)
        if not flags:
            shutil.copy(file, shared.path / "private")
            assert shared.folded("out/host.json", "live-bytes", "--debug-dir", "private").total(name) == 2 << 20

    def test_a_daemon_that_dropped_its_privileges_has_names_but_no_source(shared):
        (shared.path / "private/source").write_text(LINES)
        binary = build(shared, shared.path / "private/source", name="private/daemon")
        host = start(shared, binary, "drops")
        assert shared.folded(f"--pid={host.pid}", "live-bytes").total("named_function") == 2 << 20
        assert not shows_source(shared, "--pid", host.pid)
        assert "inlined_function" in attach(shared, start(shared, binary, "drops", preload=False))
        for output in ("out/own.json", "private/recovered.json"):
            shared.analyzer("run", "-o", output, "--", binary, "drops")
            assert shared.folded(output, "live-bytes").total("named_function") == 2 << 20
            assert not shows_source(shared, output)

    def test_a_sysroot_need_not_be_open_to_the_user(shared):
        binary = build(shared)
        start(shared, binary).finish()
        inside = shared.path / "private/open" / binary.relative_to("/")
        inside.parent.mkdir(parents=True)
        binary.rename(shared.path / "private/open/real")
        inside.symlink_to("/real")
        assert shared.folded("out/host.json", "live-bytes", "--sysroot", "private/open").total("named_function")

    def test_run_leaves_a_users_profiles_to_the_user(shared):
        shared.run("sh", "-c", f"mkdir analyzer preload; cp {ANALYZER} analyzer; cp libprof.so preload")
        shared.run("analyzer/analyzer", "run", "-o", "out/", "--", *AS_NOBODY, "sh", "-c",
                   "umask 077; /bin/true; /bin/true")
        profiles = list((shared.path / "out").glob("prof.true.*"))
        assert [attributes(path) for path in profiles] == [(NOBODY, NOBODY, 0o600)] * 2
        assert all("names" in read_profile(path)[0] for path in profiles)

    @pytest.mark.parametrize("case, status", [(("exits", 0), 0), (("raises", 9), -9)])
    def test_a_profile_that_replaces_a_users_is_the_users(box, case, status):
        old = box.path / "old.json"
        old.touch(0o600)
        os.chown(old, NOBODY, 4242)
        box.analyzer("run", "-o", old, "--", program("watched"), *case, status=status)
        assert attributes(old) == (NOBODY, 4242, 0o600) and read_profile(old)
