"""Each kind of file has a limit, and the analyzer ends with a sentence when it runs out of memory."""
import json
import os

import pytest

from harness import ANALYZER, program, read_profile

MIB = 1 << 20
WATCHED = program("watched")


@pytest.fixture(scope="module")
def small(module_box):
    return module_box.profile(WATCHED, "exits", 0).files[0]


def within(box, mib, *arguments, status=None):
    return box.run("prlimit", f"--as={int(mib * MIB)}", "--core=0", ANALYZER, *arguments, status=status)


@pytest.mark.parametrize("options, size, limit", [(("check", "--budget"), 4 * MIB, "4.00 MiB for a budget"),
                                                  (("check", "--baseline"), 64 * MIB, "64.0 MiB for a baseline"),
                                                  (("--suppressions",), MIB, "1.00 MiB for a file of suppressions"),
                                                  ((), 1024 * MIB, "1.00 GiB")])
def test_a_file_past_its_limit_is_not_read(box, small, options, size, limit):
    with open(box.path / "large", "w") as file:
        file.truncate(size + 1)
    stderr = within(box, 64, *options, "large", small, status=2).stderr
    assert "large: " in stderr and f"larger than the limit of {limit}" in stderr


@pytest.mark.parametrize("arguments", ["check --budget /dev/stdin any", "serve --all --token-file /dev/stdin"])
def test_an_endless_pipe_is_refused(box, arguments):
    assert "larger than the limit" in box.run("sh", "-c", f"yes | {ANALYZER} {arguments}", status=2).stderr


@pytest.mark.parametrize("option, count", [("--budget", MIB), ("--baseline", 5 * MIB)])
def test_a_file_of_brackets_is_refused_before_it_takes_much_memory(box, small, option, count):
    (box.path / "dense").write_text('{"limits":[' + "{}," * count + "{}]}")
    assert "limit of 16 times its size" in within(box, 128, "check", option, "dense", small, status=2).stderr


def test_a_budget_with_a_limit_for_each_of_many_functions_opens(box, small):
    limits = [{"function": f"f{number}", "optional": True, "max": {"live-bytes": 1}} for number in range(20_000)]
    (box.path / "budget").write_text(json.dumps({"max": {"peak-bytes": "1GiB"}, "limits": limits}, separators=",:"))
    box.analyzer("check", "--budget", "budget", small)


@pytest.mark.parametrize("name, size, limit", [("perf-{}.map", 512 * MIB, "512 MiB for a perf map"),
                                               ("jit-{}.dump", 2048 * MIB, "2 GiB for a jitdump"),
                                               ("source", 16 * MIB, "16.0 MiB for a source file")])
def test_a_file_of_names_past_its_limit_is_left_out(box, name, size, limit):
    run = box.profile(box.compile("other_user.c"))
    path = (box.path if name == "source" else run.output) / name.format(run.pid)
    with open(path, "w") as file:
        file.truncate(size + 1)
    result = box.analyzer(*(["--html", "--source"] if name == "source" else []), run.output)
    said = " ".join((result.stdout + result.stderr).split())
    assert path.name in said and f"larger than the limit of {limit}" in said


@pytest.fixture(scope="module")
def least_mib(module_box):
    """What the loader needs for the analyzer's libraries. The stack's size differs by a few pages from run to run."""
    return next(mib for mib in range(4, 200) if within(module_box, mib - 1 / 16, "--version").status == 0)


@pytest.fixture(scope="module")
def large(module_box):
    return module_box.profile(program("host"), "many_stacks", 11).files[0]


@pytest.mark.parametrize("command", ["--json", "--html", "--pprof", "save", "diff", "check --max peak-bytes=1GiB"])
def test_too_little_memory_gives_a_sentence_or_the_right_result(box, large, least_mib, command):
    arguments = (*command.split(), "-o", "result", *[large] * (1 + (command == "diff")))
    box.analyzer(*arguments)
    right = (box.path / "result").read_bytes()
    mib = least_mib
    while (run := within(box, mib, *arguments)).status:
        assert (run.status, run.stderr.count("\n")) == (2, 1) and "out of memory: it needs more than" in run.stderr
        assert sorted(os.listdir(box.path)) == ["ledgers", "result"] and (box.path / "result").read_bytes() == right
        mib += 1 + (mib - least_mib) // 3
    assert mib > least_mib and (box.path / "result").read_bytes() == right


def test_run_out_of_memory_lets_the_command_finish_and_keeps_its_profile(box):
    job = box.start(ANALYZER, "run", "--for", "latency", "-o", "out.json", "--",
                    "sh", "-c", f"echo; read -r _; exec {WATCHED} waits")
    job.read_line()
    box.run("prlimit", f"--pid={job.pid}", "--data=4096")
    os.write(job.stdin.fileno(), b"\n")
    job.read_line()
    assert "out of memory" in job.finish(125).stderr
    (process,) = read_profile(box.path / "out.json")
    assert process["ending"] == {"kind": "exit", "status": 0} and process.total("heap", "live_bytes") >= 12345
