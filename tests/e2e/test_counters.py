"""prof.h: scopes, counts and pools, what a program can read of them, and how the analyzer shows them."""
import json
import re
import signal

import pytest

from harness import MS, ROOT, allocated, assert_sound, program, read_profile, tool

COUNTED = program("counted")
POOLS = program("pools")


def by_name(report):
    counters = {counter["name"]: counter for counter in report["counters"]}
    assert len(counters) == len(report["counters"])
    return counters


def figures(report, *keys):
    return {name: tuple(counter[key] for key in keys) for name, counter in by_name(report).items()}


def calls(report):
    return {name: counter["calls"] for name, counter in by_name(report).items()}


def test_nested_scopes_with_early_returns(box):
    run = box.profile(COUNTED, "nesting")
    assert_sound(run)
    report = run.report()
    assert figures(report, "kind", "calls", "alloc_bytes", "unfinished") == {
        "outer": ("scope", 1, 1420, 0), "round": ("scope", 4, 420, 0), "inner": ("scope", 4, 420, 0),
        "tick": ("count", 4, 0, 0)}
    outer, round_, inner, tick = map(by_name(report).get, ("outer", "round", "inner", "tick"))
    assert 10 * MS <= inner["blocked_ns"] <= inner["time_ns"] <= round_["time_ns"] <= outer["time_ns"]
    assert outer["time_ns"] == outer["max_ns"] <= int(run.stdout)
    assert 5 * MS <= inner["max_ns"] <= inner["time_ns"] - 5 * MS
    assert inner["mean_ns"] == inner["time_ns"] // 4
    assert outer["blocked_ns"] == inner["blocked_ns"] == report["totals"]["blocked"]
    assert tick["time_ns"] == 0


def test_recursion_counts_time_and_bytes_once(box):
    run = box.profile(COUNTED, "recursion")
    (descend,) = run.report()["counters"]
    assert (descend["calls"], descend["alloc_bytes"]) == (100, 1000)
    assert 40 * MS <= descend["blocked_ns"] <= descend["time_ns"] <= int(run.stdout)


def test_exceptions_end_scopes(box):
    counters = figures(box.compare(program("counted_cxx"), "exceptions").report(), "calls", "unfinished", "alloc_bytes")
    assert (counters["caught"][0], counters["returned"][0]) == (4, 6)
    assert counters["thrower"] == counters["passer"]
    assert counters["thrower"][:2] == (10, 0)
    assert 1000 < counters["thrower"][2] < 3000  # with the four exceptions themselves


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_functions_have_qualified_names(box, compiler):
    assert calls(box.profile(box.compile("counted_cxx.cpp", compiler=compiler), "names").report()) == {
        "shop::Cart::Cart": 1, "shop::Cart::~Cart": 1, "shop::Cart::add": 2, "shop::Cart::operator<": 1,
        "shop::Cart::operator()": 1, "shop::Shelf::add": 1, "shop::twice": 2}


@pytest.mark.concurrent
def test_each_thread_has_its_own_counters(box):
    rows = box.compare(COUNTED, "workers").report()["counters"]
    assert sorted((row["thread"], row["name"], row["calls"], row["alloc_bytes"]) for row in rows) == [
        (f"worker-{n}", "job", 1000 * n, 1000 * n * n) for n in (1, 2, 3)]


def test_threads_past_the_limit_add_to_earlier_ones(box):
    rows = box.profile(COUNTED, "many_threads").report()["counters"]
    assert len(rows) < 1500
    assert sum(row["calls"] for row in rows) == sum(row["alloc_bytes"] for row in rows) == 1500 * 1000


def test_names_are_copied_and_stay_text(box):
    run = box.compare(COUNTED, "names")
    assert calls(run.report()) == {"route-0": 2, "route-1": 2, "route-2": 2, "n" * 1000: 1, "[no name]": 2,
                                   '<b>"a"\n\033[2J\ufffd': 1}
    assert r'<b>"a"\n\x1b[2J' in box.analyzer("--counters", run.output).stdout


def test_names_past_the_limit_share_one_row(box):
    counters = calls(box.compare(COUNTED, "too_many_names").report())
    assert (len(counters), counters["9999"], counters["[too many names]"]) == (10001, 1, 500)


def test_a_scope_left_by_longjmp_adds_only_its_call(box):
    assert figures(box.compare(COUNTED, "jumping").report(), "calls", "unfinished", "alloc_bytes") == {
        "around": (1, 0, 2040), "may_jump": (4, 2, 20)}


def test_open_scopes_end_with_their_thread_or_process(box):
    counters = by_name(box.compare(COUNTED, "never_ending").report())
    assert counters["never_ending"]["alloc_bytes"] == 500 and counters["never_ending"]["time_ns"] >= 10 * MS
    assert counters["leave_thread"]["alloc_bytes"] >= 300  # pthread_exit may allocate
    assert [counter["unfinished"] for counter in counters.values()] == [1, 1]


def test_counters_of_a_running_and_of_a_killed_process(box):
    job = box.start_profiled(COUNTED, "stuck")
    job.read_line()
    expected = {"stuck": (1, 1, 500, 0), "pool": (1, 0, 64, 64)}
    keys = ("calls", "unfinished", "alloc_bytes", "live_bytes")
    assert figures(json.loads(box.analyzer("--json", "--pid", job.pid).stdout), *keys) == expected
    assert figures(job.stop(signal.SIGKILL).report(), *keys) == expected


def test_a_child_counts_only_its_own(box):
    run = box.compare(COUNTED, "forking")
    rows = run.report()["counters"]
    assert sorted((row["pid"] == run.pid, row["name"], row["calls"]) for row in rows) == [
        (False, "both", 1), (True, "across", 1), (True, "both", 2)]


def test_scopes_of_fibers_may_overlap(box):
    assert figures(box.compare(COUNTED, "fibers").report(), "unfinished", "alloc_bytes") == {
        "scheduler": (0, 110), "fiber": (0, 1010)}


@pytest.mark.concurrent
def test_a_handlers_call_is_counted_or_reported_lost(box):
    run = box.profile(COUNTED, "in_handlers")
    rounds, handled = map(int, run.stdout.split())
    report, lost = run.report(), run.process["lost"]["counters"]
    assert calls(report)["loop"] == rounds and calls(report).get("handler", 0) + lost == handled
    assert any("calls of prof.h could not be recorded" in warning for warning in report["warnings"]) == (lost > 0)


def test_plugins_at_one_address_keep_their_names(box):
    one, two = (box.compile("counted_plugin.c", "-shared", "-fPIC", f'-DNAME="{name}"', name=f"{name}.so")
                for name in ("one", "two"))
    assert calls(box.compare(COUNTED, "plugins", one, two, one).report()) == {"one": 2, "two": 1}


# Building

STRICT = ["-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Wcast-qual", "-Wundef", "-Werror"]
C_STRICT = [*STRICT, "-Wstrict-prototypes", "-Wmissing-prototypes", "-Wdeclaration-after-statement"]
CXX_STRICT = ["-xc++", *STRICT, "-Wold-style-cast", "-Wzero-as-null-pointer-constant"]
BUILDS = [
    ("gcc", [*C_STRICT, "-std=gnu89", "-O0", "-fno-pie", "-no-pie"]),
    ("gcc", [*C_STRICT, "-std=c11", "-pedantic", "-O2", "-flto", "-D_FORTIFY_SOURCE=2"]),
    ("gcc", ["-O1", "-fvisibility=hidden", "-fno-plt"]),
    ("clang", [*C_STRICT, "-std=c99", "-pedantic", "-O0"]),
    ("clang", [*C_STRICT, "-O2", "-fno-pie", "-no-pie", "-fuse-ld=lld", "-flto", "-D_FORTIFY_SOURCE=2"]),
    ("g++", [*CXX_STRICT, "-std=c++98", "-O0"]),
    ("g++", [*CXX_STRICT, "-std=c++20", "-pedantic", "-O2", "-fno-pie", "-no-pie", "-D_FORTIFY_SOURCE=2"]),
    ("clang++", [*CXX_STRICT, "-std=c++17", "-pedantic", "-O2", "-fno-exceptions", "-D_FORTIFY_SOURCE=2"]),
]


@pytest.mark.parametrize("compiler, flags", BUILDS)
def test_the_header_needs_nothing_linked(box, compiler, flags):
    binary = box.path / "binary"
    box.run(tool(compiler), "-D_GNU_SOURCE", "-DPROF_ENABLE", *flags, f"-I{ROOT}",
            ROOT / "tests/programs/every_macro.c", "-o", binary)
    assert calls(box.compare(binary).report()) == {"work": 1, "scope": 1, "count": 1, "pool": 1}


@pytest.mark.parametrize("compiler, flags", [build for build in BUILDS if "-flto" not in build[1]])
def test_without_the_switch_no_code_is_left(box, compiler, flags):
    def assembly(*switches):
        kept = [flag for flag in flags if flag != "-no-pie"]
        text = box.run(tool(compiler), "-D_GNU_SOURCE", *kept, *switches, f"-I{ROOT}", "-S", "-o", "-",
                       ROOT / "tests/programs/every_macro.c").stdout
        return re.sub(r"\.L(FB|FE|LSDA[A-Z]*|func_end)\d+", "", text)
    assert assembly() == assembly("-DBARE")


def test_a_static_program_runs(box):
    box.run(box.compile("every_macro.c", "-DPROF_ENABLE", "-static"))


def test_a_library_exports_none_of_it(box):
    plugin = box.compile("counted_plugin.c", "-shared", "-fPIC", "-Wl,-z,defs")
    assert "prof" not in box.run(tool("nm"), "--dynamic", plugin).stdout


def test_the_table_of_functions_keeps_its_layout(box):
    assert_sound(box.profile(program("counted_abi"), "every_call"))


# Reading, pausing and snapshots

def test_alone_it_says_that_there_is_no_profiler(box):
    box.run(COUNTED, "alone")
    assert not (box.path / "snapshot.json").exists()


def test_an_unprofiled_child_is_told_the_same(box):
    box.profile("sh", "-c", f"{COUNTED} alone; exit $?", CHILDREN="0")


@pytest.mark.concurrent
@pytest.mark.parametrize("case", ["reading_counters", "reading_totals", "reading_meanwhile", "other_versions"])
def test_a_program_reads_its_own_figures(box, case):
    assert_sound(box.profile(COUNTED, case))


@pytest.mark.parametrize("variables, expected", [
    ({}, {"recording": "1", "events": str(15 | 4096), "sample_bytes": "0", "depth": "1024", "exact": "1"}),
    ({"SAMPLE_BYTES": "4KiB", "DEPTH": "7"}, {"recording": "1", "sample_bytes": "4096", "depth": "7", "exact": "0"}),
    ({"EVENTS": "locks"}, {"recording": "1", "events": "4", "exact": "0"}),
    ({"DURATION": "1000s"}, {"recording": "1", "exact": "1"}),
    ({"DELAY": "1000s"}, {"recording": "0", "delay_ns": "1000000000000", "exact": "0"}),
])
def test_settings_are_read_and_obeyed(box, variables, expected):
    run = box.profile(COUNTED, "print_settings", **variables)
    settings = dict(word.split("=") for word in run.stdout.split())
    assert expected.items() <= settings.items()
    assert [settings["output"]] == [str(path) for path in run.files]
    assert calls(run.report()) == ({"tick": 1} if expected["recording"] == "1" else {})


def test_a_pause_leaves_out_what_begins_in_it(box):
    run = box.profile(COUNTED, "pausing")
    assert_sound(run)
    report = run.report()
    assert figures(report, "calls", "alloc_bytes", "live_bytes") == {
        "stage": (2, 301, 0), "tick": (2, 0, 0), "pool": (1, 8, 0)}
    assert allocated(run, "pausing") == (3, 50301, 0)
    assert run.process.total("waits", "count") == 2
    assert not run.process["threads"][0].get("holds")
    assert 10 * MS <= run.process["paused_ns"] <= run.process["duration_ns"] - 20 * MS
    assert any("paused the recording" in warning for warning in report["warnings"])


def test_a_snapshot_is_a_profile_of_its_moment(box):
    run = box.profile(COUNTED, "snapshots")
    snapshot = box.path / "snapshots/first.json"
    assert read_profile(snapshot)[0]["ending"] == {"kind": "running"}
    assert figures(box.report(snapshot), "calls", "alloc_bytes")["stage"] == (1, 1)
    assert figures(run.report(snapshot), "calls", "alloc_bytes")["stage"] == (2, 21)


# Pools

def test_pool_blocks_have_their_own_stacks_and_are_not_heap(box):
    run = box.compare(POOLS, "inside_the_heap")
    assert_sound(run)
    assert allocated(run) == (1, 100000, 100000)
    report = run.report()
    assert figures(report, "kind", "calls", "alloc_bytes", "live_count", "live_bytes") == {
        "slab": ("pool", 1010, 53000, 610, 51800)}
    assert (report["totals"]["pool-alloc-bytes"], report["totals"]["pool-live-bytes"]) == (53000, 51800)
    assert {stack[-3:]: value for stack, value in run.folded("pool-live-bytes").items()} == {
        ("take_small", "take", "slab"): 1800, ("take_large", "take", "slab"): 50000}


def test_a_pool_inside_a_pool(box):
    assert figures(box.compare(POOLS, "nested").report(), "live_bytes") == {"pages": (4096,), "objects": (0,)}


def test_a_block_replaces_one_of_its_pool_at_that_address(box):
    assert figures(box.compare(POOLS, "reset").report(), "alloc_bytes", "live_bytes") == {"arena": (500, 100)}


@pytest.mark.concurrent
def test_threads_free_each_others_pool_blocks(box):
    run = box.profile(POOLS, "trading")
    assert_sound(run)
    live = [run.process.total("pools", column) for column in ("live_count", "live_bytes")]
    assert live == [int(word) for word in run.stdout.split()]
    assert live[1] == run.process.total("counters", "pool_live_bytes")


def test_a_child_starts_with_empty_pools(box):
    parent, child = box.compare(POOLS, "forking").processes
    assert (parent.total("pools", "live_bytes"), child.total("pools", "live_bytes")) == (100, 7)


# The analyzer

def tables(text):
    """The rows under each heading, split into cells."""
    sections = (section.splitlines() for section in text.split("\n\n")[1:])
    return {lines[0].split("  ")[0]: [re.split(r" {2,}", line.strip()) for line in lines[1:]] for lines in sections}


def test_a_table_for_each_thread_and_their_sum(box):
    run = box.profile(COUNTED, "workers")
    shown = tables(box.analyzer("--counters", run.output).stdout)
    assert {title: (rows[1][:2], rows[1][-1]) for title, rows in shown.items()} == {
        "Thread worker-1": (["job", "1,000"], "1000 B"), "Thread worker-2": (["job", "2,000"], "3.91 KiB"),
        "Thread worker-3": (["job", "3,000"], "8.79 KiB"), "All threads": (["job", "6,000"], "13.7 KiB")}
    assert shown["All threads"][0] == ["counter", "calls", "time", "mean", "longest", "blocked", "allocated"]
    assert tables(box.analyzer(run.output).stdout)["Counters"] == shown["All threads"]
    assert [*tables(box.analyzer("--counters", "--thread", "worker-2", run.output).stdout)] == ["Thread worker-2"]


def test_a_table_is_ranked_and_claims_only_what_was_recorded(box):
    run = box.profile(COUNTED, "nesting", EVENTS="locks")
    header, *rows = tables(box.analyzer("--counters", "--top", "2", run.output).stdout)["Thread counted"]
    assert header == ["counter", "calls", "time", "mean", "longest"]
    assert [row[0] for row in rows] == ["outer", "round", "2 more"]


def test_with_no_counters_it_says_how_to_get_them(box):
    run = box.profile("true")
    shown = box.analyzer("--counters", run.output)
    assert shown.stdout == "" and "-DPROF_ENABLE" in shown.stderr
    assert run.report()["counters"] == [] and "pool-live-bytes" not in run.report()["totals"]
    assert "PROF_MEM_ALLOC" in box.analyzer("--folded", "--metric", "pool-live-bytes", run.output).stderr
    assert "cannot apply" in box.analyzer("--counters", "--focus", "main", run.output, status=2).stderr


def test_check_judges_pools_and_doubts_a_pause(box):
    box.analyzer("check", "--max", "pool-live-bytes=100", "--", POOLS, "forking", status=1)
    box.analyzer("check", "--max", "pool-live-bytes=107", "--", "sh", "-c", f"{POOLS} forking; exit 0")
    for limit, command, cause in [("pool-live-bytes=0", ["true"], "no process has a pool"),
                                  ("alloc-count=9", [COUNTED, "pausing"], "paused the recording")]:
        refused = box.analyzer("check", "--max", limit, "--", *command, status=2)
        assert cause in refused.stdout + refused.stderr


def test_a_saved_profile_keeps_them(box):
    run = box.profile(POOLS, "inside_the_heap")
    box.analyzer("save", "-o", "saved.json", run.output)
    assert box.report("saved.json")["counters"] == run.report()["counters"]
    assert box.folded("saved.json", "pool-live-bytes") == run.folded("pool-live-bytes")


def write_counters(box, columns, rows):
    profile = json.loads(box.profile("true").files[0].read_text())
    profile["processes"][0]["counters"] = {"columns": columns, "rows": rows}
    (box.path / "edited.json").write_text(json.dumps(profile))
    return "edited.json"


def test_rows_of_one_thread_and_name_add_up(box):
    path = write_counters(box, ["thread", "name", "later", "scopes", "time_ns", "max_ns", "counts"],
                          [[-1, "a", "?", 1, 10, 10, 0], [-1, "b", "?", 0, 0, 0, 1], [-1, "a", "?", 2, 50, 30, 4]])
    assert figures(box.report(path), "kind", "calls", "time_ns", "mean_ns", "max_ns") == {
        "a": ("mixed", 7, 60, 20, 30), "b": ("count", 1, 0, 0, 0)}


@pytest.mark.parametrize("row, culprit", [([9, "a", 1], "thread"), ([-1, 5, 1], "name"), ([-1, "a", -1], "scopes")])
def test_a_damaged_row_is_named(box, row, culprit):
    error = box.analyzer("--counters", write_counters(box, ["thread", "name", "scopes"], [row]), status=2).stderr
    assert "edited.json" in error and "counters" in error and culprit in error
