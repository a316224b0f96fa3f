"""The page in use: evidence, search, the keyboard, a phone's width and accessibility."""
import re

import pytest
from selenium.webdriver import Keys

from harness import ROOT, example, program, wait_until
from report_inputs import make_page, record_mixed, record_versions, source_line

pytestmark = pytest.mark.slow

VIEWS = ["overview", "flame", "functions", "memory", "locks", "threads", "histograms", "counters"]
OPEN_ALL = """for (let depth = 0; depth < 2; depth++)
    document.querySelectorAll("details:not([open]) > summary").forEach((summary) => summary.click())"""


@pytest.fixture(scope="module")
def mixed(module_box):
    return record_mixed(module_box)


@pytest.fixture(scope="module")
def page(module_box):
    return make_page(module_box, module_box.profile(example("blocky"), 1, EVENTS="+leaks").output, "--source")


def evidence(browser, kind):
    browser.click(f"#findings summary:has([data-kind={kind}])")
    browser.run(OPEN_ALL.replace("details:", "details[open] details:"))
    return browser.text(f"#findings li:has([data-kind={kind}]) > details > div")


def test_a_finding_opens_its_chain(box, browser, stored):
    (finding,) = box.report(stored("lock_chain"))["findings"]
    browser.open(make_page(box, stored("lock_chain")))
    shown = evidence(browser, finding["kind"])
    assert len(finding["chain"]) == len(browser.texts("#findings details[open] .chain > li")) > 2
    assert f"waited in {finding['chain'][0]['site']}" in shown and finding["function"] in shown


def test_a_leak_opens_the_lines_of_its_cycle(box, browser):
    run = box.profile(program("lost"), "sessions", EVENTS="+leaks")
    browser.open(make_page(box, run.output))
    first, second = run.report()["leak_cycles"][0]["sites"]
    shown = evidence(browser, "leak")
    assert shown.count("21 blocks") >= 2 and first["place"] in shown and second["place"] in shown


def test_lost_mappings_open_their_stacks(box, browser):
    browser.open(make_page(box, box.profile(program("lost"), "mappings", EVENTS="+leaks").output))
    assert "decode" in evidence(browser, "lost-mapping")


def test_a_deadlock_opens_its_cycle(box, browser):
    browser.open(make_page(box, box.profile(program("contention"), "deadlock").output))
    shown = evidence(browser, "deadlock")
    wanted, held = (re.findall(f"{word} (\\w+)", shown) for word in ("wants", "holds"))
    assert len(wanted) == 2 and wanted == held[::-1]


def test_retention_opens_its_path_and_a_site_its_blocks(box, browser):
    run = box.profile(program("kept"), "keepers", EVENTS="+retention,+lifetimes")
    browser.open(make_page(box, run.output))
    path = run.report()["retainers"][0]["path"]
    assert "\n".join(["sessions", *path]) in evidence(browser, "retention")
    browser.open(make_page(box, box.profile(program("heap"), "temporaries", EVENTS="+lifetimes").output))
    browser.click("[data-sites=alloc-bytes] summary")
    assert {"p50 size", "p99 lifetime"} <= set(browser.texts("[data-sites=alloc-bytes] dt"))


def test_copy_on_write_opens_the_parents_sites(box, browser):
    browser.open(make_page(box, box.profile(program("heirs"), "writers").output))
    assert "map_table" in evidence(browser, "copy-on-write")


def test_fragmentation_opens_the_parts_of_rss(box, browser):
    browser.open(make_page(box, box.profile(program("fat"), "pinned", 0).output))
    assert "allocator-free" in evidence(browser, "fragmentation")
    assert "remember_id" in browser.text("#findings")


def test_source_lines_are_there_only_on_request(box, browser, mixed):
    for options in [], ["--source"]:
        browser.open(make_page(box, mixed, *options))
        browser.click("[data-sites=alloc-bytes] summary")
        assert [line.split()[0] for line in browser.texts(".source mark")] == [
            str(source_line("malloc(600000)")) for _ in options]


@pytest.mark.parametrize("name", ["operator[]", "table+0x28", "get(int) const", "a|b$"])
def test_a_pasted_name_is_found(box, browser, mixed, name):
    box.analyzer("save", "-o", "saved.json", mixed)
    saved = box.path / "saved.json"
    saved.write_text(saved.read_text().replace('"big_block"', f'"Map::{name}"'))
    browser.open(make_page(box, saved), view="functions", metric="alloc-bytes")
    browser.press("/", name)
    assert browser.rows()[0][0] == f"Map::{name}"


def test_a_diff_begins_with_the_growth(box, browser):
    browser.open(make_page(box, "diff", "--wrapper", "allocate", *record_versions(box)))
    names = browser.texts("#view > div > :first-child td.name")
    assert names[:4] == ["grows", "appears", "shrinks", "vanishes"] and "steady" not in names


def test_show_more_is_remembered(box, browser):
    browser.open(make_page(box, box.profile("/bin/ls", "-l").output))
    browser.click("[data-sites=alloc-bytes] + .more")
    browser.click("#theme")
    assert len(browser.texts("[data-sites=alloc-bytes] > details")) == 10


FOCUS = """const element = document.activeElement;
    element.dataset.visited = "";
    const box = element.getBoundingClientRect();
    return element === document.body ? null : [element.outerHTML.slice(0, 99), box.width > 0 && box.bottom > 0 &&
        box.top < innerHeight && parseFloat(getComputedStyle(element).outlineWidth) >= 2]"""
UNVISITED = """const controls = "a, button, select, input, summary, .chart, td .stacked-bar, #flame";
    return [...document.querySelectorAll(controls)]
    .filter((element) => element.checkVisibility() && !("visited" in element.dataset)).map((e) => e.outerHTML)"""


@pytest.mark.parametrize("view", VIEWS)
def test_tab_reaches_everything_and_the_focus_shows(box, browser, mixed, view):
    browser.open(make_page(box, mixed), view=view)
    for _ in range(len(browser.run(UNVISITED))):
        browser.press(Keys.TAB)
        focus = browser.run(FOCUS)
        assert focus and focus[1], focus
    assert browser.run(UNVISITED) == []


def test_keys_work_the_timeline_and_the_bars(box, browser, stored):
    page = make_page(box, stored("mutex_convoy"))
    browser.open(page)
    browser.run("document.querySelector('#timeline svg').focus()")
    browser.press(Keys.RIGHT)
    assert browser.text("#tip strong").startswith("At ")
    browser.press(Keys.TAB, Keys.RIGHT)
    first = browser.state["wait"]
    assert "Cause: " in browser.text("#wait")
    browser.press(Keys.DOWN, Keys.UP, Keys.UP, Keys.LEFT, Keys.RIGHT, Keys.RIGHT)
    assert browser.state["wait"] != first and browser.run("return document.activeElement.id") == "tracks"
    browser.run("document.getElementById('from').focus()")
    browser.press(Keys.DOWN, Keys.DOWN)
    assert browser.run("return [document.activeElement.id, document.activeElement.selectedIndex]") == ["from", 2]
    browser.open(page, view="threads")
    browser.run("document.querySelector('td a').focus()")
    browser.press(Keys.TAB)
    assert "on a CPU" in browser.text("#tip")


NOTE_KEY_TIMES = """const {dataset} = document.body;
    dataset.keys = "";
    document.addEventListener("keydown", (event) => { dataset.keys += ` ${event.timeStamp}`; }, true)"""


def test_typing_in_a_picker_fires_no_shortcut(box, browser, mixed):
    def type_in_time():
        """A picker forgets the letters so far after a second without one."""
        browser.open(make_page(box, mixed), view="flame")
        browser.run(NOTE_KEY_TIMES)
        browser.press("m", "t", "e", "m", "p", "2", "r")
        times_ms = [float(time) for time in browser.run("return document.body.dataset.keys").split()]
        return all(later - earlier < 900 for earlier, later in zip(times_ms, times_ms[1:]))

    wait_until(type_in_time, "keys that follow each other closely")
    assert browser.state == {"view": "flame", "metric": "temp-count"}


def test_the_focus_survives_a_control_that_goes(browser, page):
    browser.open(page, view="flame", thread="blocky")
    for selector in "#reset", "#whole":
        browser.run("document.querySelector(arguments[0]).focus()", selector)
        browser.press(Keys.ENTER)
        assert browser.run("return document.activeElement.matches('a, button')")


def test_names_are_whole_on_a_phone(browser, page):
    browser.resize(390, 800)
    browser.open(page)
    for view in VIEWS:
        browser.click(f"#tab-{view}")
        browser.run(OPEN_ALL)
        cut = """return [...document.querySelectorAll("#view :is(.name, code):not(text)")]
            .filter((e) => e.scrollWidth > (e.clientWidth || Infinity) + 1 || e.getBoundingClientRect().right > 390 ||
                e.offsetHeight > e.textContent.length * 4 + 40).map((e) => e.outerHTML)"""
        assert browser.run(cut) == [], view
        assert browser.run("return document.documentElement.scrollWidth <= document.documentElement.clientWidth"), view


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_axe_finds_nothing_serious(browser, page, theme):
    axe = (ROOT / "node_modules/axe-core/axe.min.js").read_text()
    judge = """;return window.axe.run({ preload: false }).then(({ violations }) => violations
        .filter(({ impact }) => ["serious", "critical"].includes(impact))
        .map(({ id, nodes }) => id + nodes[0].html))"""
    for view in VIEWS:
        browser.open(page, view=view, theme=theme, wait=0)
        browser.run("document.querySelector('summary')?.click()")
        assert browser.run(axe + judge) == [], view
