"""Bad usage, bad and hostile profiles, and writes that fail."""
import copy
import gzip
import json
import os
import resource

import pytest

from harness import program

pytestmark = pytest.mark.quick

FORMATS = [["--text"], ["--json"], ["--folded", "--lines"], ["--histogram", "off-cpu", "--per-thread"]]


@pytest.fixture(scope="module")
def raw(module_box):
    return module_box.profile(program("reports"), "mixed").files[0]


@pytest.fixture(scope="module")
def saved(module_box, raw):
    return json.loads(module_box.analyzer("save", "-o", "-", raw).stdout)


def write(box, profile, **changes):
    """The profile with these keys of its process replaced."""
    (box.path / "p.json").write_text(json.dumps({**profile, "processes": [{**profile["processes"][0], **changes}]}))
    return "p.json"


def refusal(box, *arguments, **options):
    """The one line with which the analyzer gives up."""
    run = box.analyzer(*arguments, status=2, timeout=60, **options)
    assert run.stdout == "" and run.stderr.startswith("analyzer: ") and run.stderr.count("\n") == 1, run.stderr
    return run.stderr


@pytest.mark.parametrize("arguments, message", [
    ([], "no profile was named"),
    (["--fodled"], "did you mean '--folded'?"),
    (["--metric", "peak_bytes"], "did you mean 'peak-bytes'?"),
    (["--metric", "memory"], "choose from alloc-bytes"),
    (["--metric"], "--metric"),
    (["--histogram", "offcpu"], "did you mean 'off-cpu'?"),
    (["--folded", "--json"], "choose one"),
    (["--focus", "("], "--focus"),
    (["--top", "0"], "--top needs a whole number above zero"),
    (["--sysroot", "nowhere"], "nowhere is not a folder"),
    (["save", "p.json"], "save needs -o"),
    (["missing.json"], "missing.json: No such file"),
    (["ledgers"], "ledgers: the folder holds no libprof profile"),
    (["/dev/zero"], "/dev/zero: a device")], ids=str)
def test_bad_usage(box, arguments, message):
    assert message in refusal(box, *arguments)


BAD_FILES = {
    "is empty": b" \n",
    "not a libprof profile, which": gzip.compress(b"{}"),
    "not a libprof profile: it is JSON without": b'{"traceEvents": []}',
    "not valid JSON: line 2": b'{"format": "libprof",\n, "version": 1}',
    "not valid JSON: line 1, column 36": b'{"format": "libprof", "version": 1,}',
    'no "version" that is a whole number': b'{"format": "libprof", "version": "1"}',
    "of version 2": b'{"format": "libprof", "version": 2}',
    "has no processes": b'{"format": "libprof", "version": 1}',
    "nested deeper than the limit of 2048": b'{"a": ' + b"[" * 100000,
    "limit of 32 times its size": b'{"a": [' + b"{}," * 2000000,
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_bad_file(box, cause):
    (box.path / "bad.json").write_bytes(BAD_FILES[cause])
    message = refusal(box, "bad.json")
    assert message.startswith("analyzer: bad.json: ") and cause in message


def test_a_file_that_is_cut_anywhere(box, raw):
    text = raw.read_bytes().rstrip()
    for length in [*range(1, 30), *range(30, len(text), 97), len(text) - 1]:
        (box.path / "prof.cut.1.json").write_bytes(text[:length])
        assert "prof.cut.1.json: the file is cut off" in refusal(box, "prof.cut.1.json")
    assert "prof.cut.1.json: the file is cut off" in refusal(box, raw, ".")


def test_a_huge_file_is_refused_unread(box):
    with open(box.path / "huge.json", "wb") as file:
        file.truncate(2 ** 30 + 1)
    assert "larger than the limit of 1.00 GiB" in refusal(box, "huge.json")


def heap(*rows):
    return {"columns": ["thread", "stack", "alloc_bytes"], "rows": rows}


def chain(depth, frame=0):
    return [[index - 1, frame] for index in range(depth)]


DAMAGE = {
    "stacks[0]: there is no earlier stack 0": {"stacks": [[0, 0]]},
    "frames[0]: there is no module 99": {"frames": [[99, 0]]},
    "heap[0]: there is no stack 9999": {"heap": heap([0, 9999, 1])},
    "heap[0]: alloc_bytes is negative": {"heap": heap([0, 0, -1])},
    "heap[0]: alloc_bytes is not an integer": {"heap": heap([0, 0, "1"])},
    "heap[0]: the row does not have one value for each column": {"heap": heap([0, 0])},
    "heap[1]: the sum of alloc_bytes is too large": {"heap": heap([0, 0, 2 ** 61], [0, 0, 2 ** 61])},
    "threads is not a list": {"threads": {}},
    "deeper than the limit of 200000 frames": {"stacks": chain(200001)},
    "more names than the limit of 50 on average": {
        "stacks": chain(10000, 1),
        "names": {"strings": ["f"], "frames": {"columns": ["frame", "function"], "rows": [[1, 0]] * 1000}}},
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_damage_is_located(box, saved, cause):
    message = refusal(box, write(box, saved, **DAMAGE[cause]))
    assert message.startswith("analyzer: p.json: damaged profile: ") and cause in message


def test_the_deepest_stack_that_the_library_can_record(box, saved):
    depth = 2 ** 17 + 2
    write(box, saved, stacks=chain(depth), heap=heap([0, depth - 1, 5]))
    assert [(len(stack), value) for stack, value in box.folded("p.json", "alloc-bytes").items()] == [(depth + 1, 5)]
    assert box.report("p.json")["totals"]["alloc-bytes"] == 5


def test_a_profile_as_editors_and_later_releases_write_it(box, raw):
    profile = json.loads(raw.read_text())
    profile["processes"][0]["later"] = {"key": [1]}
    table = profile["processes"][0]["heap"]
    table.update(columns=["later", *table["columns"][::-1]], rows=[[None, *row[::-1]] for row in table["rows"]])
    text = json.dumps(profile, indent=2, sort_keys=True).replace("\n", "\r\n")
    (box.path / "edited.json").write_text(text, encoding="utf-8-sig")
    assert box.report("edited.json") == box.report(raw)
    assert json.loads(box.analyzer("--json", "-", input=text).stdout) == box.report(raw)


def test_pipes_and_devices_cannot_hang_it(box, raw):
    fifo = box.path / "prof.fifo.1.json"
    os.mkfifo(fifo)
    assert "the pipe is empty" in refusal(box, fifo)
    profile = json.loads(raw.read_text())
    process = profile["processes"][0]
    for path in (str(fifo), "/dev/zero", str(box.path)):
        write(box, profile, modules=[{**module, "path": path} for module in process["modules"]], jit_files=[path],
              frames=[process["frames"][0], [-1, 4096, 0], *process["frames"][2:]])
        report = json.loads(box.analyzer("--json", ".", timeout=60).stdout)
        assert report["totals"] == box.report(raw)["totals"]
        assert any("unnamed frames" in warning for warning in report["warnings"])


@pytest.mark.parametrize("options", [*FORMATS, ["--trace"]], ids=lambda options: options[0])
def test_names_send_nothing_to_the_terminal(box, saved, options):
    nasty = "x\033]0;title\a\033[2J\x9b31m\r\u202e\x7f"
    process = copy.deepcopy(saved["processes"][0])
    process["names"]["strings"] = [nasty + text for text in process["names"]["strings"]]
    process["frames"] = [nasty + frame if isinstance(frame, str) else frame for frame in process["frames"]]
    for item in process["threads"] + process["modules"] + process["locks"]:
        item.update(name=nasty, path=nasty, origin=nasty)
    process.update(program=nasty, command=[nasty], host=nasty, lost={nasty: 1}, ending={"kind": nasty})
    os.rename(box.path / write(box, saved, **process), box.path / nasty)
    run = box.analyzer(*options, nasty)
    assert "[2J" in run.stdout
    assert (run.stdout + run.stderr + refusal(box, nasty + "-missing")).replace("\n", "").isprintable()


@pytest.mark.parametrize("command", [["--json"], ["save"]], ids=["report", "save"])
def test_a_failed_write_leaves_the_old_file_whole(box, raw, command):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    (box.path / "out").write_text("old")
    assert "cannot write out: File too large" in refusal(box, *command, "-o", "out", raw, preexec_fn=limit_files)
    refusal(box, *command, "-o", "out", "missing.json")
    assert (box.path / "out").read_text() == "old"
    assert sorted(os.listdir(box.path)) == ["ledgers", "out"]


def test_other_failed_writes(box, raw):
    assert "cannot write nowhere/out: No such file" in refusal(box, "-o", "nowhere/out", raw)
    with open("/dev/full", "w") as full:
        assert "cannot write to standard output: No space" in refusal(box, raw, stdout=full)


def test_a_report_never_replaces_its_profile(box, raw):
    before = raw.read_bytes()
    for source in (raw, raw.parent):
        assert "would overwrite a file that is being read" in refusal(box, "--folded", "-o", raw, source)
    assert raw.read_bytes() == before


def test_output_keeps_a_link_and_a_file_s_mode(box, raw):
    target = box.path / "target"
    target.touch(mode=0o600)
    (box.path / "link").symlink_to(target)
    box.analyzer("--json", "-o", "link", raw)
    assert json.loads(target.read_text()) == box.report(raw)
    assert target.stat().st_mode & 0o777 == 0o600


def test_a_run_s_files_belong_together_after_an_editor_has_saved_them(box):
    box.profile("sh", "-c", "/bin/true; exit", OUTPUT="out.json")
    for path in box.path.glob("out*.json"):
        path.write_text(json.dumps(json.loads(path.read_text()), indent=2), encoding="utf-8-sig", newline="\r\n")
    together, alone = (box.report("out.json", *flags)["processes"] for flags in ([], ["--alone"]))
    assert [process["program"] for process in alone] == ["sh"] and "true" in [row["program"] for row in together]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"])
def test_a_profile_in_another_encoding_is_not_passed_over(box, raw, encoding):
    (box.path / "first.json").write_bytes(raw.read_bytes())
    (box.path / "copy.json").write_text(raw.read_text(), encoding=encoding)
    message = box.analyzer(".", status=2).stderr
    assert "copy.json: not a libprof profile, which is a JSON object in plain UTF-8" in message
