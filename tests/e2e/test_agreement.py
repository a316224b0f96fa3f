"""Every output gives the same value for the same quantity, or says that it is not known.

Each stored profile is read with seeded choices of thread, process and stretch, and each output is held to --json.
LIBPROF_SEED makes other choices.
"""
import json
import os
import random
import re
import urllib.request

import corpus
import pytest
import readings
from harness import ROOT, program
from readings import Page, agrees, choices, text_of
from test_serve import Server

SAMPLES = {path.stem: path for path in sorted((ROOT / "tests/samples").glob("*.json"))
           if json.loads(path.read_text()).get("format") == "libprof"}
# The largest few would take half of the time, and are left out of the quick tier.
PROFILES = [pytest.param(name, marks=pytest.mark.quick) for name in SAMPLES] + [
    pytest.param(path.name.removesuffix(".json.xz"), marks=[pytest.mark.quick] * (path.stat().st_size < 20_000))
    for path in sorted(corpus.STORE.iterdir())]
MANY_ROWS = ("--top", readings.LONGEST_LIST)
TIMES = {"blocked", "lock-wait", "lock-blame", "wake-blame", "cpu", "wall"}
ADDITIVE = {"alloc-bytes", "alloc-count", "temp-count", "blocked", "lock-wait", "wake-blame"}
# The page has these only for all threads or the whole run, and may say so where the text can work them out.
PAGE_MAY_LACK = {"p95", "p99", "max", "cpu_ns", "lock-blame", "cpu", "wall"}


@pytest.fixture(scope="module")
def page(module_box):
    return Page(module_box)


@pytest.fixture(params=PROFILES)
def profile(request, stored):
    return SAMPLES.get(request.param) or stored(request.param)


@pytest.fixture
def rng(request):
    return random.Random(f"{os.environ.get('LIBPROF_SEED', 0)} {request.node.name}")


def assert_agree(source, figures, expected, may_lack=()):
    assert figures, source
    wrong = {quantity: (value, expected.get(quantity)) for quantity, value in figures.items()
             if not (agrees(value, expected.get(quantity)) if value is not None
                     else expected.get(quantity) is None or quantity[-1] in may_lack)}
    assert not wrong, f"{source}: (its value, that of --json) {wrong}"


def assert_sound(report, whole):
    """What agreement alone would miss: a figure of the whole run, or a 0, in the place of one that is not known."""
    totals = report["totals"]
    bounded = {*ADDITIVE, "lock-wait-count", "lock-order-cycles", "peak-rss-bytes", "peak-total-bytes"}
    for metric in bounded & set(totals):
        assert totals[metric] <= whole["totals"][metric], metric
    if totals.get("live-bytes"):
        assert totals.get("live-count") != 0
    for lock in report["locks"]:
        if lock["contended"] and lock["p99_wait_ns"] is not None:
            assert 0 < lock["p99_wait_ns"] <= 1.07 * lock["wait_ns"], lock["name"]
            assert lock["wait"]["count"] <= lock["contended"], lock["name"]


def assert_one_value_of_each_peak(report):
    for memory in report["memory"]:
        (own,) = [process["totals"] for process in report["processes"] if process["id"] == memory["id"]]
        for metric, peak in (("peak-rss-bytes", memory["rss"]), ("peak-total-bytes", memory["joint_peak"])):
            assert metric not in own or not peak or peak["bytes"] == own[metric], metric


def choose_on_page(rng, page, whole_page):
    """A state that the page's own pickers offer, and the options that say the same."""
    state = {}
    if (processes := choices(whole_page, "process")) and rng.random() < 0.5:
        state["process"] = rng.choice(processes[1:])
    if rng.random() < 0.5:
        state["thread"] = rng.choice(choices(page.show(view="counters", **state), "thread")[1:])
    if (starts := choices(whole_page, "from")) and (not state or rng.random() < 0.7):
        first, end = sorted(rng.sample(range(len(starts) + 1), 2))
        state |= {"from": starts[first], "to": [*starts, ""][end]}
    cut = re.search(r"--from \S+ --to \d+[mn]s", text_of(page.show(view="counters", **state).find("scope")))
    return state, [*(cut[0].split() if cut else ()), *(("--thread", state["thread"]) if "thread" in state else ())]


def choose_options(rng, report):
    """Unlike the page's, its stretch has any edges."""
    process = rng.choice(report["processes"])
    options = ["--process", f"^{re.escape(process['program'])}$"] if rng.random() < 0.5 else []
    thread = rng.choice([thread for thread in report["threads"] if thread["pid"] == process["pid"]])
    if rng.random() < 0.5:
        options += ["--thread", rng.choice([thread["name"], thread["role"], str(thread["tid"])])]
    first = next(each for each in report["processes"] if each["run"] == process["run"])
    start_ns = process["start_unix_ns"] - first["start_unix_ns"]
    edges_ns = [start_ns + int(process["duration_ns"] * rng.uniform(*part)) for part in ((0, 0.4), (0.6, 1))]
    return options, ["--from", f"{edges_ns[0]}ns", "--to", f"{edges_ns[1]}ns"] if rng.random() < 0.7 else []


def assert_page_agrees(box, page, rng, profile, whole, made_with=(), rounds=2):
    box.analyzer("--html", "-o", "page.html", *made_with, profile)
    whole_page = page.open(box.path / "page.html")
    assert_agree("the page", readings.of_page(page, {}), readings.of_json(whole))
    if not made_with and (memory := readings.page_memory(page.show(view="memory"))):
        assert_agree("the page", memory, readings.of_json(whole))
    roles = {name.split("/")[0] for name in choices(whole_page, "thread")}
    assert {finding["thread"] for finding in whole["findings"]} - {None} <= roles
    for _ in range(rounds):
        state, options = choose_on_page(rng, page, whole_page)
        run = box.analyzer("--json", *MANY_ROWS, *made_with, *options, profile, status=None)
        report = json.loads(run.stdout or '{"processes": []}')
        ran = {process["id"] for process in report["processes"]}
        if not ran or state.get("process", "") not in {"", *ran}:
            assert not any(readings.page_tiles(page.show(**state)).values()), state
            continue
        figures, expected = readings.of_page(page, state), readings.of_json(report, state.get("process"))
        if "process" in state:
            figures = {quantity: value for quantity, value in figures.items()
                       if quantity[0] == "total" or (quantity[0] == "thread" and quantity in expected)}
        assert_agree(f"the page at {state}", figures, expected, PAGE_MAY_LACK)
        assert_sound(report, whole)


def assert_formats_agree(box, rng, profile, whole, filters, stretch):
    options = [*filters, *stretch]
    report = box.report(profile, *MANY_ROWS, *options)
    expected = readings.of_json(report)
    assert_sound(report, whole)
    assert_one_value_of_each_peak(report)
    text = box.analyzer("--per-thread", *options, profile).stdout
    assert_agree(f"the text with {options}", readings.of_text(text, report), expected)
    diff = json.loads(box.analyzer("diff", "--json", *options, profile, profile).stdout)
    assert_agree(f"diff {options}", readings.of_diff(diff, "old"), expected)
    assert_agree(f"diff {options}", readings.of_diff(diff, "new"), expected)
    box.analyzer("--pprof", "-o", "out.pb.gz", *options, profile)
    assert_agree(f"pprof with {options}", readings.of_pprof((box.path / "out.pb.gz").read_bytes()), expected)
    metrics = [metric for metric, value in whole["totals"].items() if value]
    for format in ("folded", "speedscope", "callgrind", "svg"):
        metric = rng.choice(metrics)
        run = box.analyzer(f"--{format}", "--metric", metric, *options, profile)
        assert_agree(f"{format} with {options}", readings.of_export(format, metric, metric in TIMES, run), expected)
    assert_trace_agrees(json.loads(box.analyzer("--trace", *options, profile).stdout)["traceEvents"], report)
    # `check` takes no stretch.
    report = box.report(profile, *filters) if stretch else report
    limits = [f"--max={metric}=0{'s' if metric in TIMES else ''}" for metric in whole["totals"]]
    run = box.analyzer("check", "--json", "--allow-partial", *limits, *filters, profile, status=None)
    verdict = json.loads(run.stdout)
    unjudged = {check["metric"] for check in verdict["checks"] if check["result"] == "cannot-judge"}
    if "--thread" in filters:
        # `check` then judges the own peak of what is left, and the report shows its share of the whole peak.
        own_peaks = [check for check in verdict["checks"] if check["metric"] in ("peak-bytes", "peak-total-bytes")]
        verdict["checks"] = [check for check in verdict["checks"] if check not in own_peaks]
        for check in own_peaks:
            if check["actual"] is not None:
                share = report["totals"][check["metric"]]
                assert check["actual"] + check["error"] >= share - report["peak_error_bytes"]
    assert_agree(f"check {filters}", readings.of_check(verdict), readings.of_json(report), unjudged)


def assert_trace_agrees(events, report):
    """It has no totals, but it has the threads, the single waits and the timeline."""
    names = {(event["tid"], event["args"]["name"]) for event in events if event["name"] == "thread_name"}
    assert {(thread["tid"], thread["role"]) for thread in report["threads"]} <= names
    waits = {(event["tid"], round(event["ts"] * 1000)): event["dur"] * 1000
             for event in events if event["cat"] == "wait"}
    for wait in report["slowest_waits"][:5]:
        assert waits[wait["tid"], wait["start_ns"]] == pytest.approx(wait["duration_ns"], rel=0.01, abs=20_000)
    heaps = {(event["pid"], event["args"]["bytes"]) for event in events if event["name"] == "heap"}
    for memory in report["memory"]:
        assert {(memory["pid"], level) for level in memory["timeline"]["heap_bytes"]} <= heaps


def test_all_outputs_agree(box, page, rng, profile):
    whole = box.report(profile, *MANY_ROWS)
    assert_one_value_of_each_peak(whole)
    assert_page_agrees(box, page, rng, profile, whole)
    assert_formats_agree(box, rng, profile, whole, *choose_options(rng, whole))


@pytest.mark.parametrize("profile", ["make_jobs", "futex_lock", "times-1", "memory_growth"], indirect=True)
def test_a_page_that_was_made_of_a_part_agrees(box, page, rng, profile):
    whole = box.report(profile)
    span_ns = max(process["duration_ns"] for process in whole["processes"])
    options = ["--from", f"{span_ns // 7}ns", "--to", f"{span_ns * 6 // 7}ns", "--ignore", "^calloc$"]
    assert_page_agrees(box, page, rng, profile, box.report(profile, *MANY_ROWS, *options), options)


@pytest.mark.parametrize("profile", ["make_jobs", "absl_convoy", "deadlock_transfers", "forty_workers", "python-1"],
                         indirect=True)
@pytest.mark.quick
def test_stretches_add_up_exactly(box, rng, profile):
    whole = box.report(profile)
    span_ns = whole["processes"][0]["duration_ns"]
    first, second, third = sorted(f"{int(span_ns * rng.uniform(0.1, 0.9)):012}ns" for _ in range(3))
    before, early, late, after, middle = (box.report(profile, *options)["totals"] for options in (
        ("--to", first), ("--from", first, "--to", second), ("--from", second, "--to", third), ("--from", third),
        ("--from", first, "--to", third)))
    for metric in ADDITIVE:
        assert early[metric] + late[metric] == middle[metric], metric
    for metric in ("alloc-bytes", "alloc-count"):
        assert before[metric] + middle[metric] + after[metric] == whole["totals"][metric], metric


@pytest.mark.quick
def test_serve_agrees_with_the_rest(box, page, rng):
    host = box.start_profiled(program("at_rest"))
    assert os.WIFSTOPPED(os.waitpid(host.pid, os.WUNTRACED)[1])
    box.analyzer("save", "-o", "rest.json", "--pid", host.pid)
    whole = box.report("rest.json", *MANY_ROWS)
    assert {lock["inferred"] for lock in whole["locks"] if lock["contended"]} == {True, False}
    assert_formats_agree(box, rng, "rest.json", whole, [], [])
    for filters in ([], ["--thread", "contend"]):
        expected = readings.of_json(box.report("rest.json", *MANY_ROWS, *filters))
        server = Server(box, "--pid", host.pid, *filters)
        series = server.metrics(f"?pid={host.pid}")
        totals = {"live-bytes": "heap_live_bytes", "live-count": "heap_live_blocks", "peak-bytes": "heap_peak_bytes",
                  "mapped-bytes": "mapped_bytes", "alloc-bytes": "allocated_bytes_total",
                  "alloc-count": "allocations_total", "lock-wait": "lock_wait_seconds_total",
                  "lock-wait-count": "lock_waits_total", "blocked": "blocked_seconds_total"}
        exact = {name: round(value * 1e9 if "seconds" in name else value) for name, value in series.items()}
        figures = {("total", metric): sum(value for name, value in exact.items() if name.split("{")[0] == family)
                   for metric, family in totals.items()}
        figures |= {("lock", name.split('"')[1], "waited"): value
                    for name, value in exact.items() if "top_lock" in name}
        assert_agree("/metrics", figures, expected)

        def fetch(path):
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                    f"http://127.0.0.1:{server.port}{path}") as response:
                return response.read()

        assert_agree("/debug/pprof/heap", readings.of_pprof(fetch("/debug/pprof/heap")), expected)
        for path, metric in (("block", "blocked"), ("mutex", "lock-blame")):
            assert readings.pprof_totals(fetch(f"/debug/pprof/{path}"))["delay"] == expected["total", metric]
        (box.path / "served.html").write_bytes(fetch("/"))
        shown = page.open(box.path / "served.html")
        locks = dict(readings.page_locks(page.show(view="locks")))
        assert_agree("the served page", readings.page_tiles(shown) | locks, expected)
