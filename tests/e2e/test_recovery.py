"""Profiles of processes that were killed, and of those that still run."""
import json
import os
import random
import shutil
import signal
import struct

import pytest

from harness import ANALYZER, LIBRARY, PRELOADED, Folded, program, read_profile, tool, wait_until

CELL_BYTES = 64
LAYOUT_AT, CELLS_AT = 16, 20


def started(box, case="waits", **options):
    job = box.start_profiled(program("watched"), case, **options)
    assert job.read_line() == "ready"
    return job


def killed(box, **options):
    return started(box, **options).stop(signal.SIGKILL)


def the_ledger(box):
    (ledger,) = box.ledgers.iterdir()
    return ledger


def live(box, pid, metric="live-bytes", **options):
    return Folded.parse(box.analyzer("--folded", "--metric", metric, "--pid", pid, **options).stdout)


@pytest.mark.parametrize("output, argument", [
    ("out/", "out"), ("out/", "link/"), ("out/one.json", "out/one.json"), ("out/one.json", "link/../out/"),
    ("out/%n.%p.json", "link/watched.{pid}.json"), (None, "."), (None, "prof.watched.{pid}.json"),
])
def test_the_profile_is_written_where_it_was_meant_to_be(box, output, argument):
    (box.path / "link").symlink_to("out")
    run = killed(box, OUTPUT=output)
    command = ("--folded", "--metric", "live-bytes", argument.format(pid=run.pid))
    first = box.analyzer(*command)
    assert Folded.parse(first.stdout).total("waits", "hoard", "malloc") == 12345
    assert f"process {run.pid} left no profile" in first.stderr
    assert not list(box.ledgers.iterdir())
    second = box.analyzer(*command)
    assert second.stdout == first.stdout and "left no profile" not in second.stderr


def test_an_unseen_death_is_marked_unknown(box):
    run = killed(box)
    run.report()
    assert run.process["ending"] == {"kind": "unknown"}
    assert 0 < run.process["duration_ns"] < 120e9


def test_ledgers_for_other_outputs_are_left_alone(box):
    mine, other = killed(box), killed(box)
    mine.report()
    assert mine.process["pid"] == mine.pid and not other.files
    assert the_ledger(box).name.startswith(f"{other.pid}-")


@pytest.mark.concurrent
def test_analyzers_that_recover_at_once_write_each_profile_once(box):
    box.profile("sh", "-c", f"for i in $(seq 40); do {program('watched')} raises 9; done; true", OUTPUT="out/")
    jobs = [box.start(ANALYZER, "--folded", "--metric", "live-bytes", "out") for _ in range(4)]
    assert [Folded.parse(job.finish().stdout).total("hoard") for job in jobs] == [40 * 12345] * 4
    assert len(list((box.path / "out").glob("prof.watched.*"))) == 40


def test_a_kill_in_the_middle_of_writing_leaves_no_temporary_file(box):
    box.run(tool("strace"), "--output=calls", "--trace=write", "--inject=write:signal=KILL:when=2", *PRELOADED,
            program("host"), "many_stacks", 14, status=-signal.SIGKILL)
    output = box.path / "out"
    assert "libprof" in (box.path / "calls").read_text().splitlines()[0] and not list(output.iterdir())
    assert box.folded(output, "alloc-count").total() == 2**14
    assert [path.suffix for path in output.iterdir()] == [".json"]


def test_recovery_removes_a_temporary_file_where_one_needs_a_name(box):
    run = killed(box)
    (run.output / f".libprof-{the_ledger(box).stem.partition('-')[2][:16].encode().hex()}").write_text("{")
    run.report()
    assert list(run.output.iterdir()) == run.files


def test_a_running_process_is_not_taken_for_dead(box):
    job = started(box)
    assert f"--pid {job.pid}" in box.analyzer(job.output, status=2).stderr
    assert job.finish().process["ending"] == {"kind": "exit", "status": 0}


def test_a_ledger_folder_that_outlived_its_output(box):
    run = killed(box)
    run.output.rmdir()
    folded = Folded.parse(box.analyzer("--folded", "--metric", "live-bytes", box.ledgers, LEDGER_DIR=None).stdout)
    assert folded.total("hoard") == 12345
    assert the_ledger(box).suffix == ".json"


def test_a_ledger_is_kept_when_its_profile_cannot_be_written(box):
    run = killed(box)
    run.output.rmdir()
    run.output.write_text("in the way")
    assert "which is kept" in box.analyzer(run.output, status=2).stderr
    run.output.unlink()
    assert run.folded("live-bytes").total("hoard") == 12345


def test_a_link_among_the_ledgers_is_not_followed(box):
    run = killed(box)
    ledger = the_ledger(box)
    ledger.symlink_to(ledger.rename(box.path / "elsewhere"))
    os.mkfifo(box.ledgers / "1-fifo.ledger")
    assert "not a regular file of this user's" in box.analyzer(run.output, status=2, timeout=30).stderr
    assert not run.files


def test_a_link_at_the_output_is_not_written_through(box):
    killed(box, OUTPUT="out.json")
    (box.path / "precious").write_text("mine")
    (box.path / "out.json").symlink_to("precious")
    box.analyzer("out.json", status=None)
    assert (box.path / "precious").read_text() == "mine"


def test_another_layout_is_refused_and_kept(box):
    run = killed(box)
    with open(the_ledger(box), "r+b") as ledger:
        ledger.seek(LAYOUT_AT)
        ledger.write(struct.pack("I", 9999))
    assert "another version of libprof" in box.analyzer(run.output, status=2).stderr
    assert the_ledger(box).exists()


def used_bytes(ledger):
    with open(ledger, "rb") as file:
        cells = struct.unpack_from("I", file.read(CELL_BYTES), CELLS_AT)[0]
        file.seek(0)
        return file.read(cells * CELL_BYTES)


def test_a_ledger_that_is_cut_off_says_so(box):
    run = killed(box)
    os.truncate(the_ledger(box), len(used_bytes(the_ledger(box))) - 3 * CELL_BYTES)
    assert run.report()["warnings"]
    assert run.process["lost"]["ledger_bytes"] == 3 * CELL_BYTES


def test_a_damaged_ledger_still_gives_a_profile(box):
    run = killed(box, case="busy")
    ledger = the_ledger(box)
    whole = used_bytes(ledger)
    start = whole.index(bytes(run.output)) + 256
    used = [at for at in range(start, len(whole)) if whole[at]]
    for seed in range(25):
        damaged = bytearray(whole)
        chance = random.Random(seed)
        for at in chance.sample(used, 20):
            damaged[at] = chance.choice([0, 1, 255, chance.randrange(256)])
        ledger.write_bytes(damaged)
        result = box.analyzer("--json", run.output, status=None, timeout=30)
        assert result.status == 0, f"seed {seed}: {result.stderr}"
        assert run.process["pid"] == run.pid
        shutil.rmtree(run.output)


def test_a_ledger_with_a_damaged_identity_and_start_still_gives_a_profile(box):
    def with_history():
        (process,) = json.loads(box.analyzer("save", "-o", "-", "--pid", job.pid).stdout)["processes"]
        return process["history"] and process

    job = started(box, "busy")
    before = wait_until(with_history, "a period of the history")
    run = job.stop(signal.SIGKILL)
    damaged = used_bytes(the_ledger(box))
    for old, new in [(struct.pack("ii", before["pid"], before["ppid"]), struct.pack("ii", -1, -1)),
                     (before["id"].encode(), bytes(len(before["id"]))),
                     (struct.pack("Q", before["start_monotonic_ns"]), struct.pack("Q", 2**62))]:
        damaged = damaged.replace(old, new, 1)
    the_ledger(box).write_bytes(damaged)
    assert run.folded("live-bytes").total("hoard") == 3 << 20
    assert [run.process[key] for key in ("pid", "ppid", "id", "history")] == [0, 0, "unknown", []]


@pytest.mark.parametrize("top_byte", [0x3f, 0x7f, 0xff])
def test_a_ledger_with_an_impossible_amount_still_gives_a_profile(box, top_byte):
    run = killed(box)
    ledger = the_ledger(box)
    whole, hoarded = used_bytes(ledger), struct.pack("Q", 12345)
    assert hoarded in whole
    ledger.write_bytes(whole.replace(hoarded, b"\xff" * 7 + bytes([top_byte])))
    assert run.folded("alloc-count").total("hoard") == 1


def test_pid_shows_the_heap_as_it_grows(box):
    job = started(box)
    assert live(box, job.pid, LEDGER_DIR=None).total("hoard") == 12345
    os.write(job.stdin.fileno(), b"x")
    job.read_line()
    assert live(box, job.pid).total("hoard") == 13345
    assert job.finish().stderr == ""


def test_pid_shows_what_each_thread_waits_in(box):
    job = started(box, "busy")
    wait_until(lambda: live(box, job.pid, "lock-wait").total("waiter", "pthread_mutex_lock"), "the lock wait")
    box.analyzer("save", "--pid", job.pid, "-o", "now.json")
    (process,) = read_profile(box.path / "now.json")
    assert process["ending"] == {"kind": "running"}
    assert process.thread("waiter")["waiting"]["kind"] == "mutex"
    assert len(process.thread("boss")["holds"]) == 1


def test_pid_sends_no_signal_and_reads_a_stopped_process(box):
    job = started(box, "listens")
    json.loads(box.analyzer("--json", "--pid", job.pid).stdout)
    assert job.stop().stdout == f"{signal.SIGTERM:d}\n"
    job = started(box)
    job.send_signal(signal.SIGSTOP)
    assert live(box, job.pid).total("hoard") == 12345


def test_pid_of_a_process_that_forbids_reading_its_maps(box):
    assert live(box, started(box, "hides").pid).total("hoard") == 12345


@pytest.mark.concurrent
def test_pid_of_a_process_that_keeps_replacing_itself(box):
    script = 'sleep 0.002; exec sh -c "$0" "$0"'
    job = box.start_profiled("sh", "-c", f"echo ready; {script}", script, OUTPUT="/dev/null")
    job.read_line()
    for _ in range(60):
        assert json.loads(box.analyzer("--json", "--pid", job.pid).stdout)["processes"][0]["pid"] == job.pid


def test_pid_says_why_it_cannot_read(box):
    plain = box.start(program("watched"), "waits")
    plain.read_line()
    assert "does not run under libprof" in box.analyzer("--pid", plain.pid, status=2).stderr
    plain.finish()
    assert "no such process" in box.analyzer("--pid", plain.pid, status=2).stderr
    job = started(box)
    the_ledger(box).unlink()
    assert "has been deleted" in box.analyzer("--pid", job.pid, status=2).stderr


# Only root can change a process's user or a file's owner.
if os.geteuid() == 0:
    def test_a_process_that_dropped_privileges(box):
        job = started(box, "drops_privileges")
        assert live(box, job.pid).total("hoard") == 12345
        run = job.finish()
        assert run.folded("live-bytes").total("hoard") == 12345
        assert run.process["ending"] == {"kind": "exit", "status": 0}

    @pytest.mark.parametrize("case, rights", [("waits", []), ("hides", ["setpriv", "--bounding-set=-sys_ptrace"])])
    def test_root_reads_a_service_user_s_process_and_writes_nothing(box, case, rights):
        script = f"""mount -t tmpfs tmpfs /dev/shm; mount -t tmpfs tmpfs /mnt; cd /mnt
            cp {LIBRARY} {program('watched')} .; mkfifo in ready
            setpriv --reuid=65534 --regid=65534 --clear-groups \
                env LD_PRELOAD=/mnt/libprof.so ./watched {case} <>in >ready &
            read -r _ <ready; find /dev/shm/libprof-* /mnt >{box.path}/before
            {' '.join(rights)} {ANALYZER} --folded --metric live-bytes --pid $!
            find /dev/shm/libprof-* /mnt | cmp - {box.path}/before; kill -9 $!"""
        run = box.run("unshare", "--mount", "sh", "-ec", script, LEDGER_DIR=None)
        assert Folded.parse(run.stdout).total("hoard") == 12345

    def test_another_users_ledger_is_not_taken(box):
        job = started(box)
        os.chown(the_ledger(box), 65534, 65534)
        assert "belongs to another user" in box.run(ANALYZER, "--pid", job.pid, status=2).stderr
        run = job.stop(signal.SIGKILL)
        assert "this user's" in box.analyzer(run.output, status=2).stderr
        assert the_ledger(box).exists() and not run.files
