"""Descriptors, errno, limits, text and shared folders."""
import os
import re
import resource

import pytest

from harness import ANALYZER, IN_NAMESPACE, PRELOADED, allocated, assert_sound, program, read_profile, tool

HOST = program("host")
DESCRIPTORS = program("descriptors")


@pytest.mark.parametrize("events", [None, "+cpu"])
def test_no_descriptor_is_kept(box, events):
    assert_sound(box.compare(HOST, "first_descriptor", EVENTS=events))


def test_host_closes_everything_and_reuses_the_numbers(box):
    assert allocated(box.compare(HOST, "reuses_descriptors"), "some_work") == (2, 100, 100)
    assert [path.read_text() for path in box.path.glob("file*")] == ["mine"] * 17


@pytest.mark.concurrent
def test_a_threaded_host_has_every_free_number_to_itself(box):
    run = box.compare(DESCRIPTORS, "reuses_a_number")
    assert run.stdout == "0\n" and all(point["rss_bytes"] for point in run.process["timeline"])


@pytest.mark.concurrent
def test_a_closed_file_is_closed_at_once(box):
    assert box.compare(DESCRIPTORS, "unlocks_by_closing").stdout == "0\n"


def opens_among_threads(box, *options, **settings):
    """The paths that were opened in the host's descriptor table once it had threads, and those opened in another."""
    box.run(tool("strace"), "--follow-forks", "--output=calls", "--trace=access,openat,close_range",
            *options, *PRELOADED, DESCRIPTORS, "does_everything_with_threads", **settings)
    calls = (box.path / "calls").read_text()
    threads = set(re.findall(r'^(\d+) +access\("host thread"', calls, re.M))
    opens = re.findall(r'^(\d+) +openat\(\w+, "(.*?)"', calls.partition("host thread")[2], re.M)
    return [path for tid, path in opens if tid in threads], [path for tid, path in opens if tid not in threads]


@pytest.mark.parametrize("events", [None, "+cpu,+retention"])
def test_no_file_is_opened_in_a_threaded_host_s_table(box, events):
    shared, private = opens_among_threads(box, EVENTS=events)
    assert shared == []
    assert {"schedstat", "status", "maps", "pagemap", "descriptors"} <= {path.split("/")[-1] for path in private}
    assert read_profile(box.path / "snapshot.json") and len(list((box.path / "out").iterdir())) == 2


def test_without_close_range_only_what_is_needed_is_opened(box):
    shared, private = opens_among_threads(box, "--inject=close_range:error=ENOSYS")
    assert shared == [] and not any(path.endswith("/statm") for path in private)
    processes = [read_profile(path)[0] for path in (box.path / "out").iterdir()]
    assert len(processes) == 2 and all(process["timeline"][-1]["rss_bytes"] for process in processes)


@pytest.mark.parametrize("threads, descriptors", [(0, 0), (1, 0), (0, 500)])
def test_fcntl_locks_on_a_started_program_are_kept(box, threads, descriptors):
    script = box.path / "script"
    script.write_text(f"#!{DESCRIPTORS} nothing_at_all\n")
    script.chmod(0o700)
    run = box.compare(DESCRIPTORS, "locks_what_it_starts", threads, descriptors, script)
    assert run.stdout == "1 1\n1\n" and len(run.processes) == 3


@pytest.mark.parametrize("threads", [0, 1])
def test_a_host_with_no_free_descriptor_gets_its_whole_profile(box, threads):
    process = box.compare(DESCRIPTORS, "fills_its_table", threads, EVENTS="+leaks").process
    assert process["timeline"][-1]["rss_bytes"] > 8 << 20 and process["leak_scan"]["status"] == "done"


@pytest.mark.concurrent
@pytest.mark.parametrize("case", ["looks_for_children", "stays_alone"])
def test_the_thread_that_opens_files_leaves_no_trace(box, case):
    assert_sound(box.compare(DESCRIPTORS, case))


def test_where_no_thread_can_be_started_the_analyzer_writes_the_profile(box):
    assert box.run(*IN_NAMESPACE, *PRELOADED, DESCRIPTORS, "unshares_pids").stderr == ""
    (ledger,) = box.ledgers.iterdir()
    assert box.folded(box.path / "out", "live-bytes").total("unshares_pids", "malloc") >= 777 and not ledger.exists()


def test_errno_is_as_the_real_call_left_it(box):
    assert_sound(box.compare(HOST, "keeps_errno"))


def assert_one_warning(run):
    (line,) = run.stderr.splitlines()
    assert line.startswith("libprof: ")


def on_small_disk(box, folder, size, *command):
    """Runs a command with a tmpfs of its own over `folder`, and prints what it leaves there."""
    (box.path / folder).mkdir(exist_ok=True)
    script = f'mount -t tmpfs -o size={size},mode=700 tmpfs {folder} && "$@" && ls -A {folder}'
    return box.run(*IN_NAMESPACE, "sh", "-c", script, "sh", *command)


def test_full_output_disk_leaves_no_partial_file(box):
    run = on_small_disk(box, "out", "16k", *PRELOADED, HOST, "many_stacks", 12)
    assert_one_warning(run)
    assert run.stdout == ""


@pytest.mark.parametrize("size", ["4k", "1200k"])
def test_full_ledger_disk_loses_nothing(box, size):
    assert_one_warning(on_small_disk(box, "ledgers", size, *PRELOADED, HOST, "many_stacks", 15))
    (profile,) = (box.path / "out").iterdir()
    assert read_profile(profile)[0].total("heap", "alloc_count") == 2**15


def test_read_only_output_folder(box):
    (box.path / "out").mkdir(mode=0o500)
    obey_modes = [tool("setpriv"), "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    run = box.run(*obey_modes, *PRELOADED, HOST, "some_work")
    assert_one_warning(run)
    assert str(box.path / "out") in run.stderr


def test_warning_never_goes_to_a_file_that_took_stderr_s_number(box):
    (box.path / "file").touch()
    box.profile(HOST, "reuses_stderr", OUTPUT="file/out.json")
    assert (box.path / "data").read_text() == "mine"


def test_host_that_locks_all_its_memory(box):
    plain, profiled = (run(HOST, "locks_its_memory") for run in (box.run, box.profile))
    assert int(profiled.stdout) < int(plain.stdout) + 65536
    assert allocated(profiled, "locks_its_memory") == (257, 200256, 200000)


CURRENT, FUTURE, ON_FAULT = 1, 2, 4


@pytest.mark.parametrize("events", [None, "+cpu"])
@pytest.mark.parametrize("flags, mib, result", [(CURRENT, 2, "0 0"), (CURRENT | FUTURE, 2, "0 0"),
                                                (CURRENT | ON_FAULT, 2, "0 0"), (CURRENT | FUTURE, 9, "-1 12")])
def test_only_the_host_s_memory_counts_towards_the_limit_on_locking(box, flags, mib, result, events):
    obey_limit = [tool("setpriv"), "--bounding-set=-ipc_lock"] if os.geteuid() == 0 else []
    run = box.compare(*obey_limit, HOST, "locks_within_a_limit", flags, mib, EVENTS=events)
    assert run.stdout.splitlines()[0] == result and allocated(run, "branch")[0] == 2**14


def test_a_host_at_the_limit_on_mappings(box):
    run = box.compare(HOST, "sits_at_the_map_limit")
    assert run.stdout == "1\n" and allocated(run, "branch")[0] == 2**15
    assert_sound(run)


def test_a_thread_adds_no_mapping(box):
    assert_sound(box.compare(HOST, "has_many_threads", EVENTS="+cpu"))


def test_working_folder_was_deleted(box):
    (box.path / "gone").mkdir()
    run = box.run("sh", "-c", 'cd gone; rmdir ../gone; exec "$@"', "sh", *PRELOADED, HOST, "some_work")
    assert_one_warning(run)
    assert "cannot write out/prof.host." in run.stderr


def test_very_long_command_line(box):
    command = box.compare(HOST, "some_work", *["x" * 100000] * 5).process["command"]
    assert command[1] == "some_work" and command[2].startswith("xxx")


def test_unusable_ledger_folder(box):
    (box.path / "file").touch()
    run = box.profile(HOST, "some_work", LEDGER_DIR=box.path / "file/ledgers")
    assert_one_warning(run)
    assert allocated(run, "some_work") == (1, 50, 50)


def check_under_limit(run, name, value, count):
    """Only a file size that the profile exceeds may cost it, and the user is then told. Else the count is exact."""
    assert len(run.stderr.splitlines()) <= 2  # one each for the ledger and the profile
    assert sorted(run.output.glob("*")) == run.files
    if name == "RLIMIT_FSIZE" and value < 1 << 20:
        assert not run.files and "cannot write" in run.stderr and "File too large" in run.stderr
    else:
        assert run.process.total("heap", "alloc_count") == count
        assert [what for what, lost in run.process["lost"].items() if lost] in ([], ["stacks"])


LIMITS = [("RLIMIT_FSIZE", 0), ("RLIMIT_FSIZE", 100000), ("RLIMIT_FSIZE", 4 << 20), ("RLIMIT_AS", 12 << 20),
          ("RLIMIT_AS", 24 << 20), ("RLIMIT_AS", 256 << 20), ("RLIMIT_NOFILE", 4)]


@pytest.mark.parametrize("name, value", LIMITS)
def test_limit_from_the_start(box, name, value):
    limit = getattr(resource, name)
    run = box.profile(HOST, "many_stacks", 15, preexec_fn=lambda: resource.setrlimit(limit, (value, value)))
    check_under_limit(run, name, value, 2**15)


@pytest.mark.parametrize("name, value", LIMITS)
def test_limit_lowered_while_running(box, name, value):
    check_under_limit(box.profile(HOST, "lowers_limit", getattr(resource, name), value), name, value, 2**15 + 1)


def test_decimal_comma_and_odd_bytes_in_names(box):
    names = [b'say "hi" \\', b"two\nlines\x1b", "caf\u00e9".encode()[:-1], "\u65e5\u672c".encode()]
    run = box.compare(HOST, "odd_text", *names)
    expected = [name.decode(errors="replace") for name in names]
    assert run.stdout == "1,5\n"
    assert run.process["command"][2:] == expected
    assert [thread["name"] for thread in run.process["threads"][1:]] == expected


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("output", ["fixed.json", "prof.%p.json"])
def test_link_at_the_output_name_is_not_followed(box, link, output):
    precious = box.path / "precious"
    precious.write_text("precious")

    def plant():
        link(precious, box.path / output.replace("%p", str(os.getpid())))

    run = box.profile(HOST, "some_work", OUTPUT=output, preexec_fn=plant)
    assert precious.read_text() == "precious"
    (written,) = [path for path in box.path.glob("*.json") if not path.samefile(precious)]
    assert read_profile(written)[0].total("heap", "alloc_bytes") == 50 and run.stderr == ""


@pytest.mark.parametrize("plant", ["ln -s $PWD/lure", "mkdir -m 777"], ids=["link", "open-to-all"])
def test_default_ledger_folder_is_not_used_unless_it_is_private(box, plant):
    (box.path / "lure").mkdir(mode=0o700)
    folder = "/dev/shm/libprof-0"
    script = f'mount -t tmpfs tmpfs /dev/shm && {plant} {folder} && "$@" ls -A {folder}/'
    run = box.run(*IN_NAMESPACE, "sh", "-c", script, "sh", *PRELOADED, LEDGER_DIR=None)
    assert run.stdout == "" and folder in run.stderr
    assert len(list((box.path / "out").iterdir())) == 1


def test_another_user_s_ledger_is_neither_read_nor_removed(box):
    as_another = (tool("strace"), "--output=calls", "--follow-forks", "--inject=geteuid:retval=4242")
    run = box.profile(program("endings"), "by_signal", 9, status=-9)
    (ledger,) = box.ledgers.iterdir()
    os.utime(ledger, (0, 0))
    box.run(*as_another, ANALYZER, run.output, status=2)
    box.run(*as_another, *PRELOADED, HOST, "some_work")
    assert ledger.exists() and not run.files
    box.profile(HOST, "some_work")
    assert not ledger.exists()


def test_ledger_is_private_whatever_the_umask(box):
    box.profile(program("endings"), "by_signal", 9, status=-9, umask=0)
    (ledger,) = box.ledgers.iterdir()
    assert ledger.stat().st_mode & 0o777 == 0o600
