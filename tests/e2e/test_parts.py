"""What the text, --json and the page show of one thread, process or stretch of a stored profile."""
import json
import re

import pytest
import readings
from harness import ROOT
from readings import Page, choices, text_of
from report_inputs import make_page

pytestmark = pytest.mark.quick

SEVERAL = ROOT / "tests/samples/profile-1-saved.json"
KEPT = ROOT / "tests/samples/kept-1.json"


@pytest.fixture(scope="module")
def page(module_box):
    return Page(module_box)


def tile(shown, metric):
    return shown.find(f".//a[@id='total-{metric}']/b").text


def test_a_long_wait_counts_once_in_a_stretch(box, page, stored):
    profile = stored("deadlock_transfers")
    page.open(make_page(box, profile))
    totals = box.report(profile, "--from", "600ms", "--to", "1400ms")["totals"]
    assert (totals["lock-wait-count"], totals["lock-wait"]) == (4, 4 * 800_000_000)
    shown = page.show(**{"from": "600", "to": "1400"})
    assert (tile(shown, "lock-wait-count"), tile(shown, "lock-wait")) == ("4", "3.20 s")
    assert "at a resolution of" in text_of(shown.find("scope"))


def test_a_cycle_of_locks_counts_once_in_a_stretch(box, page, stored):
    starts = choices(page.open(make_page(box, stored("lock_order"))), "from")
    assert tile(page.show(**{"from": starts[1]}), "lock-order-cycles") == "1"


def test_a_lock_s_percentiles_are_known_only_for_all_of_its_waits(box, page, stored):
    profile = stored("mutex_convoy")
    whole = box.report(profile)
    waiter = max(whole["threads"], key=lambda thread: thread["lock_ns"])
    assert whole["locks"][0]["p99_wait_ns"] > 0
    for options in (("--thread", waiter["tid"]), ("--from", "500ms", "--to", "900ms")):
        lock = box.report(profile, *options)["locks"][0]
        assert lock["wait_ns"] > 0 and lock["p99_wait_ns"] is lock["wait"] is None
        assert readings.table_rows(box.analyzer(*options, profile).stdout, "Locks")[0][4:7] == ["?"] * 3
    page.open(make_page(box, profile))
    for state in ({"thread": f"{waiter['role']}/{waiter['tid']}"}, {"from": "500", "to": "900"}):
        figures = dict(readings.page_locks(page.show(view="locks", **state)))
        assert figures["lock", lock["name"], "p99"] is figures["lock", lock["name"], "max"] is None


def test_what_the_timeline_does_not_keep_is_unknown(box, page, stored):
    profile = stored("memory_growth")
    thread = box.report(profile)["sites"]["live-bytes"][0]["role"]
    options = ("--from", "200ms", "--to", "600ms", "--thread", thread)
    assert {"live-bytes", "live-count", "peak-bytes"}.isdisjoint(box.report(profile, *options)["totals"])
    assert re.search(r"^  not freed +\?$", box.analyzer(*options, profile).stdout, re.M)
    assert "not known" in box.analyzer("--folded", "--metric", "live-bytes", *options, profile).stderr
    assert "not known" in box.analyzer("diff", "--metric", "live-bytes", *options, profile, profile, status=2).stderr
    page.open(make_page(box, profile))
    shown = page.show(thread=thread, **{"from": "200", "to": "600"})
    for metric in ("live-bytes", "live-count", "peak-bytes", "peak-total-bytes"):
        assert tile(shown, metric) == "?", metric


def test_pinned_memory_is_known_only_at_the_end_and_for_all_threads(box, page):
    whole = page.open(make_page(box, KEPT))
    assert tile(whole, "pinned-bytes") != "?"
    assert tile(page.show(thread=choices(whole, "thread")[-1]), "pinned-bytes") == "?"
    assert tile(page.show(to=choices(whole, "to")[-2]), "pinned-bytes") == "?"


def test_a_comparison_opens_on_a_new_leak(box, page):
    old = json.loads(SEVERAL.read_text())
    for process in old["processes"]:
        process.get("leaks", {})["rows"] = []
    (box.path / "old.json").write_text(json.dumps(old))
    changed = text_of(page.open(make_page(box, "diff", "old.json", SEVERAL)).find(".//section"))
    assert "leak-bytes" in changed and "open_session" in changed


def test_a_site_s_share_of_resident_memory_is_called_that(box, page):
    rss = box.report(KEPT)["memory"][0]["rss"]
    page.open(make_page(box, KEPT))
    share = re.search(r"of heap from .*?: (\d+)% of resident memory", text_of(page.show(view="memory")))[1]
    assert int(share) == round(100 * rss["sites"][0]["bytes"] / rss["bytes"])


def test_a_finding_opens_the_figures_of_its_own_process(box, page, stored):
    profile = stored("postgres_row_lock")
    report = box.report(profile)
    page.open(make_page(box, profile))
    items = page.show(unfold=True, thread="PortalRun").findall(".//ul[@id='findings']/li")
    ((finding, item),) = [pair for pair in zip(report["findings"], items) if pair[0]["kind"] == "peak"]
    assert f"process={finding['process']}" in item.find("details/div/a").get("href")
    (value, *_) = dict(readings.page_sites(item)).values()
    assert readings.agrees(value, report["sites"]["peak-bytes"][0]["value"])


def test_a_thread_has_one_name(box, page, stored):
    profile = stored("join_under_lock")
    report = box.report(profile)
    (thread,) = [thread for thread in report["threads"] if thread["role"] == "flush_pages"]
    assert thread["name"] == "join_under_lock" and "flush_pages" in report["findings"][0]["text"]
    for word in ("flush_pages", f"flush_pages/{thread['tid']}", f"join_under_lock/{thread['tid']}"):
        assert [each["tid"] for each in box.report(profile, "--thread", word)["threads"]] == [thread["tid"]]
    assert "flush_pages" in choices(page.open(make_page(box, profile)), "thread")
    for view in ("locks", "threads"):
        shown = text_of(page.show(view=view))
        assert f"flush_pages ({thread['tid']})" in shown and f"join_under_lock ({thread['tid']})" not in shown
    assert "[thread flush_pages]" in box.analyzer("--callgrind", profile).stdout


def test_diff_takes_the_role_that_the_report_gives(box, stored):
    """This role comes of a wrapper that only the report infers."""
    profile, options = stored("postgres_idle"), ("--thread", "StartAutoVacLauncher")
    diff = json.loads(box.analyzer("diff", "--json", *options, profile, profile).stdout)
    assert diff["totals"]["blocked"]["new"] == box.report(profile, *options)["totals"]["blocked"] > 0
