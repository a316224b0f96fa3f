"""The page's figures are those of the text and of --json, on real profiles, for any process, thread or stretch."""
import re

import pytest

from harness import MS, PYTHON, SOURCES, WORKLOADS, example, tool
from readings import agrees, parse
from report_inputs import make_page, record_mixed

pytestmark = pytest.mark.slow

SITES = """return [...document.querySelectorAll(`[data-sites='${arguments[0]}'] > details > summary`)]
    .map(({ children }) => [0, 1, 3].map((i) => children[i].textContent))"""


@pytest.fixture(scope="module")
def recorded(module_box):
    """Each real profile, with its page."""
    box = module_box
    commands = {
        "blocky": lambda: box.profile(example("blocky"), 1, EVENTS="+cpu,+retention,+lifetimes"),
        "python": lambda: box.profile(PYTHON, SOURCES / "three_lines.py"),
        "build": lambda: box.profile(tool("make"), "-s", "-j2", "-f", WORKLOADS / "objects.mk",
                                     *[f"unit{number}.o" for number in range(1, 16)]),
        "rocksdb": lambda: box.profile(tool("db_bench"), "--benchmarks=fillrandom", "--threads=4", "--num=10000",
                                       "--db=db")}
    made = {}

    def get(name):
        if name not in made:
            run = commands[name]()
            made[name] = run, make_page(box, run.output, name=f"{name}.html")
        return made[name]

    return get


def text_list(box, *arguments):
    """The site, figure and share of each row in the text's first list of sites."""
    lines = box.analyzer(*arguments, env={"COLUMNS": 400}).stdout.split("  --metric ")[1].split("\n\n")[0]
    return re.findall(r"^ +([\d.,]+(?: \w+)?)  +([<\d.]+%)  (?![\d,]+ more site)(.*)$", lines, re.M)


def assert_same_totals(browser, report):
    script = "return [...document.querySelectorAll('.tile')].map((tile) => [tile.id, tile.children[1].textContent])"
    tiles = browser.run(script)
    assert len(tiles) > 10
    for name, text in tiles:
        expected = report["totals"].get(name.removeprefix("total-"))
        assert text == "?" if expected is None else agrees(parse(text), expected), name


@pytest.mark.parametrize("name", ["blocky", "python", "build", "rocksdb"])
def test_rankings_and_shares_are_those_of_json_for_every_metric(browser, recorded, name):
    run, page = recorded(name)
    report = run.report("--top", "100000")
    browser.open(page)
    assert_same_totals(browser, report)
    browser.click("#tab-functions")
    for metric, sites in report["sites"].items():
        browser.choose("#metric", metric)
        expected = {}
        for site in sites:
            expected[site["function"]] = expected.get(site["function"], 0) + site["value"]
        rows = browser.rows()[:min(len(expected), 10)]
        assert [expected[row[0]] for row in rows] == sorted(expected.values(), reverse=True)[:10], metric
        for row in rows:
            share = 100 * expected[row[0]] / report["totals"][metric]
            assert float(row[2].split()[-1].strip("<%")) == pytest.approx(share, abs=0.51), metric


@pytest.mark.parametrize("name, table, metric", [
    ("blocky", "stalls", "blocked"), ("rocksdb", "stalls", "blocked"), ("rocksdb", "alloc-bytes", "alloc-bytes"),
    ("build", "alloc-bytes", "alloc-bytes"), ("python", "peak-total-bytes", "peak-total-bytes")])
def test_the_overview_s_lists_read_as_the_text_s(box, browser, recorded, name, table, metric):
    run, page = recorded(name)
    browser.open(page)
    shown, told = browser.run(SITES, table), text_list(box, "--metric", metric, run.output)
    assert shown and [(figure, share) for _, figure, share in shown] == [row[:2] for row in told[:5]]
    assert all(row[2].startswith(site) for (site, _, _), row in zip(shown, told))


def test_self_passes_over_wrappers(browser, recorded):
    browser.open(recorded("build")[1], view="functions", metric="alloc-bytes", search="^x?malloc$")
    assert {row[0]: row[2] for row in browser.rows()} == {"malloc": "0 B 0%", "xmalloc": "0 B 0%"}


def test_every_process_can_be_picked_and_every_view_follows(box, browser, recorded):
    run, page = recorded("build")
    browser.open(page)
    assert len(browser.texts("#process option")) == len(run.processes) + 1 >= 60
    smallest = min((process for process in run.processes if re.search(r"\bas$", process["program"])),
                   key=lambda each: each["pid"])
    (path,) = [path for path in run.files if smallest["id"] in path.read_text()[:200]]
    report = box.report(path, "--alone")
    browser.choose("#process", smallest["id"])
    assert_same_totals(browser, report)
    assert len(browser.texts("#findings > li")) == len(report["findings"])
    browser.click("#total-alloc-count")
    assert f"Total {report['totals']['alloc-count']:,} " in browser.text("#status")
    browser.click("#tab-threads")
    assert [row[1] for row in browser.rows()] == [str(smallest["pid"])]
    browser.click("#tab-memory")
    assert "largest process" not in browser.text()


def test_a_click_on_a_thread_shows_that_one_and_its_p99(box, browser, recorded):
    run, page = recorded("python")
    *namesakes, chosen = [thread for thread in run.report()["threads"] if thread["role"] == "fight"]
    assert {thread["name"] for thread in namesakes} == {chosen["name"]}
    browser.open(page, view="threads")
    browser.click(f"td a[href*='%2F{chosen['tid']}']")
    assert [row[1] for row in browser.rows()] == [str(chosen["tid"])]
    told = box.analyzer("--histogram", "off-cpu", "--thread", chosen["tid"], run.output).stdout
    p99 = re.search(r"p99 of off-cpu\s+(.*)", browser.text())[1]
    assert f"p99 {p99}" in told
    browser.follow("Histograms")
    browser.choose("#kind", "off-cpu")
    assert f"p99 {p99}" in browser.texts("#bars text")
    browser.click("#tab-overview")
    assert browser.text("#total-alloc-count b") == f"{chosen['totals']['alloc-count']:,}"


@pytest.mark.parametrize("name", ["blocky", "python", "build"])
def test_dragging_cuts_as_from_and_to_do(browser, recorded, name):
    run, page = recorded(name)
    browser.open(page)
    whole = browser.texts(".tile b")
    # Python does not wait until it has started its threads, however late in the run that is.
    started = run.processes[0]["threads"][-1]["start_ns"] / run.processes[0]["duration_ns"]
    browser.drag("#timeline", 0.25, max(0.6, (started + 1) / 2))
    options = re.search(r"--from \S+ --to \d+[mn]s", browser.text("#scope"))[0].split()
    assert browser.texts(".tile b") != whole
    assert_same_totals(browser, run.report(*options))
    blocked = browser.text("#total-blocked b")
    browser.click("#total-blocked")
    assert f"Total {blocked} " in browser.text("#status")
    browser.click("#tab-threads")
    assert all(row[4] == "–" for row in browser.rows())
    browser.click("#whole")
    assert not {"from", "to"} & set(browser.state)


def test_a_page_of_a_stretch_has_that_stretch(box, browser, recorded):
    run, _ = recorded("blocky")
    browser.open(make_page(box, "--from", "200ms", "--to", "600ms", run.output))
    assert_same_totals(browser, run.report("--from", "200ms", "--to", "600ms"))
    assert (browser.texts("#from option")[0], browser.texts("#to option")[-1]) == ("0.200 s", "0.600 s")


@pytest.mark.parametrize("options", [("--thread", "helper"), ("--focus", "small_blocks")])
def test_a_filtered_page_says_so(box, browser, options):
    browser.open(make_page(box, record_mixed(box, EVENTS="+leaks"), *options, "--ignore", "allocate"), view="memory")
    assert f"Filtered by {' '.join(options)} --ignore allocate" in browser.text("#scope")
    assert "No leak passes the filters" in browser.text() and "No leak was found" not in browser.text()


def test_a_wait_leads_to_its_cause(box, browser, stored):
    """In a live run the slowest wait may be one whose thread got no CPU once the lock was free, which has no cause."""
    slowest = box.report(stored("mutex_convoy"))["slowest_waits"][0]
    browser.open(make_page(box, stored("mutex_convoy")), view="threads")
    browser.run("document.getElementById('tracks').scrollIntoView()")
    mark, tracks = (browser.find(selector).rect for selector in ("#tracks .slow", "#tracks"))
    browser.point("#tracks", (mark["x"] + 4 - tracks["x"]) / tracks["width"], mark["y"] - tracks["y"] + 10, click=True)
    assert f"from {slowest['start_ns'] // MS / 1000:.3f} s" in browser.text("#wait")
    assert "expire_sessions (mutex_convoy.c:" in browser.text("#wait .pair > :last-child")
    assert len(browser.texts("#tracks rect.selected")) == 2


def test_a_lock_lists_all_of_its_sites(box, browser, recorded):
    run, page = recorded("python")
    (lock,) = [lock for lock in run.report("--top", "1000")["locks"] if lock["name"] == "GIL"]
    browser.open(page, view="locks")
    browser.run("for (let more; (more = document.querySelector('.card .more:not([hidden])')); ) more.click()")
    assert [site for site, _, _ in browser.run(SITES, "holders")][:len(lock["holders"])] == [
        site["place"] for site in lock["holders"]]
