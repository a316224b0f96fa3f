"""--svg, read as XML and clicked in a browser."""
from xml.etree import ElementTree

import pytest
from selenium.webdriver.common.by import By

from browser import chromium
from report_inputs import HOSTILE_FUNCTION, record_mixed, record_versions, with_hostile_names


@pytest.fixture(scope="module")
def profile(module_box):
    return record_mixed(module_box)


def boxes(text):
    """Each frame's name, the figures of its tooltip, and its rectangle."""
    found = []
    for group in ElementTree.fromstring(text).iterfind("{*}g"):
        name, _, figures = group.findtext("{*}title").rpartition(" (")
        rect = group.find("{*}rect")
        found.append({"name": name, "figures": figures[:-1], "fill": bytes.fromhex(rect.get("fill")[1:]),
                      **{key: float(rect.get(key)) for key in ("x", "y", "width")}})
    return found


def named(graph, name):
    (box,) = [box for box in graph if box["name"] == name]
    return box


def draw(box, *arguments):
    return boxes(box.analyzer(*arguments, "--svg", "--metric", "alloc-bytes").stdout)


def test_widths_follow_the_metric_and_frames_lie_under_their_callers(box, profile):
    graph = draw(box, profile)
    total = box.report(profile)["totals"]["alloc-bytes"]
    for name, size in {"big_block": 600000, "small_blocks": 100000, "helper": 100000}.items():
        assert named(graph, name)["width"] / graph[0]["width"] == pytest.approx(size / total, rel=1e-4)
    assert named(graph, "big_block")["figures"] == "586 KiB, 60%"
    for child in graph[1:]:
        row_above = max(other["y"] for other in graph if other["y"] < child["y"])
        assert any(other["y"] == row_above and other["x"] - 0.01 <= child["x"]
                   and child["x"] + child["width"] <= other["x"] + other["width"] + 0.01 for other in graph)


def test_reverse_starts_at_the_wrapped_call(box, profile):
    graph = draw(box, "--reverse", profile)
    assert max(box["y"] for box in graph if box["name"] == "malloc") < named(graph, "big_block")["y"]


def test_a_function_keeps_its_colour_between_graphs(box, profile):
    blocked = boxes(box.analyzer("--svg", profile).stdout)
    assert named(blocked, "mixed")["fill"] == named(draw(box, profile), "mixed")["fill"]
    assert named(blocked, "mixed")["fill"] != named(blocked, "pthread_mutex_lock")["fill"]


def test_a_metric_without_data_gives_a_picture_that_says_so(box, profile):
    run = box.analyzer("--svg", "--metric", "cpu", profile)
    assert boxes(run.stdout) == []
    assert "no data" in run.stdout and "alloc-bytes" in run.stderr


def test_diff_shows_growth_in_red_shrinkage_in_blue_and_what_vanished(box):
    graph = draw(box, "diff", *record_versions(box))
    redness = {name: named(graph, name)["fill"][0] - named(graph, name)["fill"][2]
               for name in ("appears", "grows", "steady", "shrinks", "vanishes")}
    assert redness["appears"] > redness["grows"] > redness["steady"] == 0 > redness["shrinks"] > redness["vanishes"]
    assert named(graph, "vanishes")["width"] / named(graph, "steady")["width"] == pytest.approx(2.5, rel=1e-4)
    assert named(graph, "vanishes")["figures"] == "244 KiB to 0 B, -244 KiB"


@pytest.mark.slow
def test_a_click_zooms_and_names_stay_text(box, profile):
    path = box.path / "graph.svg"
    box.analyzer("--svg", "--metric", "alloc-bytes", "-o", path, with_hostile_names(box, profile))
    graph = boxes(path.read_text())
    wanted = max((box for box in graph if box["name"] == HOSTILE_FUNCTION), key=lambda box: box["y"])
    with chromium() as browser:
        browser.load(path)
        rects = browser.driver.find_elements(By.CSS_SELECTOR, "g rect")
        target, other = rects[graph.index(wanted)], rects[graph.index(named(graph, "small_blocks"))]
        target.click()
        assert float(target.get_attribute("width")) == pytest.approx(graph[0]["width"])
        assert not other.is_displayed()
        assert HOSTILE_FUNCTION in browser.texts("g text") and browser.texts("img") == []
        rects[0].click()
        assert other.is_displayed()
        browser.check_quiet()
