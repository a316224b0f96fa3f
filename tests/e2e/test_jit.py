"""Code that a JIT made is named from what the JIT announced."""
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from harness import ANALYZER, BUILD, LIBRARY, Folded, program, tool

VTUNE = {"INTEL_JIT_PROFILER64": BUILD / "preload/jit/libprof-vtune.so"}
OPAGENT = BUILD / "preload/jit/libopagent.so.1"

SCRIPT = """\
function makeBuffers() {
    let total = 0;
    for (let i = 0; i < 100; i++)
        total += new ArrayBuffer(54321).byteLength;
    return total;
}
for (let i = 0; i < 200; i++)
    makeBuffers();
"""

JAVA = """\
import java.nio.ByteBuffer;

public class Buffers {
    static int grab(int size) {
        return ByteBuffer.allocateDirect(size).capacity();
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 50; i++)
            grab(54321);
    }
}
"""


def take_perf_map(run):
    """Moves the map out of /tmp, to where it is also looked for."""
    return Path(shutil.move(f"/tmp/perf-{run.pid}.map", run.output))


def record(box, route):
    run = box.profile(program("jit"), route, preload=(LIBRARY, OPAGENT), env={**VTUNE, "JITDUMPDIR": box.path})
    if route == "perf_map":
        take_perf_map(run)
    return run


def jit_frames(folded):
    """For each size, the frames between the native code that entered the JIT's and the native code that it called."""
    frames = {}
    for stack, size in folded.items():
        plain = [frame.split(" (")[0] for frame in stack]
        if "from_jit" in plain:
            assert "main" in plain[:plain.index("enter")], "the native frames beyond the JIT's are missing"
            frames[size] = stack[plain.index("enter") + 1:plain.index("from_jit")]
    return frames


def test_the_users_own_code_stays_the_site_under_generated_code(box):
    functions = {site["function"] for site in record(box, "perf_map").report()["sites"]["alloc-bytes"]}
    assert "from_jit" in functions and not functions & {"first", "solve"}


def test_perf_map(box):
    folded = record(box, "perf_map").folded("alloc-bytes")
    assert jit_frames(folded) == {
        1001: ("first",), 1002: ("solve",), 1003: ("[jit]",),
        1004: ("never_run or replacement [ambiguous]",), 1005 + 1006: ("before or after [ambiguous]",)}


@pytest.mark.parametrize("route, extra", [
    ("jitdump", {1007: ("mover (script.toy:70)",), 1003 + 1008: ("[jit]",)}),
    ("vtune", {1007: ("outer (script.toy:70)", "inlined (script.toy:80)"), 1003 + 1008: ("[jit]",)}),
    ("oprofile", {1003 + 1008: ("[jit]",)}),
])
def test_timed_routes_give_lines_and_the_name_at_the_time(box, route, extra):
    run = record(box, route)
    frames = {}
    for size, stack in jit_frames(run.folded("alloc-bytes", "--lines")).items():
        frames[stack] = frames.get(stack, 0) + size
    assert frames == {stack: size for size, stack in extra.items()} | {
        ("first (script.toy:10)",): 1001, ("solve (script.toy:20)",): 1002, ("replacement (script.toy:40)",): 1004,
        ("before or after [ambiguous]",): 1005 + 1006}


@pytest.mark.parametrize("route", ["perf_map", "jitdump", "vtune", "oprofile"])
def test_run_copies_the_names_in(box, route):
    box.analyzer("run", "--jit-agents", "-o", "out.json", "--", program("jit"), route, env={"JITDUMPDIR": box.path})
    pid = re.search(r'"pid": ?(\d+)', (box.path / "out.json").read_text())[1]
    (announced,) = [*box.path.glob("jit-*.dump"), *[Path(f"/tmp/perf-{pid}.map")] * (route == "perf_map")]
    announced.unlink()
    assert jit_frames(box.folded("out.json", "alloc-bytes"))[1002] == ("solve",)


@pytest.mark.parametrize("route", ["perf_map", "jitdump", "vtune", "oprofile"])
def test_save_copies_the_names_and_lines_in(box, route):
    run = record(box, route)
    before = run.folded("alloc-bytes", "--lines")
    box.analyzer("save", "-o", "saved.json", run.output)
    (announced,) = [*box.path.glob("jit-*.dump"), *run.output.glob("perf-*.map")]
    announced.unlink()
    assert jit_frames(before)[1002][0].startswith("solve")
    assert box.folded("saved.json", "alloc-bytes", "--lines") == before


def test_a_jitdump_from_another_machine_is_found_in_the_debug_dir(box):
    run = record(box, "jitdump")
    os.renames(box.path / f"jit-{run.pid}.dump", box.path / f"fetched/jit-{run.pid}.dump")
    Path(f"/tmp/perf-{run.pid}.map").unlink(missing_ok=True)  # an earlier process with this pid may have left one
    assert_not_used(run, "no perf map or jitdump")
    assert jit_frames(run.folded("alloc-bytes", "--debug-dir", "fetched"))[1002] == ("solve",)


def test_a_collector_that_cannot_write_says_so_to_the_jit(box):
    run = box.profile(program("jit"), "oprofile", preload=(LIBRARY, OPAGENT), env={"JITDUMPDIR": "/dev/null"},
                      status=None)
    assert "op_open_agent" in run.stderr and run.status != -signal.SIGSEGV


@pytest.mark.parametrize("announced, shown", [
    ("JS:*get size /app/list.js:12:9", "get size (list.js:12)"),
    ("JS:~get size /app/list.js:12:9", "get size (list.js:12)"),
    ("LazyCompile:^parse file:///my app/a.mjs:3", "parse (a.mjs:3)"),
    ("JS:+ /app/main.js:7:1", "[anonymous main.js:7] (main.js:7)"),
    ("japi1_push!_77", "push!"),
    ("jfptr_solve_1235", "solve [entry]"),
    ("py::Parser.feed:/app/parser.py", "Parser.feed"),
    ("int app.Cache.put(java.lang.String, int)", "app.Cache.put"),
    ("Lapp/Cache;put(Ljava/lang/String;I)I", "app.Cache.put"),
    ("_ZN4shop5countEi", "shop::count"),
])
def test_names_are_shown_as_their_authors_wrote_them(box, announced, shown):
    run = record(box, "perf_map")
    path = run.output / f"perf-{run.pid}.map"
    path.write_text(path.read_text().replace("first", announced), newline="\r\n")
    (frame,) = jit_frames(run.folded("alloc-bytes", "--lines"))[1001]
    assert frame.removesuffix(" (parser.py)") == shown


def assert_not_used(run, cause):
    result = run.box.run(ANALYZER, "--folded", "--metric", "alloc-bytes", run.output, timeout=30)
    assert set(jit_frames(Folded.parse(result.stdout)).values()) == {("[jit]",)}
    assert cause in result.stderr


def test_a_map_that_is_stale_missing_or_no_file(box):
    run = record(box, "perf_map")
    path = run.output / f"perf-{run.pid}.map"
    os.utime(path, (1, 1))
    assert_not_used(run, "older than the process")
    path.unlink()
    assert_not_used(run, "--perf-basic-prof")
    os.mkfifo(path)
    assert_not_used(run, "not a regular file")


def test_the_map_of_a_later_process_with_the_same_pid_is_not_used(box):
    run = box.profile(program("jit"), "perf_map")
    os.utime(f"/tmp/perf-{run.pid}.map", (time.time() + 3600,) * 2)
    assert_not_used(run, "after the process ended")
    take_perf_map(run)
    assert jit_frames(run.folded("alloc-bytes"))[1001] == ("first",)


def test_a_jitdump_that_is_cut_off_keeps_its_first_names(box):
    run = record(box, "jitdump")
    path = box.path / f"jit-{run.pid}.dump"
    os.truncate(path, path.read_bytes().index(b"julia_solve") + 3)
    frames = jit_frames(run.folded("alloc-bytes"))
    assert frames[1001] == ("first",) and set(frames.values()) == {("first",), ("[jit]",)}


def test_a_trampoline_with_no_frame_pointer_is_passed(box):
    assert jit_frames(box.profile(program("jit"), "frameless").folded("alloc-bytes")) == {1001: ("[jit]",)}


def test_v8s_lines_survive_a_file_name_that_it_had_freed(box):
    run = record(box, "jitdump")
    path = box.path / f"jit-{run.pid}.dump"
    dump = bytearray(path.read_bytes().replace(b"/app/script.toy\0", b"\xd8X\x01\0\0\0\0\0garbage!")
                     .replace(b"julia_solve_1234", b"JS:*f /a/b.js:19"))
    dump[16:20] = (0xDEADBEEF).to_bytes(4, "little")
    path.write_bytes(dump)
    assert jit_frames(run.folded("alloc-bytes", "--lines"))[1002] == ("f (b.js:20)",)


def without_tiers(box, *tiers):
    """The flags that turn off those of V8's compilers that this node has."""
    options = box.run(tool("node"), "--v8-options").stdout
    return [f"--no-{tier}" for tier in tiers if f"--{tier} " in options]


def test_node_with_a_perf_map(box):
    (box.path / "app.js").write_text(SCRIPT)
    # Compiled code may get a collected function's address, and is then rightly ambiguous. The next test covers it.
    flags = ("--perf-basic-prof", "--interpreted-frames-native-stack", "--no-opt")
    run = box.profile(tool("node"), *flags, *without_tiers(box, "sparkplug", "maglev"), "app.js")
    take_perf_map(run)
    folded = run.folded("alloc-bytes").under("node::Start", "[anonymous app.js:1]", "makeBuffers")
    assert not folded.under("[jit]")
    assert sum(folded.by_call().get(call, 0) for call in ("calloc", "malloc")) >= 200 * 100 * 54321
    site = run.report()["sites"]["alloc-bytes"][0]
    assert site["function"] == "makeBuffers" and site["inner"]["module"]
    assert run.report("--native")["sites"]["alloc-bytes"][0]["module"]


def test_node_with_a_jitdump_gives_lines(box):
    (box.path / "app.js").write_text(SCRIPT)
    # V8's middle tier gives a loop's whole body the line of its head.
    flags = without_tiers(box, "maglev")
    # Only compiled code has lines, and the script could end before a compiler in the background had run.
    run = box.profile(tool("node"), "--perf-prof", "--no-concurrent-recompilation", *flags, "app.js")
    assert run.folded("alloc-bytes", "--lines").total("makeBuffers (app.js:4)") >= 100 * 100 * 54321


@pytest.mark.slow
def test_java(box):
    (box.path / "Buffers.java").write_text(JAVA)
    box.run(tool("javac"), "Buffers.java")
    run = box.profile(tool("java"), "-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions",
                      "-XX:+DumpPerfMapAtExit", "-Xcomp", "-XX:TieredStopAtLevel=1",
                      "-XX:CompileCommand=compileonly,Buffers::*", "-XX:CompileCommand=dontinline,Buffers::*",
                      "Buffers")
    take_perf_map(run)
    assert run.folded("alloc-bytes").by_call("Buffers.main", "Buffers.grab")["malloc"] >= 50 * 54321
    assert "Buffers.grab" in [site["function"] for site in run.report()["sites"]["alloc-bytes"]]
