"""`analyzer check` with --max and --budget, its reports, and its handling of a command."""
import html
import json
import re
import shutil

import junitparser
import pytest
from checking import GROWING, SAMPLES, as_windows_saves_it, budget, check, edited, line_of, refusal, write_json
from harness import program, tool

pytestmark = pytest.mark.quick


@pytest.fixture(scope="module")
def run(module_box):
    return module_box.profile(GROWING, EVENTS="+leaks")


def test_a_limit_is_kept_up_to_the_byte(box, run):
    check(box, "--max", "peak-bytes=1020000", run.output)
    entry = check(box, "--max", "peak-bytes=1019999", run.output, status=1).named("peak-bytes")
    assert (entry["limit"], entry["actual"], entry["difference"], entry["error"]) == (1_019_999, 1_020_000, 1, 0)
    assert [(row["function"], row["new"], row["line"]) for row in entry["culprits"]] == [
        ("load_rows", 1_000_000, line_of("malloc(ROW_BYTES)")), ("build_index", 20_000, line_of("malloc(bytes)"))]


def test_every_metric_has_the_total_of_the_report(box):
    box.profile(GROWING, "leak", "thread", EVENTS="+leaks,cpu", OUTPUT="all.json")
    totals = box.report("all.json")["totals"]
    times = ("blocked", "lock-wait", "lock-blame", "wake-blame", "cpu", "wall")
    limits = [f"--max={metric}={'1h' if metric in times else 10 ** 9}" for metric in totals]
    assert len(limits) >= 16
    # On a busy machine a page fault may take long enough to put the count of lock waits in doubt.
    verdict = check(box, *limits, "--allow-partial", "all.json")
    assert {entry["metric"]: entry["actual"] for entry in verdict["checks"]} == totals


def test_a_command_gets_the_events_that_its_limits_need(box):
    limits = ("--max", "leak-bytes=0", "--max", "wall=1h", "--max", "mapped-bytes=1G")
    verdict = check(box, *limits, "--", GROWING, "leak", status=1, EVENTS="locks")
    assert (verdict.failed, verdict.culprits("leak-bytes")) == (["leak-bytes"], ["lose_blocks"])
    assert verdict.named("leak-bytes")["actual"] == 640


def test_a_command_leaves_no_file_unless_asked(box):
    check(box, "--max", "alloc-count=1201", "--", GROWING, env={"TMPDIR": box.path})
    assert [path.name for path in box.path.iterdir()] == ["ledgers"]
    for _ in range(2):
        check(box, "--max", "alloc-count=1201", "--keep", "kept", "--", GROWING)
    assert box.report("kept")["totals"]["alloc-count"] == 2 * 1201


def test_a_commands_output_stays_out_of_a_report_that_is_parsed(box):
    parsed = box.analyzer("check", "--json", "--max", "peak-bytes=1G", "--", "echo", "hello")
    assert json.loads(parsed.stdout)["result"] == "passed" and parsed.stderr == "hello\n"
    assert box.analyzer("check", "--max", "peak-bytes=1G", "--", "echo", "hello").stdout.startswith("hello\n")


@pytest.mark.concurrent
@pytest.mark.parametrize("compiler", ["gcc", "g++"])
def test_healthy_programs_have_no_leaks(box, compiler):
    healthy = program("healthy") if compiler == "gcc" else box.compile("healthy.c", "-O2", compiler=compiler)
    limits = ("--max", "leak-bytes=0", "--max", "live-bytes=1G")
    assert check(box, *limits, "--", healthy, program("libplugin.so")).named("live-bytes")["actual"] > 1000


def test_the_sample_budget_still_reads_in_any_dress(box):
    profile = box.profile(GROWING, "thread", EVENTS="+leaks").output
    verdict = check(box, "--budget", SAMPLES / "budget-1.json", profile)
    assert [(entry["name"], entry["limit"]) for entry in verdict["checks"]] == [
        ("peak-bytes", 1 << 20), ("leak-bytes", 0), ("lock-wait", 10 ** 10),
        ("alloc-bytes of function build_index", 20_000), ("alloc-count of function build_index", 1),
        ("alloc-count of thread sender", 200), ("peak-bytes of function load_rows in process grow*", 1_050_000),
        ("alloc-count of function lose_blocks", 0)]
    assert check(box, "--budget", as_windows_saves_it(box, SAMPLES / "budget-1.json"), profile) == verdict


def test_limits_on_a_function_a_thread_and_a_process(box):
    shutil.copy(GROWING, box.path / "other")
    scopes = [{"function": "send_messages"}, {"function": "send_*", "process": "other"}, {"thread": "sender"},
              {"process": "growing"}, {"process": "./other chatty"}, {"function": "load_rows", "thread": "sender"}]
    limits = budget(box, *({**scope, "max": {"alloc-count": 0}} for scope in scopes))
    verdict = check(box, *limits, "--", "sh", "-c", f"{GROWING} thread; ./other chatty; true", status=1)
    actual = [entry["actual"] for entry in verdict["checks"]]
    # Starting a thread allocates once.
    assert actual == [600, 400, 200, 1202, 1401, 0]
    assert verdict.culprits("alloc-count of function send_messages") == ["format_message"]


@pytest.mark.parametrize("text, message", [
    ('{"maxx": {}}', "unknown key 'maxx'; did you mean 'max'?"),
    ('{"max": {"peak_bytes": 1}}', "max: unknown metric 'peak_bytes'; did you mean 'peak-bytes'?"),
    ('{"peak-bytes": 1}', 'peak-bytes is a metric; write {"max": {"peak-bytes": VALUE}}'),
    ('{"limits": [{"funtion": "f"}]}', "limits[0]: unknown key 'funtion'; did you mean 'function'?"),
    ('{"limits": [{"function": "f"}]}', "limits[0]: max: it is missing"),
    ('{"limits": [{"function": 1, "max": {"cpu": 0}}]}', '"function" must be a name'),
    ('{"max": {"peak-bytes": "1,5 MB"}}', "a comma is ambiguous"),
    ('{"max": {"peak-bytes": -1}}', "negative"),
    ('{"max": {"blocked": 5}}', "blocked: bad value '5': it needs a unit"),
    ('{"max": {"peak-bytes": 1, "peak-bytes": 2}}', "duplicate"),
    ('{"max": {\n"peak-bytes": 1,}}', "not valid JSON: line 2"),
    ('{"max": {}}', "sets no limit"),
    ('{"version": 2, "new": 1}', "of version 2"),
    ('{"format": "libprof-baseline"}', "not a budget"),
    ("\n", "empty"),
    ('{\0"\0', "it is not UTF-8 text"),
])
def test_a_bad_budget_is_refused_before_the_command_runs(box, text, message):
    (box.path / "bad.json").write_text(text)
    error = refusal(box, "--budget", "bad.json", "--", "touch", "ran")
    assert "bad.json: " in error and message in error
    assert not (box.path / "ran").exists()


@pytest.mark.parametrize("arguments, message", [
    ("p", "needs a limit"),
    ("--max cpu=1s", "needs a profile"),
    ("--max cpu=1s p -- true", "not both"),
    ("--max peak=1 p", "unknown metric 'peak'; did you mean 'peak-bytes'?"),
    ("--max leak-byts=1 p", "did you mean 'leak-bytes'?"),
    ("--max 64MiB p", "METRIC=VALUE"),
    ("--max alloc-count=1.5 p", "not a whole number"),
    ("--max cpu=1s --tolerance 5% p", "--tolerance needs --baseline"),
    ("--baseline b --tolerance 5 p", "ambiguous"),
    ("--baseline b --tolerance 2,5% p", "2.5%"),
    ("--baseline b --tolerance -5% p", "2.5%"),
    ("--baseline b --tolerance cpu=5% p", "a baseline has only"),
    ("--baseline b --save-baseline b p", "judges nothing"),
    ("--baseline b --runs 2 -- true", "--runs needs"),
    ("--baseline b --events heap p", "need -- COMMAND"),
    ("--baseline b --json --junit p", "choose one"),
    ("--baseline b -o absent/report -- true", "cannot write absent/report"),
])
def test_bad_usage(box, arguments, message):
    assert message in refusal(box, *arguments.split())


def test_text_gives_the_figures_and_then_the_functions(box, run):
    text = box.analyzer("check", "--max", "alloc-bytes=1MB", "--top", "2", run.output, status=1).stdout
    assert re.search(r"limit 1,000,000, actual 1,040,000, difference \+40,000 bytes \(\+4\.0%\)\n.*\n"
                     rf" +977 KiB  load_rows \(growing\.c:{line_of('malloc(ROW_BYTES)')}\)\n"
                     r" +from .*\n.*\n +from .*\n  and 1 more", text)
    assert text.endswith("Memory check failed: 1 of 1 limit broken\n")


def test_junit_has_a_case_for_each_limit_and_the_log_has_the_text(box, run):
    limits = ("--max", "peak-bytes=1MB", "--max", "leak-bytes=0", "--max", "cpu=1s")
    log = box.analyzer("check", *limits, "--junit", "-o", "report.xml", run.output, status=2).stdout
    (suite,) = junitparser.JUnitXml.fromfile(str(box.path / "report.xml"))
    assert (suite.tests, suite.failures, suite.errors) == (3, 1, 1)
    results = {case.name: case.result for case in suite}
    assert results["leak-bytes"] == []
    assert isinstance(results["cpu"][0], junitparser.Error) and "+cpu" in results["cpu"][0].message
    (failure,) = results["peak-bytes"]
    assert isinstance(failure, junitparser.Failure) and "load_rows (growing.c:" in failure.text
    assert "FAILED" in log


def test_a_stale_report_is_replaced_when_nothing_can_be_judged(box, run):
    box.analyzer("check", "--max", "peak-bytes=1G", "--junit", "-o", "report.xml", run.output)
    refusal(box, "--max", "peak-bytes=1G", "--junit", "-o", "report.xml", "absent.json")
    ((case,),) = junitparser.JUnitXml.fromfile(str(box.path / "report.xml"))
    assert "absent.json" in case.result[0].message


@pytest.mark.parametrize("name", ["a|b`c``<img src=x>&amp;*d*[e](f)]]>\"'", "`operator\\|`", "_x_ ~~y~~ \\"])
def test_names_stay_text_in_markdown_and_xml(box, run, name):
    box.analyzer("save", "-o", "saved.json", edited(box, run, program=name))
    saved = json.loads((box.path / "saved.json").read_text())
    strings = saved["processes"][0]["names"]["strings"]
    strings[strings.index("load_rows")] = name
    arguments = (*budget(box, {"process": name, "max": {"peak-bytes": 0, "leak-bytes": 0, "cpu": 0}}),
                 write_json(box, "saved.json", saved))
    markdown = box.analyzer("check", "--markdown", *arguments, status=2).stdout
    extensions = ("-e", "table", "-e", "strikethrough", "--unsafe")
    page = box.run(tool("cmark-gfm"), *extensions, input=markdown).stdout
    assert set(re.findall(r"<(\w+)", page)) == set(
        "h3 h4 ul li strong p table thead tbody tr th td code details summary".split())
    spans = [html.unescape(span) for span in re.findall("<code>(.*?)</code>", page)]
    assert spans.count(f"peak-bytes of process {name}") == 2
    assert f"{name} (growing.c:{line_of('malloc(ROW_BYTES)')})" in spans
    assert f"{name} (pid {run.pid}) did not record" in html.unescape(page)
    (suite,) = junitparser.JUnitXml.fromstring(box.analyzer("check", "--junit", *arguments, status=2).stdout.encode())
    case = next(iter(suite))
    assert case.name == f"peak-bytes of process {name}" and f"{name} (growing.c:" in case.result[0].text
