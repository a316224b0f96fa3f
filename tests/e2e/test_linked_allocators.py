"""Allocators that no symbol of a preloaded library can replace, under `run` and `check`."""
import json
import os
import re
import signal
from pathlib import Path

import pytest

from harness import ANALYZER, SOURCES, Run, allocated, assert_sound, tool, wait_until

JEMALLOC = ("-DJEMALLOC", "-l:libjemalloc_pic.a")
LINKS = {"static jemalloc": JEMALLOC, "static tcmalloc": ("-DTCMALLOC", "-l:libtcmalloc_minimal.a"),
         "jemalloc, not PIE": (*JEMALLOC, "-no-pie"), "shared jemalloc": ("-DJEMALLOC", "-ljemalloc"),
         "shared tcmalloc": ("-DTCMALLOC", "-ltcmalloc_minimal"), "shared mimalloc": ("-DMIMALLOC", "-lmimalloc")}
POOL = ("--allocator", "pool_get(pool, size), pool_put(struct pool *pool, void *block)",
        "--allocator", "pool_get_many(pool, a, b, count, size)")


def run(box, *command, options=()):
    output = box.path / f"run-{len(box.jobs)}"
    done = box.analyzer("run", "--events", "+leaks", *options, "-o", f"{output}/", "--", *command)
    return Run(box, done.pid, done.status, done.stdout, done.stderr, output)


def check(box, status, *command, options=()):
    done = box.analyzer("check", "--max", "leak-bytes=0", *options, "--", *command, status=status)
    return done.stdout + done.stderr


def assert_exact(done):
    assert allocated(done, "standard") == (18_000, 2_100_000, 0)
    assert allocated(done, "native") == (3000, 600_000, 0)
    assert done.folded("live-bytes").total("overflow") == 77
    leaks = done.folded("leak-bytes")
    assert leaks.total() == leaks.total("lose") == 17_000
    assert "allocator linked in" not in done.stderr and "own malloc" not in done.stderr
    assert_sound(done)


@pytest.mark.parametrize("link", LINKS)
def test_counts_and_leaks_are_exact(box, link):
    built = box.compile("linked.cpp", "-O2", *LINKS[link], compiler="g++")
    assert_exact(run(box, built, "leak"))
    check(box, 0, built)
    assert "lose" in check(box, 1, built, "leak")


@pytest.mark.parametrize("link", ["static jemalloc", "shared tcmalloc", "shared mimalloc"])
def test_sampling_counts_each_block_once(box, link):
    built = box.compile("linked.cpp", "-O2", *LINKS[link], compiler="g++")
    done = run(box, built, options=("--events", "heap", "--sample-bytes", "512", "--seed", "1"))
    assert allocated(done, "standard")[1] == pytest.approx(2_100_000, rel=0.08)
    assert allocated(done, "native")[1] == pytest.approx(600_000, rel=0.12)


def test_a_child_of_a_script_and_a_debug_file(box):
    built = box.compile("linked.cpp", "-O2", *JEMALLOC, compiler="g++")
    (box.path / "debug").mkdir()
    box.run("objcopy", "--only-keep-debug", built, "debug/linked.debug")
    box.run("strip", built)
    assert "own malloc" in check(box, 2, built, "leak")
    done = run(box, "sh", "-c", f"env -i {built} leak", options=("--debug-dir", "debug"))
    assert_exact(done)


def test_what_a_library_allocates_before_main(box):
    (box.path / "first.c").write_text("#include <stdlib.h>\n"
                                      "__attribute__((constructor)) static void first(void) "
                                      "{ for (int i = 0; i < 99; i++) malloc(999); }")
    library = box.compile(box.path / "first.c", "-shared", "-fPIC", name="libfirst.so")
    built = box.compile("linked.cpp", "-O2", *JEMALLOC, "-Wl,--no-as-needed", library, compiler="g++")
    assert allocated(run(box, built), "first")[:2] == (99, 99 * 999)


def test_a_bare_preload_says_that_run_sees_more(box):
    built = box.compile("linked.cpp", "-O2", *JEMALLOC, compiler="g++")
    assert "`analyzer run` sees more" in box.analyzer(box.profile(built).output).stdout


@pytest.mark.parametrize("compiler, level", [("gcc", "-O0"), ("gcc", "-O2"), ("gcc", "-Os"), ("clang", "-O2")])
def test_a_malloc_and_a_pool_of_its_own(box, compiler, level):
    done = run(box, box.compile("own_allocator.c", level, compiler=compiler), options=POOL)
    assert allocated(done, "use_heap") == (2001, 304_000, 4000)
    assert done.folded("leak-bytes").total() == 4000
    assert done.folded("pool-alloc-bytes").by_call("use_pool") == {"pool_get": 7000, "pool_get_many": 33}
    assert done.folded("pool-live-bytes").total() == 33
    assert "warning" not in done.stderr.lower()


@pytest.mark.parametrize("flags, words", [(("-DAPART=",), "inlined"), (("-DAPART=", "-flto"), "inlined"),
                                          (("-DAPART=", "-g0"), "with -g")],
                         ids=["inlined", "lto", "no debug information"])
def test_what_may_be_inlined_cannot_fool_the_gate(box, flags, words):
    built = box.compile("own_allocator.c", "-O2", *flags)
    assert words in box.analyzer("check", "--max", "leak-bytes=4000", "--", built, status=2).stderr
    assert "pool_get" in box.analyzer("check", "--max", "pool-live-bytes=1MiB", *POOL, "--", built, status=2).stderr
    assert words in run(box, built, options=POOL).stderr


def test_an_inlined_copy_of_jemalloc_s_fast_path_is_noticed(box):
    (box.path / "past.c").write_text("#include <stdlib.h>\nvoid *je_malloc_default(size_t);\n"
                                     "int main(void) { free(malloc(1)); return !je_malloc_default(100); }")
    assert "inlined" in check(box, 2, box.compile(box.path / "past.c", "-l:libjemalloc_pic.a", "-lm"))


@pytest.mark.parametrize("link, how", [
    ("shared mimalloc", "destroy"), ("shared jemalloc", "reset"), ("shared jemalloc", "destroy"),
    ("static jemalloc", "by_mib")])
def test_blocks_that_are_freed_all_at_once(box, link, how):
    done = run(box, box.compile("bulk_free.c", *LINKS[link], "-lm"), how)
    count, size, live = allocated(done, "fill")
    assert (count, live) == (3000, 0) and size > 1_000_000
    assert done.folded("leak-bytes").total() == done.folded("leak-bytes").total("lose") == 7 * 200
    assert_sound(done)


def test_a_reset_that_jemalloc_refuses_gives_no_verdict(box):
    assert "lost records" in check(box, 2, box.compile("bulk_free.c", *LINKS["shared jemalloc"]), "refused")


def test_mimallocs_rarer_functions(box):
    done = run(box, box.compile("bulk_free.c", *LINKS["shared mimalloc"]), "rare")
    assert done.folded("live-bytes").by_call("rare") == {
        "mi_heap_alloc_new": 100, "mi_heap_alloc_new_n": 600, "mi_reallocarr": 4000, "mi_aligned_recalloc": 50,
        "mi_mbsdup": 3, "mi_realpath": 2}


@pytest.mark.parametrize("flags, size", [(("-DGOOGLE",), 10_128), ((), 10_000)], ids=["tcmalloc", "no known name"])
def test_an_operator_new_that_does_not_call_malloc(box, flags, size):
    done = run(box, box.compile("bump_new.cpp", *flags, compiler="g++"))
    assert done.folded("leak-bytes").total() == done.folded("leak-bytes").total("lose") == size


def rust(box, *flags):
    box.run(tool("rustc"), SOURCES / "linked.rs", "-g", *flags, "-o", "linked")
    return box.path / "linked"


def test_rust_with_jemalloc_under_a_prefix(box):
    archive = box.run("gcc", "-print-file-name=libjemalloc_pic.a").stdout.strip()
    symbols = box.run("nm", "--defined-only", "-g", archive).stdout
    defined = [line.split()[2] for line in symbols.splitlines() if " T " in line]
    (box.path / "names").write_text("".join(f"{name} _rjem_{name}\n" for name in defined if not name.startswith("je_")))
    box.run("objcopy", "--redefine-syms=names", archive, "libprefixed.a")
    done = run(box, rust(box, "-O", "--cfg", "jemalloc", "-L.", "-lstatic=prefixed"))
    assert allocated(done, "linked::churn") == (1000, 100_000, 0)
    assert done.folded("leak-bytes").total() == done.folded("leak-bytes").total("linked::lose") == 3_000_000
    assert "allocator linked in" not in done.stderr


def test_rust_with_an_allocator_of_its_own(box):
    done = run(box, rust(box))
    assert allocated(done, "linked::churn") == (1000, 100_000, 0)
    assert done.folded("leak-bytes").total("linked::lose") == 3_000_000


def test_optimised_rust_is_judged_unless_its_allocator_was_inlined(box):
    """Whether it is depends on rustc's version. The debug information tells."""
    built = rust(box, "-O")
    entries = box.run(tool("readelf"), "--debug-dump=info", "--dwarf-depth=4", built).stdout
    is_inlined = re.search(r": __rust_alloc\w*\n(.*DW_AT_.*\n)*?.*DW_AT_inline", entries)
    said = check(box, 2 if is_inlined else 1, built)
    assert re.search(r"__rust_\w+ was left alone" if is_inlined else r"actual 3,000,000(?s:.*)linked::lose", said)


def test_a_rust_allocator_that_lto_has_left_no_symbol(box):
    """Whether its standard library still imports malloc depends on rustc's version."""
    built = rust(box, "-O", "-Clto")
    box.run("strip", built)
    assert re.search("__rust_alloc has no symbol|MiB in a static array looks divided", check(box, 2, built))


def test_the_profile_lists_the_entry_points(box):
    done = run(box, box.compile("own_allocator.c", "-O2"), options=POOL[:2])
    listed = json.loads(box.analyzer("--json", done.output).stdout)["processes"][0]["entry_points"]
    assert sorted((entry["name"], entry["pool"]) for entry in listed if entry["status"] == "redirected") == [
        ("calloc", False), ("free", False), ("malloc", False), ("pool_get", True), ("pool_put", True), ("realloc",
                                                                                                        False)]


@pytest.mark.parametrize("value, message", [("pool_get", "write it like"), ("get(pool)", "call one argument size"),
                                            ("get(size, size)", "two arguments"), ("get(size) junk", "write it like"),
                                            ("", "write it like"), (f"get({',' * 300}size)", "first six")])
def test_a_bad_allocator_option(box, value, message):
    assert message in box.analyzer("run", "--allocator", value, "--", "true", status=125).stderr


def test_a_function_that_is_not_there(box):
    assert "has a function nowhere" in box.analyzer("run", "--allocator", "nowhere(size)", "--", "true").stderr


def test_programs_that_wait_for_their_plans_outlive_a_killed_analyzer(box):
    """There are more of them than the pipe for requests has room for."""
    script = "echo $$; read line; for i in {1..40}; do touch done$i & done; wait"
    job = box.start(ANALYZER, "run", "-o", "/dev/null", "--", "bash", "-c", script)
    shell = job.read_line()
    os.kill(job.pid, signal.SIGSTOP)
    job.stdin.write(b"\n")
    job.stdin.flush()

    def are_waiting():
        children = Path(f"/proc/{shell}/task/{shell}/children").read_text().split()
        return sum("(touch) S" in Path(f"/proc/{pid}/stat").read_text() for pid in children) == 40

    wait_until(are_waiting, "the requests")
    os.kill(job.pid, signal.SIGKILL)
    wait_until(lambda: len(list(box.path.glob("done*"))) == 40, "the programs")
