"""Ledgers are safe in a shared folder, do not pile up, and read however their process was stopped."""
import os
import signal
import time

import pytest

from harness import ANALYZER, LIBRARY, assert_sound, program, read_profile, tool, wait_until

WATCHED = program("watched")
DAY_S = 24 * 3600


def killed(box, **options):
    return box.profile(WATCHED, "raises", int(signal.SIGKILL), status=-signal.SIGKILL, **options)


def sweep(box):
    """Every run starts with one."""
    box.profile(WATCHED, "exits", 0)


def with_own_shm(box, script, size="16m"):
    """Runs a script as root of a namespace whose /dev/shm is new. $PROFILED runs `watched` under libprof."""
    env = {"PROFILED": f"env LD_PRELOAD={LIBRARY} {WATCHED}", "ANALYZER": ANALYZER}
    script = f"mount -t tmpfs -o size={size} tmpfs /dev/shm || exit; {script}"
    return box.run(tool("unshare"), "--map-root-user", "--mount", "sh", "-c", script, env=env, LEDGER_DIR=None,
                   OUTPUT="out/")


def test_the_default_folder_is_private(box):
    run = with_own_shm(box, "umask 0; $PROFILED raises 9; stat -c %a /dev/shm/libprof-0 /dev/shm/libprof-0/*; "
                            "$ANALYZER --folded --metric live-bytes out; ls /dev/shm/libprof-0")
    assert run.stdout.startswith("700\n600\n") and run.stdout.endswith(";hoard;malloc 12345\n")


@pytest.mark.parametrize("plant", ['ln -s "$PWD/target" /dev/shm/libprof-0', "mkdir -m 777 /dev/shm/libprof-0"])
def test_a_default_folder_that_others_control_is_not_used(box, plant):
    (box.path / "target").mkdir(mode=0o700)
    run = with_own_shm(box, f"{plant}; $PROFILED exits 0; $PROFILED raises 9; ls -A /dev/shm/libprof-0/")
    assert run.stdout == "" and run.stderr.count("cannot keep a ledger") == 2
    (profile,) = (box.path / "out").iterdir()
    assert read_profile(profile)[0].total("heap", "live_bytes") >= 12345


@pytest.mark.parametrize("setting, is_mentioned", [("", True), ("LIBPROF_LEDGER_DIR=ledgers", False)])
def test_a_stray_ledger_in_the_default_folder_is_mentioned_unless_another_is_named(box, setting, is_mentioned):
    run = with_own_shm(box, "mkdir -m 700 /dev/shm/libprof-0; echo junk >/dev/shm/libprof-0/1-junk.ledger; "
                            f"! {setting} $ANALYZER missing.json")
    assert "missing.json: No such file" in run.stderr and ("1-junk.ledger was not read" in run.stderr) == is_mentioned


def test_the_library_does_not_write_through_a_link_at_the_output(box):
    (box.path / "precious").write_text("mine")
    (box.path / "out.json").symlink_to("precious")
    box.profile(WATCHED, "exits", 0, OUTPUT="out.json")
    assert (box.path / "precious").read_text() == "mine" and read_profile(box.path / "out.json")


def test_recovery_replaces_an_old_profile_but_no_other_file(box):
    box.profile(WATCHED, "exits", 0, OUTPUT="out.json")
    run = killed(box, OUTPUT="out.json")
    box.analyzer("out.json")
    assert read_profile(box.path / "out.json")[0]["pid"] == run.pid
    (box.path / "notes").write_text("mine")
    run = killed(box, OUTPUT="notes")
    box.analyzer("notes", status=2)
    assert (box.path / "notes").read_text() == "mine" and read_profile(box.path / f"notes.{run.pid}")


def rename_output(ledger, old, new):
    with open(ledger, "r+b") as file:
        file.seek(file.read(1 << 16).index(old))
        file.write(new)


@pytest.mark.parametrize("named", ["top/one.json", "out/two.json", "out/.profile"])
def test_run_names_a_profile_itself_whatever_a_ledger_says(box, named):
    (box.path / "top").mkdir()
    other = box.profile(WATCHED, "exits", 0, OUTPUT="out/two.json")
    job = box.start(ANALYZER, "run", "-o", "out/one.json", "--", WATCHED, "waits")
    job.read_line()
    (ledger,) = box.ledgers.iterdir()
    rename_output(ledger, b"out/one.json", named.encode())
    os.kill(int(ledger.name.split("-")[0]), signal.SIGKILL)
    job.finish(-signal.SIGKILL)
    assert sorted(os.listdir(box.path / "out")) == ["one.json", "two.json"] and not os.listdir(box.path / "top")
    assert read_profile(box.path / "out/two.json")[0]["pid"] == other.pid


@pytest.mark.parametrize("named", ["out/two.json", "out/.profile"])
def test_recovery_into_a_folder_takes_no_name_from_the_ledger(box, named):
    other = box.profile(WATCHED, "exits", 0, OUTPUT="out/two.json")
    run = killed(box, OUTPUT="out/one.json")
    rename_output(*box.ledgers.iterdir(), b"out/one.json", named.encode())
    box.analyzer("out")
    assert sorted(os.listdir(box.path / "out")) == [f"prof.watched.{run.pid}.json", "two.json"]
    assert read_profile(box.path / "out/two.json")[0]["pid"] == other.pid


def waiting_as(box, name):
    job = box.start(name, "waits", executable=WATCHED)
    job.read_line()
    return job


def test_attach_writes_nothing_where_the_ledger_says(box):
    victim = box.path / "out/sub/victim"
    victim.parent.mkdir(parents=True)
    victim.write_text("keep")
    host = waiting_as(box, "watched")
    job = box.start(ANALYZER, "attach", host.pid, cwd=box.path / "out")
    assert b"attached" in job.stderr.readline()
    name = f"prof.watched.{host.pid}.json".encode()
    rename_output(*box.ledgers.iterdir(), name, b"sub/victim".rjust(len(name), b"/"))
    assert "the name of its output is damaged" in job.stop(signal.SIGINT, 2).stderr
    assert victim.read_text() == "keep" and os.listdir(box.path / "out") == ["sub"]


@pytest.mark.parametrize("name, output, written", [("victim", "out/%n", "out/victim.{}"),
                                                   ("..", "out/%n/victim", "out/_./victim"),
                                                   ("link", "out/%n/victim", None)])
def test_the_name_of_a_program_replaces_no_file(box, name, output, written):
    (box.path / "out").mkdir()
    (box.path / "out/link").symlink_to("..")
    victims = [box.path / "victim", box.path / "out/victim"]
    for victim in victims:
        victim.write_text("keep")
    host = waiting_as(box, name)
    run = box.analyzer("attach", "--duration", "10ms", "-o", output, host.pid, status=0 if written else 2)
    assert read_profile(box.path / written.format(host.pid)) if written else "is a link" in run.stderr
    assert [victim.read_text() for victim in victims] == ["keep", "keep"]


@pytest.mark.parametrize("output", ["link/", "link/%n/%p.json", "100%/", "/dev/null"])
def test_run_recovers_to_every_kind_of_output(box, output):
    (box.path / "out").mkdir()
    (box.path / "link").symlink_to("out")
    result = box.analyzer("run", "-o", output, "--", WATCHED, "raises", 9, status=-signal.SIGKILL)
    assert ("wrote 1 profile" in result.stderr) == (output != "/dev/null") and not list(box.ledgers.iterdir())


def copy_of(ledger, pid, age_s):
    copy = ledger.with_name(f"{pid}-copy.ledger")
    with open(ledger, "rb") as file:
        copy.write_bytes(file.read(4096))
    os.utime(copy, (time.time() - age_s,) * 2)
    return copy


def test_dead_ledgers_go_after_a_week_but_live_ones_stay(box):
    job = box.start_profiled(WATCHED, "waits")
    job.read_line()
    (live,) = box.ledgers.iterdir()
    os.utime(live, (1, 1))
    recent = copy_of(live, 1, 6 * DAY_S)
    copy_of(live, 2, 8 * DAY_S)
    sweep(box)
    assert set(box.ledgers.glob("*.ledger")) == {live, recent}


def test_only_the_newest_dead_ledgers_are_kept(box):
    killed(box)
    (ledger,) = box.ledgers.iterdir()
    copies = [copy_of(ledger, pid, 60 + pid) for pid in range(1, 300)]
    sweep(box)
    assert set(box.ledgers.glob("*.ledger")) == {ledger, *copies[:255]}


def test_a_crash_loop_does_not_fill_the_file_system(box):
    run = with_own_shm(box, "for i in $(seq 40); do $PROFILED raises 9; done; $PROFILED exits 0; du -sk /dev/shm", "1m")
    assert "cannot keep a ledger" not in run.stderr
    assert 0 < int(run.stdout.split()[0]) <= 256


@pytest.mark.parametrize("command", ["env -i /bin/true", "env -i /bin/sleep 1 &"], ids=["ended", "still-running"])
def test_execs_into_unprofiled_programs_do_not_pile_up(box, command):
    script = f"for i in $(seq 100); do {command}\n/bin/true; done; sleep 0.3; ls ledgers; wait"
    assert box.profile("sh", "-c", script).stdout.count(".exec") <= 2


def test_children_that_die_under_one_parent_do_not_fill_the_file_system(box):
    loop = f"for i in $(seq 60); do {WATCHED} raises 9; done 2>/dev/null; /bin/true; du -sk /dev/shm"
    run = with_own_shm(box, f"LD_PRELOAD={LIBRARY} sh -c '{loop}' && $ANALYZER --json out", "2m")
    used_kib, _, report = run.stdout.split(None, 2)
    assert "cannot keep a ledger" not in run.stderr and int(used_kib) <= 512 + 2 * 64  # and two that are live
    recovered = len(list((box.path / "out").glob("prof.watched.*")))
    assert 0 < recovered < 60 and f"leave out {60 - recovered} killed processes" in report


def test_every_discarded_ledger_is_counted_and_reported(box):
    run = killed(box, OUTPUT="out/one.json")
    (ledger,) = box.ledgers.iterdir()
    for pid in range(1, 4):
        copy_of(ledger, pid, 8 * DAY_S)
    box.profile(WATCHED, "exits", 0, OUTPUT="out/sweeper.json")
    (box.path / "out/sweeper.json").unlink()
    box.analyzer("save", "-o", "saved.json", "out/one.json")
    for profile in ("out", "out/one.json", "saved.json"):
        assert "The totals leave out 3 killed processes" in box.analyzer(profile).stdout
    assert read_profile(box.path / "out/one.json")[0]["pid"] == run.pid
    box.profile(WATCHED, "exits", 0, OUTPUT="out/one.json")
    assert "leave out" not in box.analyzer("out/one.json").stdout  # they were another run's
    assert "3 killed processes" in box.analyzer("check", "--max", "peak-bytes=1GiB", "out", status=2).stderr


def test_a_ledger_whose_output_has_gone_is_counted_in_its_own_folder(box):
    killed(box).output.rmdir()
    os.utime(*box.ledgers.iterdir(), (1, 1))
    sweep(box)
    assert "the ledgers of 1 killed process were discarded" in box.analyzer(box.ledgers, status=2).stderr


def test_the_count_is_not_written_through_a_link(box):
    run = killed(box)
    (box.path / "precious").write_text("mine")
    (run.output / "libprof-discarded").symlink_to("../precious")
    os.utime(*box.ledgers.iterdir(), (1, 1))
    sweep(box)
    assert (box.path / "precious").read_text() == "mine" and (box.ledgers / "libprof-discarded").exists()


def test_the_sweep_leaves_what_is_not_its_own(box):
    (box.path / "precious").write_text("mine")
    (box.ledgers / "1-link.ledger").symlink_to("../precious")
    os.mkfifo(box.ledgers / "2-fifo.ledger")
    (box.ledgers / "accounts.ledger").write_text("mine")
    before = set(box.ledgers.iterdir())
    for path in before:
        os.utime(path, (1, 1))
    sweep(box)
    assert set(box.ledgers.iterdir()) == before and (box.path / "precious").read_text() == "mine"


def has_grown_after_a_moment(job, least_blocks):
    """Leaves the process stopped, at whatever instruction it has reached."""
    job.send_signal(signal.SIGCONT)
    time.sleep(0.001)
    job.send_signal(signal.SIGSTOP)
    os.waitpid(job.pid, os.WUNTRACED)
    return any(path.stat().st_blocks > least_blocks for path in job.box.ledgers.iterdir())


@pytest.mark.concurrent
def test_a_process_killed_while_its_tables_grow_is_readable(box):
    for least_blocks in (100, 200, 300):
        job = box.start_profiled(program("host"), "many_stacks", 30)
        wait_until(lambda: has_grown_after_a_moment(job, least_blocks), "the ledger's growth")
        stopped = box.folded(f"--pid={job.pid}", "alloc-count")
        run = job.stop(signal.SIGKILL)
        assert run.folded("alloc-count") == stopped
        assert_sound(run)
        assert run.process.total("heap", "live_bytes") <= 1


# Only root can give a file to another user.
if os.geteuid() == 0:
    def test_the_sweep_leaves_another_users_ledger(box):
        killed(box)
        (ledger,) = box.ledgers.iterdir()
        os.chown(ledger, 65534, 65534)
        os.utime(ledger, (1, 1))
        sweep(box)
        assert ledger.exists()

    def test_root_makes_no_file_in_a_folder_that_a_discarded_ledger_names(box):
        run = killed(box)
        copy_of(*box.ledgers.iterdir(), 1, 8 * DAY_S)
        sweep(box)
        assert not os.listdir(run.output)
        box.analyzer("save", "-o", "saved.json", run.output)
        for profile in (run.output, "saved.json"):
            assert "The totals leave out 1 killed process" in box.analyzer(profile).stdout

    def test_a_default_folder_of_another_users_is_not_used(box):
        (box.path / "shm/libprof-0").mkdir(parents=True, mode=0o755)
        os.chown(box.path / "shm/libprof-0", 65534, 65534)
        run = with_own_shm(box, "mount --bind shm /dev/shm && $PROFILED raises 9; ls -A shm/libprof-0")
        assert run.stdout == "" and "cannot keep a ledger" in run.stderr
