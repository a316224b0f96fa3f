"""What passes the usual wrappers by is seen after all, or keeps `check` from passing. Healthy programs still pass."""
import json
import re

import pytest
from checking import budget, check, refusal, save_baseline
from harness import LIBRARY, PYTHON, WORKLOADS, program, tool

UNSEEN = program("unseen")
PLUGIN = program("libunseen_plugin.so")
MIB = 1 << 20
NO_LEAKS = ("--max", "leak-bytes=0")
PARTIAL = "--allow-partial"


def actual(verdict):
    (entry,) = verdict["checks"]
    return entry["actual"]


@pytest.mark.parametrize("way", [
    ("spawn", UNSEEN), ("spawn", UNSEEN, "A=1", f"LD_PRELOAD={PLUGIN}"), ("spawn", UNSEEN, f"LD_PRELOAD={LIBRARY}"),
    ("fork_and_exec",), ("by_system",), ("by_popen",)],
    ids=["empty", "own-preload", "only-ours", "fork", "system", "popen"])
def test_a_child_is_followed_and_sees_only_its_own_environment(box, way):
    verdict = check(box, *NO_LEAKS, "--process", "^unseen$", "--", UNSEEN, *way, status=1)
    assert actual(verdict) == 8 * MIB
    if f"LD_PRELOAD={LIBRARY}" not in way:
        assert len(box.compare(UNSEEN, *way, CHILDREN="all").processes) >= 2


def test_a_jump_out_of_system_leaves_the_environment_readable(box):
    assert box.compare(UNSEEN, "leave_system", CHILDREN="all").stdout == "yes\n"


def test_asking_the_allocator_does_not_crash_a_program_with_a_spoilt_heap(box):
    assert box.compare(UNSEEN, "spoilt_heap", EVENTS="+leaks").process["leak_scan"]["status"] == "done"


def test_grandchildren_are_followed_too(box):
    command = ("env", "-i", "sh", "-c", f"{UNSEEN} child; :")
    verdict = check(box, *NO_LEAKS, "--process", "^unseen$", "--", *command, status=1)
    assert actual(verdict) == 8 * MIB


def test_a_bare_preload_leaves_environments_alone_and_says_what_it_missed(box):
    run = box.profile(UNSEEN, "spawn", UNSEEN, EVENTS="+leaks")
    assert "LIBPROF_CHILDREN=all" in refusal(box, *NO_LEAKS, run.output)
    warnings = " ".join(run.report()["warnings"])
    assert "unseen (started 1 time): not profiled" in warnings and re.search(r"touched about [89]\.", warnings)


def test_a_static_child(box):
    command = ("--", UNSEEN, "spawn", box.compile("growing.c", "-static", name="helper"))
    assert "helper was not profiled, because it is statically linked" in refusal(box, *NO_LEAKS, *command)
    assert "statically linked" in refusal(box, *NO_LEAKS, "--ignore-process", "^other$", *command)
    check(box, *NO_LEAKS, "--ignore-process", "^helper$", *command)
    check(box, *NO_LEAKS, PARTIAL, *command)


def test_the_kernel_tells_of_a_child_that_no_wrapper_saw(box):
    said = re.search(r"left no profile touched about ([\d.]+) MiB", refusal(box, *NO_LEAKS, "--", UNSEEN, "raw_child"))
    assert 8 < float(said[1]) < 11  # its leak, and its code and stack
    check(box, *NO_LEAKS, "--children", "0", "--", UNSEEN, "raw_child")


@pytest.mark.parametrize("case", ["second_names", "by_handle", "deep_bound"])
def test_other_ways_to_glibcs_allocator_are_seen(box, case):
    verdict = check(box, *NO_LEAKS, "--", UNSEEN, case, status=1)
    assert actual(verdict) == 50000 and len(verdict.culprits("leak-bytes")) == 1


def test_ctypes_frees_are_seen(box):
    script = """import ctypes
libc = ctypes.CDLL("libc.so.6")
libc.strdup.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
for text in [libc.strdup(b"x" * 3000) for _ in range(100)]:
    libc.free(text)"""
    run = box.profile(PYTHON, "-c", script)
    assert run.folded("alloc-bytes").total("ffi_call") >= 300100 and run.folded("live-bytes").total("ffi_call") == 0


@pytest.mark.parametrize("case", ["in_segment", "in_sealed_block", "in_sealed_mapping"])
def test_a_pointer_in_an_odd_place_keeps_its_block(box, case):
    assert check(box, *NO_LEAKS, "--", UNSEEN, case)["warnings"] == []


@pytest.mark.parametrize("case, cause, breakable, safe", [
    ("own_namespace", "dlmopen", "leak-bytes=0", "peak-bytes=1GiB"),
    ("linked_allocator", "linked in (own_malloc), whose blocks, up to 32.0 MiB", "leak-bytes=0", "peak-bytes=40MiB"),
    ("linked_allocator", "linked in", "alloc-count=1000000", "peak-total-bytes=40MiB"),
    ("raw_mapping", "in RAM beyond its heap", "mapped-bytes=1MiB", "peak-total-bytes=80MiB"),
    ("brief_mapping", "in RAM beyond its heap", "peak-total-bytes=1MiB", "peak-total-bytes=80MiB"),
    ("early_address", "more from malloc than libprof saw", "leak-bytes=0", "leak-bytes=20MiB"),
])
def test_unseen_memory_stops_only_the_limits_that_it_could_break(box, case, cause, breakable, safe):
    early = {"LD_PRELOAD": PLUGIN} if case == "early_address" else {}
    assert cause in refusal(box, "--max", breakable, "--keep", "kept", "--", UNSEEN, case, env=early)
    assert any(cause in warning for warning in box.report("kept")["warnings"])
    check(box, "--max", safe, "--max", "peak-rss-bytes=1GiB", "kept")
    check(box, "--max", breakable, PARTIAL, "kept")
    if not case.endswith("_mapping"):
        assert cause in refusal(box, "--save-baseline", "memory.json", "kept")


NAMELESS = program("nameless")


@pytest.mark.parametrize("source, design", [
    *((source, design) for source in ("static", "mmap", "raw")
      for design in ("pointer", "offset", "free_list", "headers")),
    ("sbrk", "offset"), ("raw_break", "offset")])
def test_an_allocator_is_noticed_whatever_its_names(box, source, design):
    said = refusal(box, *NO_LEAKS, "--", NAMELESS, source, design)
    assert 3.8 < float(re.search(r"an allocator of its own: ([\d.]+) MiB", said)[1]) < 8  # 3.84, or in huge pages


def test_a_guessed_allocator_stops_only_the_limits_that_it_could_break(box):
    box.run("strip", "-o", "stripped", NAMELESS)
    command = ("--", "./stripped", "mmap", "pointer")
    assert "mapped in stripped+0x" in refusal(box, "--max", "peak-bytes=1MiB", *command)
    check(box, "--max", "peak-bytes=9MiB", "--max", "peak-total-bytes=5MiB", *command)
    save_baseline(box, *command)
    (box.path / "names").write_text("managed: ^stripped$\n")
    check(box, *NO_LEAKS, "--names", "names", *command)


@pytest.mark.parametrize("source, use", [
    *((source, use) for source in ("static", "mmap") for use in ("half_full", "numbers", "stacks")),
    ("mmap", "buffers"), ("mmap", "code")])
def test_buffers_stacks_and_code_are_no_allocator(box, source, use):
    check(box, *NO_LEAKS, "--", NAMELESS, source, use)


def test_pythons_arenas_are_no_allocator(box):
    script = "rows = [[0] for _ in range(30000)]\nfor row in rows: row.extend(range(40))\nimport os; os._exit(0)"
    assert "allocator" not in " ".join(check(box, "--max", "leak-bytes=1MiB", "--", PYTHON, "-c", script)["warnings"])


@pytest.mark.parametrize("count", [16, 100])
def test_the_threads_caches_are_not_unseen_blocks(box, count):
    tunables = {"GLIBC_TUNABLES": f"glibc.malloc.tcache_count={count}"}
    check(box, *NO_LEAKS, "--", UNSEEN, "full_caches", env=tunables)
    early = {**tunables, "LD_PRELOAD": PLUGIN}
    assert "more from malloc than" in refusal(box, *NO_LEAKS, "--", UNSEEN, "early_address", env=early)


def test_measuring_the_caches_does_not_pass_for_a_child(box):
    check(box, "--max", "leak-bytes=1MiB", "--", UNSEEN, "untouched_heap")


def prefix_jemalloc(box):
    archive = box.run("gcc", "-print-file-name=libjemalloc_pic.a").stdout.strip()
    names = box.run("nm", "--defined-only", "--extern-only", "--format=posix", archive).stdout.splitlines()
    public = {line.split()[0] for line in names if " " in line and not line.startswith(("je_", "_Z"))}
    (box.path / "names").write_text("".join(f"{name} _rjem_{name}\n" for name in public))
    box.run("objcopy", "--redefine-syms=names", archive, "prefixed.a")


def test_a_reset_of_jemalloc_s_arena_beside_glibc_s_blocks(box):
    prefix_jemalloc(box)
    box.compile("bulk_free.c", "-c", name="bulk_free.o")
    box.run("objcopy", *(f"--redefine-sym={name}=_rjem_{name}"
                         for name in ("mallocx", "mallctl", "mallctlbymib", "mallctlnametomib")), "bulk_free.o")
    built = box.compile(box.path / "bulk_free.o", "prefixed.a", "-lm")
    assert actual(check(box, *NO_LEAKS, "--", built, "reset", status=1)) == 7 * 200


def test_debians_jemalloc_linked_in_under_a_prefix(box):
    prefix_jemalloc(box)
    growing = box.compile("growing.c", "-O2", "-Dmalloc=_rjem_malloc", "-Dfree=_rjem_free", "-Dcalloc=_rjem_calloc",
                          "-Drealloc=_rjem_realloc", "prefixed.a", "-lm")
    check(box, *NO_LEAKS, "--", growing, "leak", status=1)
    assert "has an allocator linked in" in refusal(box, *NO_LEAKS, box.profile(growing, "leak", EVENTS="+leaks").output)


def test_the_break_counts_as_a_mapping(box):
    verdict = check(box, "--max", "mapped-bytes=1MiB", "--", UNSEEN, "by_break", status=1)
    assert actual(verdict) == 64 * MIB and verdict.culprits("mapped-bytes") == ["by_break"]


def test_a_deep_bound_mapping_is_seen(box):
    assert actual(check(box, "--max", "mapped-bytes=1MiB", "--", UNSEEN, "deep_mapping", status=1)) == 32 * MIB


def test_a_mapped_file_is_no_mystery(box):
    assert check(box, "--max", "peak-total-bytes=1MiB", "--", UNSEEN, "mapped_file")["warnings"] == []


@pytest.mark.parametrize("case", ["killed_child", "raw_exec"])
def test_a_peak_that_a_process_could_not_read_comes_from_its_parent(box, case):
    verdict = check(box, "--max", "peak-rss-bytes=20MiB", "--", UNSEEN, case, status=1)
    assert actual(verdict) == pytest.approx(66 * MIB, abs=3 * MIB)


def test_a_pipeline_that_ends_by_sigpipe_is_judged(box):
    check(box, "--max", "leak-bytes=1MiB", "--", "sh", "-c", "yes | head -1")


def test_a_program_with_a_free_that_looks_up_the_next(box):
    source = box.path / "lazy.c"
    source.write_text("""#include <dlfcn.h>
        void free(void *block) { static void (*next)(void *); (next = next ?: dlsym(RTLD_NEXT, "free"))(block); }
        int main(void) {}""")
    box.compare(box.compile(source, "-D_GNU_SOURCE", "-ldl"), EVENTS="+leaks")


def test_large_globals_are_no_mystery(box):
    assert check(box, "--max", "mapped-bytes=0", "--", UNSEEN, "globals")["warnings"] == []


def test_the_joint_peak_is_a_metric(box):
    verdict = check(box, "--max", "peak-total-bytes=20MiB", "--keep", "kept", "--", UNSEEN, "pool", status=1)
    assert actual(verdict) == 40 * MIB and verdict.culprits("peak-total-bytes") == ["grow_pool", "pool"]
    check(box, *budget(box, {"function": "grow_pool", "max": {"peak-total-bytes": 32 * MIB}}), "kept")
    for key, metric in (("thread", "peak-total-bytes"), ("function", "peak-rss-bytes")):
        assert "is not kept by" in refusal(box, *budget(box, {key: "*", "max": {metric: 1}}), "kept")
    diff = json.loads(box.analyzer("diff", "--json", box.profile(UNSEEN, "idle").output, "kept").stdout)
    assert diff["functions"]["peak-total-bytes"][0]["function"] == "grow_pool"
    assert diff["totals"]["peak-rss-bytes"]["difference"] == pytest.approx(40 * MIB, abs=2 * MIB)


def test_a_limit_on_a_small_heap_passes_and_names_the_better_metric(box):
    (warning,) = check(box, "--max", "peak-bytes=13MiB", "--", UNSEEN, "pool")["warnings"]
    assert "use peak-rss-bytes" in warning
    verdict = check(box, "--max", "peak-bytes=13MiB", "--max", "peak-rss-bytes=20MiB", "--", UNSEEN, "pool", status=1)
    assert verdict.culprits("peak-rss-bytes") == ["grow_pool", "pool"] and verdict["warnings"] == []


@pytest.mark.parametrize("command", [
    (UNSEEN, "idle"), (UNSEEN, "pool"), (UNSEEN, "raw_mapping"), ("perl", WORKLOADS / "hashes.pl"),
    ("gcc", "-O2", "-c", "-D_GNU_SOURCE", WORKLOADS / "churn.c"),
    (PYTHON, "-c", "head = None\nfor i in range(500000): head = (head, i + 1000)"),
], ids=["idle", "pool", "raw", "perl", "gcc", "python"])
def test_peak_rss_is_that_of_a_run_without_libprof(box, command):
    native = int(box.run(tool("time"), "--format=%M", *command).stderr.split()[-1]) * 1024
    verdict = check(box, "--max", "peak-rss-bytes=1GiB", "--max", "leak-bytes=1GiB", "--", *command)
    assert verdict.named("peak-rss-bytes")["actual"] == pytest.approx(native, rel=0.05, abs=2 * MIB)


def test_a_new_baseline_catches_growth_outside_the_heap(box):
    save_baseline(box, "--", UNSEEN, "idle")
    verdict = check(box, "--baseline", "memory.json", "--", UNSEEN, "globals", status=1)
    assert verdict.failed == ["peak-rss-bytes of unseen", "peak-pss-bytes of unseen"]


@pytest.mark.parametrize("kind", ["script", "make", "pytest", "rust"])
def test_healthy_test_runs_pass_with_no_flags(box, kind):
    (box.path / "Makefile").write_text("all: a b c\n%:\n\tseq 1000 | sort -r | env -i wc -l > $@.txt\n")
    (box.path / "test_it.py").write_text(
        "import subprocess\ndef test_child():\n    assert subprocess.check_output(['/usr/bin/env'], env={}) == b''\n")
    (box.path / "it.rs").write_text(
        '#[test] fn child() { assert!(std::process::Command::new("/bin/true").env_clear().status().is_ok()); }')
    if kind == "rust":
        box.run(tool("rustc"), "--test", "it.rs")
    command = {"script": ("bash", "-ec", "for i in $(seq 40); do (echo $i) | cat; done"), "make": ("make", "-j2"),
               "pytest": (PYTHON, "-m", "pytest", "-q", "test_it.py"), "rust": ("./it",)}[kind]
    verdict = check(box, "--max", "peak-rss-bytes=1GiB", "--max", "peak-total-bytes=64MiB", "--max", "leak-bytes=1MiB",
                    "--max", "alloc-count=10000000", "--", *command)
    assert all("unnamed frames" in warning for warning in verdict["warnings"])
