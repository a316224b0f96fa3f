"""Stacks are whole and right. The checking build compares each with libunwind's own."""
import json

import pytest

from harness import CHECK_LIBRARY, Process, allocated, program, stacks_checked

STACKS = program("stacks")


@pytest.mark.parametrize("frame_pointer", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_every_stack_agrees_with_libunwind(box, compiler, level, frame_pointer):
    built = box.compile("stacks.c", level, frame_pointer, compiler=compiler)
    for case, least in [("random_walks", 4000), ("stale_frames", 200), ("look_alikes", 2600), ("from_signal", 1)]:
        assert stacks_checked(box.profile(built, case, preload=[CHECK_LIBRARY])) >= least
    folded = box.profile(built, "stale_frames").folded("alloc-bytes")
    assert folded.total("main", "stale_frames", "shallow_caller", "allocate_at") == 100
    assert folded.total("main", "stale_frames", "deep_caller", "allocate_at") == 100000


def test_stack_goes_on_through_a_signal_handler(box):
    assert allocated(box.compare(STACKS, "from_signal"), "main", "from_signal", "handler") == (1, 500, 500)


def only_stack(process):
    (row,) = process.rows("heap")
    assert row["live_bytes"] == 4321
    return process.frames(row["stack"])


def test_deep_stack_is_whole(box):
    run = box.compare(STACKS, "deep", 900)
    (stack,) = run.folded("alloc-bytes").under("main", "deep")
    assert stack.count("recurse") == 901 and "[cut]" not in stack


@pytest.mark.parametrize("setting, depth", [(None, 1024), (16, 16)])
def test_stack_past_the_depth_is_marked_as_cut(box, setting, depth):
    frames = only_stack(box.compare(STACKS, "deep", 100000, DEPTH=setting).process)
    assert (frames[0], frames[-1]) == ("[cut]", "malloc")
    assert len(frames[1:-1]) == depth


def test_fibers_whose_stacks_are_unmapped(box):
    run = box.compare(STACKS, "fibers")
    assert allocated(run, "on_fiber") == (400, 40000, 40000)
    assert not run.folded("alloc-bytes").under("main", "on_fiber")
    assert allocated(run, "main", "fibers", "between_fibers") == (100, 700, 700)


def test_caller_with_no_unwind_table_and_a_junk_frame_pointer(box):
    run = box.compare(STACKS, "junk_frame_pointer")
    assert allocated(run, "call_bare", "under_assembly", "malloc") == (8, 88, 88)
    assert all(len(stack) < 16 for stack in run.folded("alloc-bytes"))


def test_stacks_past_the_limit_are_counted_and_totals_stay_right(box):
    run = box.profile(STACKS, "wide_and_deep")
    # The file is too large to be worth reading whole.
    (text,) = (path.read_bytes().partition(b'"history":')[0] for path in run.files)
    lost, heap = (json.JSONDecoder().raw_decode(text.rpartition(b'"%s":' % key)[2][:1 << 22].decode().lstrip())[0]
                  for key in (b"lost", b"heap"))
    assert lost["stacks"] > 0 and lost["heap"] == 0
    assert Process(heap=heap).total("heap", "alloc_bytes") == 2**13 * 4321
