"""Frames get the names that their authors wrote, however the program was built, and never a wrong one."""
import os
import re
import shutil

import pytest

from harness import SOURCES, Folded, program, tool

CHAIN = ("heap", "hidden", "middle", "innermost", "malloc")
NO_BUILD_ID = "-Wl,--build-id=none"


def line_of(word):
    (number,) = [n for n, line in enumerate((SOURCES / "naming.c").read_text().splitlines(), 1) if f"at-{word}" in line]
    return number


def stack_of(folded, size):
    (stack,) = [stack for stack, value in folded.items() if value == size]
    return stack


def assert_named(run, *options, env=None):
    result = run.box.analyzer("--folded", "--metric", "alloc-bytes", "--lines", *options, run.output, env=env)
    assert stack_of(Folded.parse(result.stdout), 1000)[-5:-1] == tuple(
        f"{name} (naming.c:{line_of(name)})" for name in CHAIN[:-1])
    assert "warning" not in result.stderr


def assert_unnamed(run, cause, *options):
    result = run.box.analyzer("--folded", "--metric", "alloc-bytes", *options, run.output, timeout=30)
    folded = Folded.parse(result.stdout)
    assert all(re.fullmatch(r"naming\+0x[0-9a-f]+", frame) for frame in stack_of(folded, 1000)[-3:-1])
    assert re.search(f"warning: .*naming.*{cause}", result.stderr), result.stderr
    return folded


def build(box, *flags, **options):
    return box.compile("naming.c", "-O2", "-Wl,--build-id", *flags, **options)


def build_id(box, path):
    return re.search(r"Build ID: (\w+)", box.run(tool("readelf"), "-n", path).stdout)[1]


def split(box, binary, debug_file, link=False):
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    box.run(tool("objcopy"), "--only-keep-debug", "--compress-debug-sections", binary, debug_file)
    box.run(tool("objcopy"), "--strip-all", *([f"--add-gnu-debuglink={debug_file}"] if link else []), binary)


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-O0"),
    ("gcc", "-O2 -no-pie -fno-pie"),
    ("gcc", "-O3 -flto"),
    ("gcc", "-fuse-ld=lld -gdwarf-4"),
    ("gcc", "-gsplit-dwarf"),
    ("gcc", NO_BUILD_ID),
    ("clang", "-O0 -no-pie -fno-pie"),
    ("clang", "-O2"),
    ("clang", "-fuse-ld=lld -ffunction-sections -Wl,--gc-sections"),
])
def test_every_build_gives_the_same_names_and_lines(box, compiler, flags):
    assert_named(box.profile(build(box, *flags.split(), compiler=compiler), "heap"))


def test_a_compiler_suffix_shows_only_in_full_names(box):
    run = box.profile(build(box, "-O3", "-g0"), "heap")
    assert stack_of(run.folded("alloc-bytes"), 1000)[-3:] == ("heap", "hidden", "malloc")
    assert stack_of(run.folded("alloc-bytes", "--full-names"), 1000)[-2] == "hidden.constprop.0"


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cxx_names_are_qualified_and_have_no_parameters(box, compiler):
    run = box.profile(box.compile("naming_cxx.cpp", "-O2", compiler=compiler), "heap")
    folded = run.folded("alloc-bytes")
    assert {stack_of(folded, size)[-3] for size in range(1001, 1005)} == {"shop::open"}
    assert re.fullmatch("shop::Shelf(<.*>)?::stock", stack_of(folded, 1001)[-2])
    assert [stack_of(folded, size)[-2] for size in (1002, 1003, 1004)] == [
        "shop::(anonymous namespace)::Clerk::fetch", "shop::Till::operator()", "shop::count"]
    full = stack_of(run.folded("alloc-bytes", "--full-names"), 1001)
    assert full[-3] == "shop::open[abi:v2](int)"
    assert full[-2].startswith("shop::Shelf<int>::stock(unsigned long, int const&) const")


@pytest.mark.parametrize("mangling", [(), ("-C", "symbol-mangling-version=v0")], ids=["default", "v0"])
def test_rust_names_have_no_hash(box, mangling):
    box.run(tool("rustc"), "-g", "-O", *mangling, SOURCES / "naming.rs", "-o", "naming", env=os.environ)
    stack = stack_of(box.profile("./naming").folded("alloc-bytes"), 54321)
    at = stack.index("naming::main")
    assert re.fullmatch("<?naming::store::Crate>?::fill", stack[at + 1])
    assert stack[at + 2] == "naming::store::reserve"
    assert not [frame for frame in stack if re.search("^_ZN|^_R|::h[0-9a-f]{16}", frame)]


def test_a_global_lock_is_named_by_its_symbol_and_offset(box):
    report = box.profile(program("naming"), "locks").report()
    assert {lock["name"] for lock in report["locks"]} == {"table+0x28", "plain_lock"}


def test_libc_is_named_from_its_installed_debug_file(box):
    stack = stack_of(box.profile(program("naming"), "heap").folded("alloc-bytes", "--lines"), 1000)
    assert [frame for frame in stack if re.fullmatch(r"__libc_start_call_main \(libc_start_call_main.h:\d+\)", frame)]


def test_stripped_frames_are_grouped_by_function(box):
    binary = build(box)
    start = int(re.search(r"(\w+) t two_calls", box.run(tool("nm"), binary).stdout)[1], 16)
    box.run(tool("strip"), binary)
    folded = assert_unnamed(box.profile(binary, "heap"), "stripped")
    assert stack_of(folded, 320)[-2] == f"naming+{start:#x}"


@pytest.mark.parametrize("flags", [(), (NO_BUILD_ID,)], ids=["build id", "checksum"])
@pytest.mark.parametrize("place", ["naming.dbg", ".debug/naming.dbg"])
def test_a_debug_link_is_followed(box, place, flags):
    binary = build(box, *flags)
    split(box, binary, box.path / place, link=True)
    assert_named(box.profile(binary, "heap"))


@pytest.mark.parametrize("flags", [(), (NO_BUILD_ID,)], ids=["build id", "checksum"])
def test_another_builds_debug_file_is_refused(box, flags):
    binary = build(box, *flags)
    split(box, binary, box.path / "naming.debug", link=True)
    split(box, build(box, "-O0", *flags, name="other"), box.path / "naming.debug")
    assert_unnamed(box.profile(binary, "heap"), "stripped")


@pytest.mark.parametrize("layout", [".build-id/{0}/{1}.debug", "any name"])
def test_debug_dir(box, layout):
    binary = build(box)
    digits = build_id(box, binary)
    split(box, binary, box.path / "debug" / layout.format(digits[:2], digits[2:]))
    run = box.profile(binary, "heap")
    assert_unnamed(run, "stripped")
    assert_named(run, "--debug-dir", "debug")
    binary.unlink()
    assert_named(run, "--debug-dir", "debug")


def test_debug_files_that_share_a_dwz_file(box):
    binary, other = build(box), build(box, "-O1", name="other")
    box.run(tool("dwz"), "-m", box.path / "shared.debug", binary, other)
    run = box.profile(binary, "heap")
    assert_named(run)
    shutil.copy(other, box.path / "shared.debug")
    assert stack_of(run.folded("alloc-bytes"), 1000)[-3:] == ("heap", "hidden", "malloc")


@pytest.mark.parametrize("flags", [(), (NO_BUILD_ID,)], ids=["build id", "size and time"])
def test_a_rebuilt_program_gives_offsets(box, flags):
    run = box.profile(build(box, *flags), "heap")
    build(box, "-O0", *flags)
    assert_unnamed(run, "has changed since the run")


def test_a_deleted_program_is_found_under_the_sysroot(box):
    binary = build(box)
    run = box.profile(binary, "heap")
    digits = build_id(box, binary)
    root = box.path / "root"
    split(box, binary, root / f"usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug")
    os.renames(binary, root / binary.relative_to("/"))
    assert_unnamed(run, "missing")
    assert_named(run, "--sysroot", root)


def test_debuginfod(box):
    binary = build(box)
    split(box, binary, box.path / "server/buildid" / build_id(box, binary) / "debuginfo")
    env = {"DEBUGINFOD_URLS": f"file://{box.path}/server", "DEBUGINFOD_CACHE_PATH": box.path / "cache"}
    assert_named(box.profile(binary, "heap"), env=env)


def test_a_saved_profile_needs_no_binary(box):
    binary = build(box)
    run = box.profile(binary, "heap")
    box.analyzer("save", "-o", "saved.json", run.output)
    binary.unlink()
    run.output = box.path / "saved.json"
    assert_named(run)


@pytest.mark.parametrize("kind, cause", [("fifo", "not a regular file"), ("device", "not a regular file"),
                                         ("text", "not an ELF file")])
def test_a_module_path_that_is_no_program(box, kind, cause):
    binary = build(box)
    run = box.profile(binary, "heap")
    binary.unlink()
    {"fifo": lambda: os.mkfifo(binary), "device": lambda: binary.symlink_to("/dev/zero"),
     "text": lambda: binary.write_text("text")}[kind]()
    os.mkfifo(box.path / "naming.debug")
    assert_unnamed(run, cause)
