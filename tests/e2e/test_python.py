"""Python's frames, on the system's CPython. `scripts/test --all` adds each one in the folder LIBPROF_PYTHONS."""
import itertools
import json
import os
import re
from collections import Counter
from pathlib import Path

import pytest

from checking import budget, check, save_baseline
from harness import CHECK_LIBRARY, MS, PYTHON, SOURCES, WORKLOADS, assert_sound, program, stacks_checked
from test_attach import begin, order, start

SCENES = SOURCES / "scenes.py"
THREE_LINES = SOURCES / "three_lines.py"
FOLDER = os.environ.get("LIBPROF_PYTHONS")
KNOWN = ["system", *(["3.10", "3.11", "3.12", "3.13", "3.14"] if FOLDER else [])]
MB = 1_000_000


def path_of(version):
    return PYTHON if version == "system" else Path(FOLDER, version, "bin/python3")


@pytest.fixture(params=KNOWN)
def python(request):
    return path_of(request.param)


def at(function, tag, script=SCENES):
    (line,) = [number for number, text in enumerate(script.read_text().splitlines(), 1) if text.endswith(f"# {tag}")]
    return f"{function} ({script.name}:{line})"


def method(python, name):
    return name.split(".")[1] if "3.10" in str(python) else name


def stack_of(folded, size):
    """That of one bytes object."""
    (stack,) = [stack for stack, value in folded.items() if 0 < value - size < 64]
    return stack


def test_the_report_has_the_script_s_three_lines(box, python):
    report = box.profile(python, THREE_LINES).report()
    texts = [finding["text"] for finding in report["findings"]]
    lines = [at("fill", "arrays", THREE_LINES), at(method(python, "Cache.grow"), "dict", THREE_LINES)]
    assert all(any(line in text for text in texts) for line in lines), texts
    # On a busy machine the GIL is not what holds the threads up, so its finding is judged on a stored profile below.
    (gil,) = [lock for lock in report["locks"] if lock["name"] == "GIL"]
    assert at("fight", "gil", THREE_LINES) in [site["place"] for site in gil["waiters"]]
    top = report["sites"]["peak-bytes"][0]
    assert (top["function"], top["inner"]["module"].split(".")[0]) == ("fill", "_multiarray_umath")


def test_the_gil_s_finding_names_a_line(box, stored):
    report = box.report(stored("python_gil"))
    holder = report["locks"][0]["holders"][0]["place"]
    assert re.fullmatch(r"summer \(<stdin>:\d+\)", holder)
    assert "GIL" in report["findings"][0]["text"] and holder in report["findings"][0]["text"]


def test_methods_generators_coroutines_threads_and_callbacks(box, python):
    run = box.profile(python, SCENES, "shapes", preload=[CHECK_LIBRARY])
    assert_sound(run)
    assert stacks_checked(run) > 1000
    folded = run.folded("alloc-bytes", "--lines")
    for size, *frames in [(1, at("shapes", "calls-method"), at(method(python, "Store.load"), "method")),
                          (2, at("shapes", "calls-relay"), at("relay", "relay"), at("produce", "generator")),
                          (3, at("handle", "await"), at("fetch", "coroutine")),
                          (4, at("work", "thread")),
                          (5, at("shapes", "sorts"), at("weigh", "callback")),
                          (6, at("größe_数", "letters")),
                          (9, at("catch", "catch"))]:
        assert stack_of(folded, size * MB)[-1 - len(frames):-1] == tuple(frames)
    assert not any("shapes" in frame for frame in stack_of(folded, 4 * MB))
    assert stack_of(folded, 7 * MB).count(at("descend", "deep")) == 101
    assert not any("_PyEval_EvalFrame" in frame for stack in folded.under(at("shapes", "sorts")) for frame in stack)
    assert run.folded("alloc-bytes", "--native").total("PyEval_EvalCode") > 28 * MB


def test_a_stack_deeper_than_the_limit_keeps_its_inner_frames(box, python):
    deep = stack_of(box.profile(python, SCENES, "shapes", DEPTH=64).folded("alloc-bytes", "--lines"), 7 * MB)
    assert deep[1] == "[cut]" and set(deep[2:-1]) == {at("descend", "deep")}


def test_code_that_was_freed_keeps_its_name(box, python):
    folded = box.profile(python, SCENES, "freed").folded("alloc-bytes", "--lines")
    overheads = {folded.total(f"made_{index} (made{index}.py:{index + 1})", "calloc") - index for index in range(200)}
    assert overheads == {100_033}


def test_each_line_of_a_long_function(box, python):
    run = box.profile(python, SCENES, "lengthy")
    expected = Counter()
    for line in map(int, run.stdout.split()):
        expected[f"<module> (lengthy.py:{line})" if line < 1 << 18 else "<module> (lengthy.py)"] += 1033 + line
    found = Counter()
    for stack, value in run.folded("alloc-bytes", "--lines").items():
        if "lengthy.py" in stack[-2] and stack[-1] == "calloc":
            found[stack[-2]] += value
    assert found == expected and len(found) > 500


def test_stacks_that_differ_only_in_python_s_frames(box, python):
    run = box.profile(python, SCENES, "branches", preload=[CHECK_LIBRARY])
    assert stacks_checked(run) > 8000
    folded = run.folded("alloc-bytes", "--lines")
    turns = [at("branch", "first-branch"), at("branch", "second-branch")]
    for name, size in ("left", 2033), ("right", 3033):
        found = Counter()
        for stack, value in folded.items():
            if stack[-2:] == (at(name, name), "calloc"):
                found[tuple(frame for frame in stack if frame in turns)] += value
        assert found == dict.fromkeys(itertools.product(turns, repeat=10), 4 * size)


def test_a_throw_through_many_generators(box, python):
    """They have no calls of the evaluator. The allocator fills what Python leaves unset with junk."""
    run = box.profile(python, SCENES, "throws_far", env={"PYTHONMALLOC": "malloc_debug"})
    stack = stack_of(run.folded("alloc-bytes", "--lines"), 9 * MB)
    assert stack[-11:-1] == (at("delegate_far", "far"),) * 9 + (at("catch", "catch"),)


def test_a_forked_child(box, python):
    run = box.profile(python, SCENES, "forks")
    assert len(run.processes) == 3
    assert run.folded("alloc-bytes", "--lines").total(at("forks", "child")) // MB == 16


@pytest.mark.concurrent
def test_a_signal_s_handler_may_make_a_wrapped_call(box, python):
    assert_sound(box.compare(python, SCENES, "signals"))


def test_cpu_waits_and_wall(box, python):
    box.analyzer("run", "--events", "+wall", "-o", "out/", "--", python, SCENES, "times")
    cpu, blocked, wall = (box.folded("out", metric, "--lines") for metric in ("cpu", "blocked", "wall"))
    assert cpu.total(at("spin", "spin")) == pytest.approx(400_000, rel=0.2)
    assert blocked.total(at("times", "sleep")) > 190_000
    assert wall.total(at("times", "raw")) > 200_000


def test_the_gil_is_blamed_on_its_holder_s_line(box, python):
    run = box.profile(python, SCENES, "hogs")
    waited, blamed = (run.folded(metric, "--lines") for metric in ("lock-wait", "lock-blame"))
    assert waited.total(at("victim", "victim")) > 200_000
    assert sum(value for stack, value in blamed.items() if any(frame.startswith("hog (") for frame in stack)) > 200_000
    causes = [wait["cause"] for wait in run.report()["slowest_waits"] if wait["lock"] == "GIL" and wait["cause"]]
    assert any(cause["duration_ns"] > 40 * MS and "hog" in cause["functions"] for cause in causes)


@pytest.mark.concurrent
def test_threads_that_outlive_the_interpreter(box, python):
    for settings in {}, {"EVENTS": "+cpu", "env": {"PYTHONMALLOC": "malloc_debug"}}:
        run = box.profile(python, SCENES, "storm", **settings)
        assert (run.stdout, run.stderr) == ("done\n", "")
        folded = run.folded("alloc-bytes")
        assert folded.total("churn") > 70_000 and folded.total(method(python, "Finalized.__del__")) > 100_000


def test_embedded_restarted_unloaded_and_loaded_again(box, python):
    ask = "import sys, sysconfig as s; print(s.get_config_var('LIBDIR'), '%d.%d' % sys.version_info[:2], sys.prefix)"
    folder, version, prefix = box.run(python, "-c", ask).stdout.split()
    command, env = (program("embeds"), f"{folder}/libpython{version}.so.1.0"), {"PYTHONHOME": prefix}
    folded = box.profile(*command, env=env).folded("alloc-bytes")
    assert folded.total("main", "run_script", "<module>", "inside") == 3 * (2 * MB + 33)
    assert [stack[-2] for stack, value in folded.items() if value == 4 * MB] == ["main"]
    run = box.profile(*command, "calls back", env=env)
    assert run.folded("alloc-bytes").total("run_script", "calls", "called_back") == 3 * MB
    assert "called_back" in [site["function"] for site in run.report()["sites"]["live-bytes"][:2]]


def test_attaching(box, python):
    host = start(box, python, SCENES, "serves")
    for _ in range(2):
        analyzer = begin(box, host.pid)
        order(host, "\n")
        analyzer.send_signal(2)
        run = analyzer.finish()
        assert stack_of(run.folded("alloc-bytes", "--lines"), MB)[-2] == at(method(python, "Store.load"), "method")
    order(host, "\n")
    host.finish()


def test_small_objects_are_charged_by_arena_or_exactly(box, python):
    floats = 500_000 * 24
    mapped = box.profile(python, SCENES, "small").folded("mapped-bytes", "--lines")
    assert floats <= sum(value for stack, value in mapped.items() if at("small", "small") in stack) <= 1.5 * floats
    exact = box.profile(python, SCENES, "small", env={"PYTHONMALLOC": "malloc"}).folded("alloc-count", "--lines")
    assert 500_000 <= exact.total(at("small", "small")) <= 1_001_000


def test_limits_baselines_and_focus_take_python_s_names(box):
    def command(times):
        return "--", PYTHON, SCENES, "grows", times

    limit = budget(box, {"function": "Store.*", "max": {"alloc-bytes": "1.1MB"}},
                   {"function": "work", "max": {"alloc-bytes": "5MB"}},
                   {"function": "Py_RunMain", "max": {"alloc-bytes": "40MB"}})
    check(box, *limit, *command(1))
    (failed,) = check(box, *limit, *command(2), status=1).failed
    assert "work" in failed
    assert save_baseline(box, *command(1))["python"]
    check(box, "--baseline", "memory.json", *command(1))
    verdict = check(box, "--baseline", "memory.json", *command(3), status=1)
    assert verdict.culprits(verdict.failed[0])[0] == "work"
    assert box.profile(*command(1)[1:]).folded("alloc-bytes", "--focus", "Store.load").total() // 1000 == 1000


def test_a_baseline_and_a_profile_without_python_frames_judge_as_before(box):
    command = PYTHON, SCENES, "grows", 1
    assert "python" not in save_baseline(box, "--events", "-python", "--", *command)
    check(box, "--baseline", "memory.json", "--", *command)
    old, new = box.profile(*command, EVENTS="-python"), box.profile(*command)
    assert "Store.load" not in old.files[0].read_text()
    assert "Store.load" not in box.analyzer("diff", old.output, new.output).stdout


def test_saving_keeps_the_frames(box):
    run = box.profile(PYTHON, SCENES, "shapes")
    box.analyzer("save", "-o", "saved.json", run.output)
    assert box.folded("saved.json", "alloc-bytes", "--lines") == run.folded("alloc-bytes", "--lines")


if FOLDER:
    @pytest.mark.parametrize("version", ["3.9", "3.14t"])
    def test_another_version_or_build_gets_native_frames_and_one_warning(box, version):
        run = box.profile(path_of(version), SCENES, "shapes")
        assert run.folded("alloc-count").total("_PyEval_EvalFrameDefault") and "Store" not in run.files[0].read_text()
        assert sum("only native frames" in warning for warning in run.report()["warnings"]) == 1

    def test_perf_s_trampolines_do_not_show(box):
        run = box.profile(path_of("3.12"), "-X", "perf", SCENES, "shapes")
        stack = stack_of(run.folded("alloc-bytes", "--lines"), MB)
        Path(f"/tmp/perf-{run.pid}.map").unlink()
        assert stack[-3:-1] == (at("shapes", "calls-method"), at("Store.load", "method"))

    @pytest.mark.parametrize("script", [[THREE_LINES], [SCENES, "shapes"], [WORKLOADS / "tables.py"]])
    def test_the_top_lines_agree_with_memray_s(box, script):
        python, env = path_of("3.12"), {"PYTHONMALLOC": "malloc", "PYTHONHASHSEED": "0"}
        box.run(python, "-m", "memray", "run", "-o", "theirs.bin", *script, env=env)
        box.run(python, "-m", "memray", "stats", "--json", "-n", "3", "-o", "theirs.json", "theirs.bin")
        run = box.profile(python, *script, env=env)
        ours = {}
        for metric in "alloc-bytes", "mapped-bytes":
            for stack, value in run.folded(metric, "--lines").items():
                lines = [re.search(r"[^(]+\.py:\d+", frame) for frame in stack]
                line = next((found[0] for found in reversed(lines) if found), None)
                ours[line] = ours.get(line, 0) + value
        theirs = json.loads((box.path / "theirs.json").read_text())["top_allocations_by_size"]
        named = [(top["location"].rsplit("/")[-1], top["size"]) for top in theirs if ".py:" in top["location"]]
        assert len(named) >= 2
        for line, size in named:
            assert ours[line] == pytest.approx(size, rel=0.05), line
