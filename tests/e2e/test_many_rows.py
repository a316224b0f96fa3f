"""The timeline and the history, where the library works in steps or is held up."""
from harness import LIBRARY, program, read_profile, tool

MANY_ROWS = program("many_rows")
MIB = 1 << 20


def test_the_joint_peak_and_the_history_miss_no_row(box):
    process = box.profile(MANY_ROWS, "brief_peak").process
    assert len(process.rows("heap")) > 1 << 15
    peak = max(process["timeline"], key=lambda point: point["heap_bytes"])
    assert peak["heap_bytes"] == process.total("heap", "peak_bytes") >= 16 * MIB + 100 * (1 << 14)
    assert [[size for _, size in peak[kind]] for kind in ("heap_stacks", "mapped_stacks")] == [[16 * MIB], [8 * MIB]]
    totals = [period["heap"][0] for period in process["history"] if "heap" in period]
    assert len(totals) > 1
    assert [sum(column) for column in zip(*totals)] == [process.total("heap", f"alloc_{x}") for x in ("bytes", "count")]


def test_the_table_of_code_loses_nothing_as_it_grows(box):
    rows = box.profile(MANY_ROWS, "many_addresses").process.rows("heap")
    assert [row["alloc_count"] for row in rows] == [2] * 4096


def test_a_point_that_is_held_up_does_not_cost_the_next(box):
    box.run(tool("strace"), "--output=calls", "--trace=openat", "--inject=openat:delay_exit=2000",
            f"--env=LD_PRELOAD={LIBRARY}", "--env=LIBPROF_OUTPUT=held.json", MANY_ROWS, "levels")
    (process,) = read_profile(box.path / "held.json")
    assert {point["heap_bytes"] // MIB for point in process["timeline"]} >= {1, 2, 3, 4, 5}
