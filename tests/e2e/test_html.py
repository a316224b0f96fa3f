"""The views of --html, in Chromium and in Firefox."""
import re
from html import unescape

import pytest
from selenium.webdriver import Keys

from harness import WORKLOADS, program, tool
from report_inputs import (HOSTILE_FUNCTION, HOSTILE_THREAD, make_page, record_mixed, record_versions, source_line,
                           with_hostile_names)

pytestmark = pytest.mark.slow

VIEWS = ["overview", "flame", "functions", "memory", "locks", "threads", "histograms", "counters"]
# With the graph starting at `mixed`, its children are big_block, descend and small_blocks, by 6 : 2 : 1.
MIXED = {"view": "flame", "metric": "alloc-bytes", "focus": "mixed"}
CHILDREN = 2


@pytest.fixture(scope="module")
def profile(module_box):
    return record_mixed(module_box)


@pytest.fixture(scope="module")
def page(module_box, profile):
    return make_page(module_box, profile)


def test_it_opens_on_findings_and_totals_which_lead_to_flame_graphs(box, browser, profile, page):
    browser.open(page)
    assert browser.texts("#findings .sentence") == [finding["text"] for finding in box.report(profile)["findings"]]
    assert browser.text("#total-alloc-bytes b") == "977 KiB"
    browser.click("#findings summary:has([data-kind=lock])")
    browser.follow("Flame graph of")
    assert browser.state == {"view": "flame", "metric": "lock-blame"}
    # The widest frame comes first. On a busy machine that may be the hand-off.
    blame = box.folded(profile, "lock-blame")
    x = 0.1 if blame.total("[hand-off]") < blame.total() / 2 else 0.9
    assert "sleep_holding_lock" in [browser.frame_at(x, depth) for depth in range(10)]


def test_a_click_zooms_and_the_url_keeps_it(browser, page):
    browser.open(page, **MIXED)
    assert [browser.frame_at(x, CHILDREN) for x in (0.6, 0.7, 0.95)] == ["big_block", "descend", "small_blocks"]
    browser.frame_at(0.95, CHILDREN, click=True)
    assert "97.7 KiB (11%)" in browser.text("#status")
    assert browser.frame_at(0.1, CHILDREN) == "small_blocks"
    zoomed = browser.state
    browser.driver.back()
    browser.settle()
    assert browser.frame_at(0.1, CHILDREN) == "big_block"
    browser.open(page, **zoomed)
    assert browser.frame_at(0.1, CHILDREN) == "small_blocks"
    browser.click("#reset")
    assert browser.frame_at(0.1, CHILDREN) == "big_block"


@pytest.mark.parametrize("search, matched", [
    ("big_", "Matched 60% (586 KiB)"),
    ("^(descend|allocate)$", "Matched 40% (391 KiB)"),  # nested and recursive matches count once
    ("BIG", "No match"),
    ("big_block[", "No match"),
])
def test_search_gives_the_matched_share(browser, page, search, matched):
    browser.open(page, view="flame", metric="alloc-bytes")
    browser.press("/", search)
    assert browser.text("#matched") == matched
    assert browser.state["search"] == search


def test_search_colours_matches_and_fades_the_rest(browser, page):
    browser.open(page, **MIXED)
    plain = browser.colour_at(0.1, CHILDREN)
    browser.press("/", "big")
    assert browser.colour_at(0.1, CHILDREN) != plain
    assert browser.colour_at(0.1, CHILDREN)[3] == 255 > browser.colour_at(0.7, CHILDREN)[3]
    browser.press(Keys.ESCAPE)
    assert browser.colour_at(0.1, CHILDREN) == plain


def test_metric_thread_and_direction_can_be_switched(browser, page):
    browser.open(page, **MIXED)
    browser.choose("#metric", "alloc-count")
    assert browser.frame_at(0.5, CHILDREN) == "small_blocks"
    browser.follow("Show everything")
    browser.click("#split")
    assert [browser.frame_at(x, 1) for x in (0.1, 0.9)] == ["reports", "helper"]
    browser.choose("#thread", "helper")
    assert "Total 50 (100%)" in browser.text("#status")
    browser.click("#reverse")
    assert [browser.frame_at(0.5, depth) for depth in range(5)] == ["all", "helper", "malloc", "allocate", "work"]


def test_options_choose_what_is_shown_first(box, browser, profile):
    browser.open(make_page(box, profile, "--metric", "live-bytes", "--reverse", "--lines"), view="flame")
    place = f"reports.c:{source_line('malloc(600000)')}"
    assert browser.frame_at(0.5, 1) == "malloc" and place in browser.frame_at(0.5, 2)


def test_the_keyboard_alone_is_enough(browser, page):
    browser.open(page, **{**MIXED, "view": "overview"})
    browser.press("2", Keys.DOWN, Keys.DOWN, Keys.RIGHT)
    assert browser.text("#status code") == "descend"
    browser.press(Keys.ENTER)
    assert browser.frame_at(0.1, CHILDREN) == "descend"
    browser.press(Keys.BACKSPACE)
    assert browser.text("#status code") == "mixed"
    browser.press(Keys.ESCAPE, "r", "m", Keys.DOWN)
    assert browser.state == {**MIXED, "reverse": "1", "metric": "alloc-count"}
    assert browser.run("return document.activeElement.id") == "metric"
    browser.press(Keys.ESCAPE, "?")
    assert "Zoom in" in browser.text("#keys")


def test_functions_have_self_and_total_and_sort(box, browser, profile):
    page = make_page(box, profile, "--not-wrapper", "allocate")
    browser.open(page, view="functions", metric="alloc-bytes", search="^(big_block|allocate|descend|mixed)$")
    assert [(row[0], row[2], row[3]) for row in browser.rows()] == [
        ("big_block", "586 KiB 60%", "586 KiB 60%"), ("allocate", "391 KiB 40%", "391 KiB 40%"),
        ("mixed", "0 B 0%", "879 KiB 90%"), ("descend", "0 B 0%", "195 KiB 20%")]
    browser.click("#sort-functions-Total")
    assert [row[0] for row in browser.rows()] == ["mixed", "big_block", "allocate", "descend"]
    browser.press(Keys.ENTER)
    assert [row[0] for row in browser.rows()] == ["descend", "allocate", "big_block", "mixed"]
    browser.follow("allocate")
    assert {browser.frame_at(x, 2) for x in (0.1, 0.6, 0.9)} == {"descend", "small_blocks", "work"}


def test_a_lock_shows_its_waiters_beside_its_holders(browser, page):
    browser.open(page, view="locks")
    assert browser.texts("h2 code") == ["shared_lock"]
    assert [name.split()[0] for name in browser.texts(".lock-wait summary .name")] == ["wait_for_lock"]
    assert "sleep_holding_lock" in [name.split()[0] for name in browser.texts(".lock-blame summary .name")]
    waiters, holders = browser.find(".lock-wait").rect, browser.find(".lock-blame").rect
    assert waiters["y"] == holders["y"] and waiters["x"] < holders["x"]
    browser.click(".lock-wait summary")
    frames = browser.texts(".lock-wait li")
    assert re.fullmatch(r"work \(reports.c:\d+\)", frames[2])
    assert [frame.split()[0] for frame in frames[:3]] == ["pthread_mutex_lock", "wait_for_lock", "work"]


def test_a_threads_bar_shows_where_its_time_went(box, browser, profile, page):
    (helper,) = [thread for thread in box.report(profile)["threads"] if thread["name"] == "helper"]
    browser.open(page, view="threads", sort="Thread")
    assert [row[0] for row in browser.rows()] == ["helper", "reports"]
    share = browser.find(".stacked-bar [style*=lock\\)]").rect["width"] / browser.find(".stacked-bar").rect["width"]
    assert share == pytest.approx(helper["lock_ns"] / helper["lifetime_ns"], abs=0.01)


def test_histograms_mark_the_tail_and_have_a_violin_per_thread(box, browser, profile, page):
    sizes = box.report(profile)["histograms"]["alloc-size"]
    browser.open(page, view="histograms")
    browser.choose("#kind", "alloc-size")
    marks = [f"p95 {sizes['p95'] / 1024:.2f} KiB", f"p99 {sizes['p99'] / 1024:.0f} KiB"]
    assert browser.texts("#bars text:is(.p95, .p99)") == browser.texts("#cdf text:is(.p95, .p99)") == marks
    assert browser.texts("#violins .name") == ["reports", "helper"]
    assert len(browser.texts("#violins .violin")) == len(browser.texts("#violins .p99")) == 2
    browser.choose("#thread", "helper")
    assert browser.texts("#view .figures dd")[:2] == ["50", "1.95 KiB"]
    assert len(browser.texts("#bars .bar")) == 1


@pytest.mark.parametrize("events, state, advice", [
    ("heap", {"view": "flame", "metric": "cpu"}, "--events +cpu"),
    ("heap", {"view": "functions", "metric": "leak-bytes"}, "--events +leaks"),
    ("heap", {"view": "locks"}, "--events +locks"),
    ("heap", {"view": "threads"}, "--events +blocking"),
    ("heap", {"view": "histograms", "kind": "alloc-latency"}, "--events +alloc-latency"),
    ("heap", {"view": "counters"}, "-DPROF_ENABLE"),
    ("locks", {"view": "memory"}, "--events +heap"),
])
def test_a_section_without_data_says_how_to_record_it(box, browser, events, state, advice):
    browser.open(make_page(box, record_mixed(box, EVENTS=events)), **state)
    assert advice in browser.text()


def test_the_timeline_marks_the_joint_peak_and_names_its_sites(box, browser):
    browser.open(make_page(box, box.profile(program("phases"), "joint", EVENTS="+leaks").output), view="memory")
    assert "peak 45.0 MiB" in browser.texts("#timeline text")
    assert all(text in browser.text() for text in ("map_slab", "(mapped)", "profiler", "No leak was found"))
    browser.point("#timeline", 0.8, 150)
    assert browser.texts("#tip strong")[0].startswith("At ")


def test_a_mangled_url_still_shows_something(browser, page):
    nonsense = dict.fromkeys(["metric", "zoom", "focus", "sort", "kind", "process", "from", "to", "wait"],
                             "no.such.%")
    for view in [*VIEWS, "nowhere"]:
        browser.open(page, view=view, **nonsense)
        assert browser.text()


def test_the_theme_follows_the_system_and_can_be_switched(browser, page):
    browser.prefer("dark")
    browser.open(page, **MIXED)
    dark = browser.colour_at(0.1, CHILDREN)
    browser.click("#theme")
    browser.driver.refresh()
    browser.settle()
    assert sum(dark[:3]) < 384 < sum(browser.colour_at(0.1, CHILDREN)[:3])


def test_names_stay_text_and_no_view_is_wider_than_a_phone(box, browser, profile):
    browser.resize(390, 800)
    browser.open(make_page(box, with_hostile_names(box, profile)), metric="alloc-bytes", kind="alloc-size")
    seen = {}
    for view in VIEWS:
        browser.click(f"#tab-{view}")
        seen[view] = browser.texts("#view")[0] + browser.texts("#scope")[0]
        assert browser.run("return document.documentElement.scrollWidth <= document.documentElement.clientWidth"), view
        assert browser.texts("img") == [] and len(browser.texts("script")) == 2
    assert all(HOSTILE_FUNCTION in seen[view] for view in ("overview", "functions", "memory", "locks"))
    assert all(HOSTILE_THREAD in seen[view] for view in ("flame", "locks", "threads", "histograms"))
    assert browser.driver.title.startswith(HOSTILE_FUNCTION)
    browser.open(box.path / "report.html", **MIXED)
    assert browser.frame_at(0.1, CHILDREN) == HOSTILE_FUNCTION
    assert browser.texts("img") == []


def test_without_scripts_the_page_is_the_text_report(box, profile, page):
    fallback = unescape(re.search(r"<pre>(.*?)</pre>", page.read_text(), re.S)[1])
    assert fallback == box.analyzer(profile).stdout


def test_diff_shows_growth_in_red_shrinkage_in_blue_and_what_vanished(box, browser):
    browser.open(make_page(box, "diff", *record_versions(box)))
    assert "−48.8 KiB" in browser.text("#total-alloc-bytes")
    browser.open(box.path / "report.html", view="flame", focus="version")
    # Each is as wide as the larger of its two sizes: 300, 250, 200, 150 and 100 thousand bytes.
    places = {"grows": 0.15, "vanishes": 0.4, "shrinks": 0.65, "appears": 0.8, "steady": 0.95}
    assert [browser.frame_at(x, CHILDREN) for x in places.values()] == list(places)
    colours = {name: browser.colour_at(x, CHILDREN) for name, x in places.items()}
    redness = {name: red - blue for name, (red, _, blue, _) in colours.items()}
    assert redness["appears"] > redness["grows"] > redness["steady"] == 0 > redness["shrinks"] > redness["vanishes"]
    browser.open(box.path / "report.html", view="functions", search="^(vanishes|grows)$")
    assert {row[0]: row[-1] for row in browser.rows()} == {"grows": "+195 KiB +200.0%", "vanishes": "−244 KiB gone"}


def test_diff_does_not_call_new_what_one_side_did_not_record(box, browser, profile):
    browser.open(make_page(box, "diff", record_mixed(box, EVENTS="heap"), profile))
    assert "only the new profile recorded" in browser.text("#warnings")
    assert browser.texts("#total-blocked") == []
    browser.open(box.path / "report.html", view="flame", metric="blocked")
    assert "--events +blocking" in browser.text()


def test_a_compilers_profile_makes_a_small_page_that_zooms(box, browser):
    run = box.profile(tool("clang++"), "-fsyntax-only", WORKLOADS / "headers.cpp")
    assert sum(len(process.rows("heap")) for process in run.processes) > 50_000
    page = make_page(box, run.output)
    assert page.stat().st_size < 10_000_000
    browser.open(page, view="flame", metric="alloc-count")
    assert f"Total {run.report()['totals']['alloc-count']:,} " in browser.text("#status")
    name = browser.frame_at(0.05, 12, click=True)
    assert browser.frame_at(0.99, 12) == name == browser.text("#status code")
    scrolled = browser.run("return document.getElementById('flame').scrollTop")
    browser.point("#minimap", 0.5, 400, click=True)
    assert browser.run("return document.getElementById('flame').scrollTop") > scrolled
