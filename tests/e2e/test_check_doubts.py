"""`analyzer check` never passes what it cannot judge."""
import shutil

import pytest
from checking import GROWING, budget, check, edited, refusal, save_baseline
from harness import ANALYZER, LIBRARY, program, wait_until

pytestmark = pytest.mark.quick

ROOMY = ("--max", "peak-bytes=1GiB")
PARTIAL = "--allow-partial"


@pytest.fixture(scope="module")
def run(module_box):
    return module_box.profile(GROWING)


def test_no_profile(box):
    (box.path / "empty").mkdir()
    assert "holds no libprof profile" in refusal(box, *ROOMY, "empty")
    assert "absent.json" in check(box, *ROOMY, "absent.json", status=2)["reasons"][0]


def test_no_baseline(box, run):
    assert "there is no baseline memory.json" in refusal(box, "--baseline", "memory.json", run.output)
    assert not (box.path / "memory.json").exists()


def test_a_program_on_one_side_only(box):
    shutil.copy(GROWING, box.path / "other")
    both = ("--", "sh", "-c", f"./other; {GROWING}; true")
    save_baseline(box, "--", GROWING)
    assert "no baseline for other and sh" in refusal(box, "--baseline", "memory.json", *both)
    assert "no baseline for true" in refusal(box, "--baseline", "memory.json", "--", "true")
    save_baseline(box, *both)
    assert "has other and sh, which left no profile" in refusal(box, "--baseline", "memory.json", "--", GROWING)
    assert check(box, "--baseline", "memory.json", PARTIAL, "--", GROWING)["warnings"] == [
        "In the baseline but not in this run: other and sh."]


def test_events_not_recorded(box, run):
    assert "LIBPROF_EVENTS=+leaks" in refusal(box, "--max", "leak-bytes=0", run.output)
    without_heap = box.profile(GROWING, EVENTS="cpu").output
    assert "LIBPROF_EVENTS=+heap" in refusal(box, *ROOMY, without_heap)
    assert "LIBPROF_EVENTS=+blocking" in refusal(box, "--max", "wall=1h", without_heap)
    assert "LIBPROF_EVENTS=+heap" in refusal(box, "--save-baseline", "memory.json", without_heap)


def test_leaks_recorded_on_one_side_only(box, run):
    save_baseline(box, "--", GROWING)
    assert "LIBPROF_EVENTS=+leaks" in refusal(box, "--baseline", "memory.json", run.output)
    assert "Leaks were not compared" in check(box, "--baseline", run.output, run.output)["warnings"][0]
    leaking = box.profile(GROWING, "leak", EVENTS="+leaks").output
    assert "leaked 640 B" in refusal(box, "--baseline", run.output, leaking)


def test_a_process_that_was_not_scanned(box):
    no_leaks = ("--max", "leak-bytes=0", "--process", "^growing$")
    crash = ("--", "sh", "-c", f"{GROWING}; {GROWING} abort; true")
    assert "not scanned for leaks" in refusal(box, *no_leaks, *crash)
    check(box, *no_leaks, PARTIAL, *crash)
    assert "not scanned for leaks" in refusal(box, *no_leaks, PARTIAL, "--", GROWING, "abort")
    assert "not scanned for leaks" in refusal(box, *no_leaks, "--sample-bytes", "4KiB", "--", GROWING)


def test_an_image_that_ends_by_exec_has_no_leaks_to_judge(box):
    check(box, "--max", "leak-bytes=0", "--", "sh", "-c", f"exec {GROWING}")
    # What it became was not seen, so there is nothing to pass.
    cleared = box.profile("env", "-i", GROWING, "leak", EVENTS="+leaks")
    assert "growing was not profiled" in refusal(box, "--max", "leak-bytes=0", cleared.output)
    unnamed = edited(box, cleared, unprofiled=[])
    assert "a program that left no profile" in refusal(box, "--max", "leak-bytes=0", unnamed)


@pytest.mark.parametrize("kind, judged", [
    ("heap", []), ("ledger_bytes", []), ("of_a_later_release", []),
    ("stacks", ["process", "thread"]), ("threads", ["process", "function"]),
    ("waits", ["process", "function", "thread"]),
])
def test_lost_records_matter_to_the_figures_that_they_touch(box, run, kind, judged):
    names = {"process": "growing", "function": "main", "thread": "growing"}
    limits = budget(box, *({key: name, "max": {"alloc-count": 9999}} for key, name in names.items()))
    verdict = check(box, *limits, edited(box, run, lost={kind: 3}), status=0 if len(judged) == 3 else 2)
    assert [key for key, entry in zip(names, verdict["checks"]) if entry["result"] == "passed"] == judged
    assert all(f"lost records ({kind}: 3)" in reason for reason in verdict["reasons"])


def test_a_host_with_its_own_malloc(box):
    profile = box.profile(GROWING, preload=("libjemalloc.so.2", LIBRARY)).output
    assert "has its own malloc" in refusal(box, *ROOMY, PARTIAL, profile)
    check(box, "--max", "lock-wait=1h", profile)


def test_a_static_program(box):
    static = box.compile("growing.c", "-static")
    assert "statically linked" in check(box, *ROOMY, "--", static, status=2)["reasons"][0]
    assert "left no profile" in refusal(box, *ROOMY, PARTIAL, "--", static)


def test_a_limit_inside_the_error_of_a_sampled_figure(box):
    profile = box.profile(GROWING, SAMPLE_BYTES="4KiB", SEED=1).output
    for metric, exact in (("alloc-bytes", 1_040_000), ("peak-bytes", 1_020_000), ("alloc-count", 1201)):
        assert "the figure is sampled" in refusal(box, "--max", f"{metric}={exact}", profile)
        check(box, "--max", f"{metric}={exact * 5}", profile)
        check(box, "--max", f"{metric}={exact // 5}", profile, status=1)
    assert "is not exact" in refusal(box, "--baseline", profile, "--", GROWING)


def test_a_sample_of_nothing_is_not_zero(box):
    assert "sampled" in refusal(box, "--max", "alloc-count=0", "--sample-bytes", "1TiB", "--", GROWING)


def test_a_limit_inside_the_error_of_a_threaded_peak(box):
    threaded = box.profile(program("heap"), "joint_peak")
    peak, error = threaded.process.total("heap", "peak_bytes"), threaded.process["peak_error_bytes"]
    assert error > 0
    check(box, "--max", f"peak-bytes={peak + error}", threaded.output)
    check(box, "--max", f"peak-bytes={peak - error - 1}", threaded.output, status=1)
    for limit in (peak + error - 1, peak - error):
        assert "several threads" in refusal(box, "--max", f"peak-bytes={limit}", threaded.output)
    assert "--tolerance peak-bytes=" in refusal(box, "--baseline", threaded.output, "--tolerance=0", threaded.output)


def test_a_folder_that_mixes_runs(box):
    for _ in range(2):
        box.profile(GROWING, OUTPUT="runs/")
    for spelling in ("runs", "runs/", "./runs/.", box.path / "runs"):
        assert "mixes 2 runs" in refusal(box, *ROOMY, spelling)
    assert "mixes 2 runs" in refusal(box, *ROOMY, ".", cwd=box.path / "runs")
    check(box, *ROOMY, next((box.path / "runs").iterdir()))


@pytest.mark.parametrize("word, message", [("fail", "exited with status 3"), ("abort", "killed by")])
def test_a_failing_command(box, word, message):
    for source in (("--", GROWING, word), (box.profile(GROWING, word, status=None).output,)):
        assert message in refusal(box, *ROOMY, *source)
        check(box, *ROOMY, PARTIAL, *source)
    check(box, *ROOMY, box.profile("sh", "-c", f"{GROWING} {word}; true").output)


def test_a_command_that_is_not_there(box):
    assert "cannot run ./absent" in refusal(box, *ROOMY, "--", "./absent")


def test_a_server_that_was_stopped_is_judged_and_a_running_one_is_not(box):
    server = box.start_profiled("cat")
    wait_until(lambda: box.analyzer("check", *ROOMY, PARTIAL, "--pid", server.pid, status=None).status == 0, "cat")
    assert "still running" in refusal(box, *ROOMY, "--pid", server.pid)
    check(box, *ROOMY, server.stop().output)


def test_a_command_that_leaves_a_process_running(box):
    # The second cat has started once it has passed a line on. It ends when the test closes the last pipe.
    script = "mkfifo in$$ out$$; exec 3<&0; cat - /dev/fd/3 >out$$ <in$$ 2>&1 & exec 4<out$$; echo >in$$; read a <&4"
    for options, status in (((), 2), (("--ignore-process", "^cat$"), 0)):
        job = box.start(ANALYZER, "check", *ROOMY, *options, "--", "sh", "-c", script)
        job.wait(60)
        assert ("running; wait for it" in job.finish(status).stderr) == bool(status)


def test_a_run_that_was_recorded_in_part(box):
    assert "only in a window" in refusal(box, *ROOMY, "--delay", "1h", "--", GROWING)
    assert "only some waits" in refusal(box, "--max", "blocked=1h", "--", GROWING, MIN_WAIT="1s")
    check(box, *ROOMY, "--", GROWING, MIN_WAIT="1s")
    check(box, *ROOMY, PARTIAL, "--duration", "1h", "--", GROWING)


@pytest.mark.parametrize("key, slip, name", [
    ("function", "load_row", "load_rows"), ("thread", "growin", "growing"), ("process", "groving", "growing")])
def test_a_limit_on_something_that_is_not_there(box, run, key, slip, name):
    limit = {key: slip, "max": {"alloc-count": 0}}
    assert f"no {key} matches '{slip}'; did you mean '{name}'?" in refusal(box, *budget(box, limit), run.output)
    check(box, *budget(box, limit | {"optional": True}), run.output)


def test_a_function_that_cannot_be_seen(box):
    limit = budget(box, {"function": "send_messages", "optional": True, "max": {"alloc-count": 0}})
    assert "unnamed frames of growing" in refusal(box, *limit, "--", box.compile("growing.c", "-s"))
    assert "cut short" in refusal(box, *limit, "--depth", "1", "--", GROWING)


@pytest.mark.parametrize("option", ["--thread=absent", "--focus=absent", "--ignore=.", "--process=absent"])
def test_a_filter_that_keeps_nothing(box, run, option):
    assert option.split("=")[0] in refusal(box, *ROOMY, option, run.output)
