"""`analyzer check` on a suite of tests: a baseline for each, callers in a failure, and only the events needed."""
import json

import pytest
from checking import GROWING, SAMPLES, check, edited, line_of, refusal, save_baseline
from harness import ANALYZER, program, read_profile

BASELINE = ("--baseline", "memory.json")
HEAP = program("heap")


def test_tests_of_one_binary_are_kept_apart_by_name(box):
    save_baseline(box, "--test", "small", "--", HEAP, "rounds", 1)
    assert set(save_baseline(box, "--test", "large", "--", HEAP, "rounds", 50)["tests"]) == {"small", "large"}
    check(box, *BASELINE, "--test", "large", "--", HEAP, "rounds", 10)
    check(box, *BASELINE, "--test", "small", "--", HEAP, "rounds", 10, status=1)
    assert "no test 'medium', only large and small" in refusal(box, *BASELINE, "--test", "medium", "--", HEAP)
    assert "no test 'heap rounds 1'" in refusal(box, *BASELINE, "--", HEAP, "rounds", 1)
    assert set(save_baseline(box, "--", GROWING)["tests"]) == {"small", "large"}
    check(box, *BASELINE, "--", GROWING)


def test_a_runners_processes_are_kept_apart_by_command(box):
    def runner(small):
        script = f"{HEAP} rounds 200; {HEAP} rounds 1; " + f"{HEAP} rounds 1; " * small
        return "--process", "^heap$", "--", "sh", "-c", script

    save_baseline(box, *runner(0))
    check(box, *BASELINE, *runner(2))
    assert set(save_baseline(box, "--by-command", *runner(0))["programs"]) == {"heap rounds 1", "heap rounds 200"}
    assert "alloc-count of heap rounds 1" in check(box, *BASELINE, *runner(2), status=1).failed


@pytest.mark.concurrent
def test_parallel_tests_save_into_one_file(box):
    jobs = [box.start(ANALYZER, "check", "--save-baseline", "memory.json", "--test", "%c", "--", HEAP, "rounds", count)
            for count in range(1, 17)]
    for job in jobs:
        job.finish()
    tests = json.loads((box.path / "memory.json").read_text())["tests"]
    assert set(tests) == {f"heap rounds {n}" for n in range(1, 17)}
    check(box, *BASELINE, "--", HEAP, "rounds", 7)


def test_a_test_does_not_replace_a_file_that_it_cannot_read(box):
    (box.path / "memory.json").write_text("<<<<<<< ours\n")
    assert "not valid JSON" in refusal(box, "--save-baseline", "memory.json", "--test", "one", "--", GROWING)
    assert (box.path / "memory.json").read_text() == "<<<<<<< ours\n"


@pytest.mark.parametrize("version, options, count", [(1, (), 5), (2, (), 7), (2, ("--test", "leaky"), 7)])
def test_stored_baselines_are_judged_on_just_what_they_have(box, version, options, count):
    stored = ("--baseline", SAMPLES / f"baseline-{version}.json", *options, "--", GROWING, "leak")
    assert len(check(box, *stored)["checks"]) == count
    assert ("peak-total-bytes of growing" in check(box, *stored, "index", status=1).failed) == (version == 2)


def test_a_failure_shows_the_callers(box):
    path = f"handle_request (growing.c:{line_of('FRAME void handle_request') + 1}) < "
    save_baseline(box, "--", GROWING)
    for limit, name in ((("--max", "leak-bytes=0"), "leak-bytes"), (BASELINE, "new leak sites of growing")):
        (culprit,) = check(box, *limit, "--", GROWING, "leak", status=1).named(name)["culprits"]
        assert [(row["path"][:len(path)], row["value"]) for row in culprit["callers"]] == [(path, 640)]
        for form in ("--text", "--markdown", "--junit"):
            assert f"from {path[:-3]}" in box.analyzer("check", form, *limit, "--", GROWING, "leak", status=1).stdout


def test_one_run_of_a_threaded_program_is_said_to_be_too_few(box):
    def save(*arguments):
        return "--runs 5" in box.analyzer("check", "--save-baseline", "memory.json", *arguments).stderr

    def fail():
        stored = json.loads((box.path / "memory.json").read_text())
        stored["programs"]["heap"]["alloc-count"] = {"high": 0}
        (box.path / "memory.json").write_text(json.dumps(stored))
        verdict = check(box, *BASELINE, "--tolerance=50%", *threaded, status=1)
        return any("--runs 5" in text for text in verdict["warnings"])

    threaded = ("--", HEAP, "joint_peak")
    assert not save("--", GROWING)
    assert save(*threaded) and fail()
    assert not save("--runs", 2, *threaded) and not fail()


def test_a_memory_check_neither_records_waits_nor_speaks_of_them(box):
    check(box, "--max", "peak-bytes=1GiB", "--keep", "kept", "--", GROWING)
    assert read_profile(next((box.path / "kept").iterdir()))[0]["settings"]["events"] == ["heap", "mmap", "python"]
    lossy = edited(box, box.profile(GROWING), lost={"waits": 3, "wakers": 1})
    assert check(box, "--max", "peak-bytes=1GiB", lossy)["warnings"] == []
    verdict = check(box, "--max", "blocked=1h", lossy, status=2)
    assert any("waits could not be recorded" in text for text in verdict["warnings"])


def test_a_thread_that_rests_leaves_the_peak_exact_without_the_waits(box):
    errors = [box.profile(program("unseen"), "in_turn", EVENTS=events).process["peak_error_bytes"]
              for events in ("heap", "heap,blocking")]
    assert errors == [0, 0]
