"""What distributions and linkers do to names and unwind tables. Each is read, or the report says what was lost."""
import pytest

from checking import budget, check
from harness import tool
from test_names import assert_named, build, stack_of

FOLDING = ("-O2", "-ffunction-sections", "-fno-ipa-icf", "-Wl,--icf=all")


def warnings_about(run, words):
    return [warning for warning in run.report()["warnings"] if words in warning]


def test_a_stack_that_ends_early_is_marked_and_its_module_named(box):
    run = box.profile(box.compile("unwound.c", "-O2", "-fno-asynchronous-unwind-tables"))
    assert stack_of(run.folded("alloc-bytes"), 10)[1:] == ("[unknown callers]", "make_small", "malloc")
    (warning,) = warnings_about(run, "[unknown callers]")
    assert warning.startswith("2 stacks, with 100% of alloc-bytes, could not be followed past unwound")
    check(box, *budget(box, {"function": "outer", "optional": True, "max": {"alloc-bytes": 100}}), run.output, status=2)


@pytest.mark.parametrize("flags", [[], ["-fno-asynchronous-unwind-tables", "-fno-omit-frame-pointer"]])
def test_a_whole_stack_is_not_marked(box, flags):
    run = box.profile(box.compile("unwound.c", "-O2", *flags))
    assert stack_of(run.folded("alloc-bytes"), 10)[-4:-1] == ("main", "outer", "make_small")
    assert "[unknown callers]" not in str(run.folded("alloc-bytes")) and not run.report()["warnings"]


def test_sections_compressed_with_zstd(box):
    binary = build(box)
    box.run(tool("objcopy"), "--compress-debug-sections=zstd", binary)
    assert_named(box.profile(binary, "heap"))


def test_mini_debug_info(box):
    binary = build(box)
    box.run(tool("objcopy"), "--only-keep-debug", "--strip-debug", binary, "symbols")
    box.run(tool("xz"), "symbols")
    box.run(tool("objcopy"), "--strip-all", "--add-section", ".gnu_debugdata=symbols.xz", binary)
    run = box.profile(binary, "heap")
    assert run.folded("alloc-bytes").total("main", "heap", "hidden", "malloc") == 1000
    assert not warnings_about(run, "stripped")


def test_damaged_mini_debug_info_is_as_none(box):
    binary = build(box)
    (box.path / "symbols.xz").write_bytes(b"\xfd7zXZ\0" + bytes(range(256)))
    box.run(tool("objcopy"), "--strip-all", "--add-section", ".gnu_debugdata=symbols.xz", binary)
    assert warnings_about(box.profile(binary, "heap"), "stripped")


@pytest.mark.parametrize("packed", [True, False])
def test_split_dwarf_is_read_or_its_file_is_named(box, packed):
    binary = build(box, "-gdwarf-4", "-gsplit-dwarf")
    if packed:
        box.run(tool("dwp"), "-e", binary, "-o", "naming.dwp")
    (split,) = box.path.glob("*.dwo")
    split.unlink()
    run = box.profile(binary, "heap")
    box.analyzer("save", "-o", "saved.json", run.output)
    lost = warnings_about(run, split.name)
    is_read = packed and box.run(tool("pkg-config"), "--atleast-version=0.191", "libdw", status=None).status == 0
    assert (len(lost), bool(run.folded("alloc-bytes").total("innermost"))) == (0 if is_read else 1, is_read)
    assert set(lost) <= set(box.report("saved.json")["warnings"])


@pytest.mark.parametrize("linker", ["gold", "lld"])
def test_folded_functions_are_told_apart_by_the_caller(box, linker):
    binary = box.compile("unwound.c", *FOLDING, f"-fuse-ld={linker}")
    run = box.profile(binary)
    box.analyzer("save", "-o", "saved.json", run.output)
    binary.rename(box.path / "gone")
    folded = box.folded("saved.json", "alloc-bytes")
    assert (folded.total("make_small"), folded.total("make_large")) == (10, 1_000_000)


def test_without_dwarf_folded_functions_show_as_one_of_several(box):
    run = box.profile(box.compile("unwound.c", *FOLDING, "-fuse-ld=lld", "-g0"))
    assert run.folded("alloc-bytes").total("outer", "make_large [or make_small]") == 1_000_010
    check(box, *budget(box, {"function": "make_small", "optional": True, "max": {"alloc-bytes": 100}}), run.output,
          status=2)
