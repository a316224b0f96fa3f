"""Drives the page and the SVG in headless Chromium and Firefox."""
import json
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from harness import tool, wait_until
from marionette import Marionette

ROW_PIXELS = 18
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage"]
# With no names to look up, Firefox's own services reach nothing.
PREFERENCES = [("marionette.port", 0), ("network.dns.disabled", "true"),
               ("network.connectivity-service.enabled", "false")]


class Browser:
    def __init__(self, driver):
        self.driver = driver
        self.url = None

    def load(self, path, fragment=""):
        self.check_quiet()
        self.driver.get("about:blank")
        self.url = path.as_uri()
        self.driver.get(self.url + fragment)

    def open(self, path, **state):
        self.load(path, "#" + urlencode(state))
        self.settle()

    def settle(self):
        """Waits until the page shows what its URL says."""
        wait_until(lambda: self.run("return document.body.dataset.shown === location.hash"), "the page")

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)", selector)

    def text(self, selector="#view"):
        return self.find(selector).text

    def rows(self):
        script = "return [...document.querySelectorAll('tbody tr')].map((r) => [...r.cells].map((c) => c.innerText))"
        return [[" ".join(cell.split()) for cell in row] for row in self.run(script)]

    @property
    def state(self):
        return dict(parse_qsl(self.run("return location.hash")[1:]))

    def click(self, selector):
        self.find(selector).click()
        self.settle()

    def follow(self, link_text):
        self.driver.find_element(By.PARTIAL_LINK_TEXT, link_text).click()
        self.settle()

    def choose(self, selector, value):
        Select(self.find(selector)).select_by_value(value)
        self.settle()

    def press(self, *keys):
        for key in keys:
            webdriver.ActionChains(self.driver).send_keys(key).perform()
            self.settle()

    def point(self, selector, fraction, y, click=False):
        """Moves the pointer to a fraction of an element's width, y pixels below its top."""
        box = self.run("return arguments[0].getBoundingClientRect().toJSON()", self.find(selector))
        actions = webdriver.ActionChains(self.driver, duration=0)
        pointer = actions.w3c_actions.pointer_action
        for nudge in 1, 0:  # Firefox tells of no move to where the pointer is
            pointer.move_to_location(box["x"] + box["width"] * fraction + nudge, box["y"] + y)
        (actions.click() if click else actions).perform()
        self.settle()

    def drag(self, selector, start, end):
        box = self.run("return arguments[0].getBoundingClientRect().toJSON()", self.find(selector))
        actions = webdriver.ActionChains(self.driver, duration=0)
        pointer = actions.w3c_actions.pointer_action
        pointer.move_to_location(box["x"] + box["width"] * start, box["y"] + 10).pointer_down()
        pointer.move_to_location(box["x"] + box["width"] * end, box["y"] + 10).pointer_up()
        actions.perform()
        wait_until(lambda: {"from", "to"} & set(self.state), "the cut")
        self.settle()

    def frame_at(self, fraction, depth, click=False):
        """The name in the tooltip of the flame graph's frame there, or None."""
        y = (depth + 0.5) * ROW_PIXELS
        self.point("#flame", fraction, y)
        (name, *_) = self.texts("#tip:not([hidden]) strong") + [None]
        if click:
            self.point("#flame", fraction, y, click=True)
        return name

    def colour_at(self, fraction, depth):
        """Red, green, blue and alpha near the top of the flame graph's frame there, above its label."""
        return self.run("""const canvas = document.querySelector("canvas");
            const copy = new OffscreenCanvas(1, 1).getContext("2d");
            copy.drawImage(canvas, -Math.round(canvas.width * arguments[0]), -arguments[1]);
            return [...copy.getImageData(0, 0, 1, 1).data]""", fraction, depth * ROW_PIXELS + 2)


class Chromium(Browser):
    def resize(self, width, height, scale=1):
        metrics = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def check_quiet(self):
        """Nothing was logged to the console, and nothing but the file itself was requested."""
        console = self.driver.get_log("browser")
        events = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        urls = {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}
        if self.url:
            assert console == []
            assert {url for url in urls if not url.startswith("data:")} <= {self.url}


class Firefox(Browser):
    def __init__(self, port, log):
        self.marionette = Marionette(port)
        self.log = log
        super().__init__(webdriver.Remote(self.marionette, options=webdriver.FirefoxOptions()))

    def resize(self, width, height):
        """A window cannot be as narrow as a phone, but the page within it can."""
        script = "gBrowser.selectedBrowser.style = `width: ${arguments[0]}px; height: ${arguments[1]}px; flex: none`"
        self.marionette.run_in_browser(script, width, height)
        wait_until(lambda: self.run("return innerWidth") == width, "the new width")

    def prefer(self, scheme):
        script = "Services.prefs.setIntPref('layout.css.prefers-color-scheme.content-override', arguments[0])"
        self.marionette.run_in_browser(script, ["dark", "light"].index(scheme))

    def check_quiet(self):
        assert "JavaScript error: file:" not in self.log.read_text()


@contextmanager
def firefox():
    # Only the first of its processes is waited for, and the others may still be writing there as the folder is removed.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, Path(folder, "log").open("w") as log:
        Path(folder, "user.js").write_text("".join(f'user_pref("{name}", {value});\n' for name, value in PREFERENCES))
        command = [tool("firefox-esr"), "--headless", "--marionette", "--profile", folder, "--window-size", "1500,1100"]
        env = {**os.environ, "HOME": folder, "MOZ_REMOTE_ALLOW_SYSTEM_ACCESS": "1"}
        with subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True) as process:
            try:
                port = Path(folder, "MarionetteActivePort")
                wait_until(lambda: port.exists() and port.read_text(), "Firefox", 120)
                yield Firefox(int(port.read_text()), Path(log.name))
            finally:
                os.killpg(process.pid, 9)


@contextmanager
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = tool("chromium")
    # Chromium will not start as root with its sandbox on.
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    driver = webdriver.Chrome(service=Service(tool("chromedriver")), options=options)
    try:
        browser = Chromium(driver)
        browser.resize(1366, 768)
        yield browser
    finally:
        driver.quit()
