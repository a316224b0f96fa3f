"""Start-up and the dynamic loader."""
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import LIBRARY, MS, SOURCES, allocated, assert_sound, program, tool

LOADER = program("loader")


def bytes_from_plugins(run, function="in_plugin"):
    """Leaves out the thread-locals that the loader allocates further in."""
    return sum(value for stack, value in run.folded("live-bytes").items() if stack[-2:] == (function, "malloc"))


def test_only_wrappers_and_the_api_are_exported(box):
    symbols = box.run(tool("nm"), "--dynamic", "--defined-only", "--format=just-symbols", LIBRARY).stdout.split()
    symbols = [symbol for symbol in symbols if not symbol.startswith(("GLIBC_", "LIBPROF_"))]  # names of versions
    symbols = {re.sub(r"@+GLIBC_2\.(?![3-9]\d).*", "", symbol) for symbol in symbols}  # these differ by CPU
    assert sorted(symbols) == Path(__file__).with_name("exports.txt").read_text().split()


@pytest.mark.parametrize("how", ["linked", "preloaded"])
def test_library_constructor_and_destructor(box, how):
    early = program("libearly.so")
    if how == "linked":
        run = box.compare(box.compile("host.c", f"-Wl,--no-as-needed,-rpath,{early.parent}", early), "some_work")
    else:
        run = box.compare(program("host"), "some_work", preload=(LIBRARY, early))
    assert allocated(run, "before_main") == (1, 1234, 0)
    assert allocated(run, "after_main") == (1, 55, 55)
    (sleep,) = [row for row in run.process.rows("waits") if row["holding_ns"]]
    assert sleep["wait_ns"] >= 19 * MS


def test_options_reach_a_program_with_its_own_getenv(box):
    built = box.compile("host.c", SOURCES / "own_getenv.c", "-rdynamic")
    assert box.compare(built, "some_work", DEPTH=7).process["settings"]["depth"] == 7


@pytest.mark.parametrize("shell", ["bash", "dash"])
def test_options_reach_a_shell(box, shell):
    assert box.compare(tool(shell), "-c", "echo hello", DEPTH=7).process["settings"]["depth"] == 7


@pytest.mark.parametrize("flags", [
    [SOURCES / "locking_malloc.c"], ["-l:libjemalloc_pic.a", "-lm"], ["-l:libtcmalloc_minimal.a", "-lstdc++", "-lm"],
], ids=["simple", "jemalloc", "tcmalloc"])
def test_program_with_its_own_malloc_is_noticed(box, flags):
    run = box.compare(box.compile("heap.c", *flags), "shared_addresses")
    assert run.process["own_malloc"]
    assert any("malloc" in str(warning) for warning in run.report()["warnings"])


def test_setuid_program_gets_a_warning_and_still_runs(box):
    setuid = tool("su")
    if os.geteuid() == 0:
        setuid = shutil.copy("/bin/true", box.path)
        os.chown(setuid, 65534, -1)
        os.chmod(setuid, 0o4755)
    run = box.analyzer("run", "--", setuid, "--version")
    assert "is setuid" in run.stderr and run.stdout == box.run(setuid, "--version").stdout


def test_program_built_with_address_sanitizer(box):
    built = box.compile("operators.cpp", "-fsanitize=address", compiler="g++")
    assert box.compare(built, "each_delete").folded("alloc-count").total("each_delete") == 12
    faulty = box.compile("leaks.c", "-fsanitize=address")
    assert "640 byte(s) leaked in 10" in box.profile(faulty, "simple", status=1).stderr


def test_allocator_preloaded_ahead_of_libprof_is_noticed(box):
    assert box.compare(program("heap"), "shared_addresses", preload=("libjemalloc.so.2", LIBRARY)).process["own_malloc"]


def test_program_s_own_operator_new_serves_the_other_forms(box):
    run = box.compare(box.compile("operators.cpp", SOURCES / "own_new.cpp", compiler="g++"), "each_delete")
    assert run.stdout == "new 64\ndelete\n" * 6
    assert allocated(run, "each_delete")[::2] == (12, 0)


@pytest.mark.concurrent
def test_plugins_come_and_go_while_threads_allocate(box):
    run = box.profile(LOADER, "reload_while_allocating", program("libplugin.so"))
    assert bytes_from_plugins(run) == 20000
    assert_sound(run)


def test_two_plugins_at_one_address_keep_their_own_names(box):
    plugins = [box.compile("plugin.c", "-shared", "-fPIC", f"-DALLOCATE=in_{name}", name=f"{name}.so") for name in "ab"]
    run = box.profile(LOADER, "same_address", *plugins)
    assert (bytes_from_plugins(run, "in_a"), bytes_from_plugins(run, "in_b")) == (4, 4000)


def test_plugin_found_through_runpath(box):
    assert bytes_from_plugins(box.compare(LOADER, "load_all", "libplugin.so")) == 20


def test_forty_plugins_with_thread_locals(box):
    plugins = [shutil.copy(program("libplugin.so"), box.path / f"plugin{index}.so") for index in range(40)]
    assert bytes_from_plugins(box.compare(LOADER, "load_all", *plugins)) == 800


def test_c_host_with_a_cpp_plugin_that_unwinds(box):
    run = box.compare(LOADER, "unwinding", program("libunwinding_plugin.so"))
    assert run.stdout.count("destroyed by") == 4
    assert_sound(run)
