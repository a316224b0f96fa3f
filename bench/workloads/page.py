"""Times the opening of a page in Chromium, or one click in it, up to the next painted frame.
usage: page.py PAGE open|zoom|sort|site"""
import os
import sys
import time
from pathlib import Path
from typing import Any

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

# The view to open, and what to click there.
DEEDS = {"open": ("overview", ""), "zoom": ("flame", "#flame canvas"), "sort": ("functions", "#sort-functions-Total"),
         "site": ("overview", "[data-sites] summary")}
PAINTED = """const [selector, done] = arguments;
    const target = selector && document.querySelector(selector);
    const box = target && target.getBoundingClientRect();
    const where = target && { clientX: box.x + box.width / 8, clientY: box.y + Math.min(box.height / 2, 150) };
    if (target) target.dispatchEvent(new MouseEvent("click", { bubbles: true, ...where }));
    const wait = () => requestAnimationFrame(document.body.dataset.shown === location.hash ? () => done() : wait);
    wait();"""

view, selector = DEEDS[sys.argv[2]]
options: Any = webdriver.ChromeOptions()
for flag in ["--headless", "--disable-gpu", "--disable-background-networking", "--disable-dev-shm-usage",
             "--window-size=1366,768"] + ["--no-sandbox"] * (os.geteuid() == 0):
    options.add_argument(flag)
with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as driver:
    start = time.time()
    driver.get(f"{Path(sys.argv[1]).as_uri()}#view={view}")
    driver.execute_async_script(PAINTED, "")
    if selector:
        start = time.time()
        driver.execute_async_script(PAINTED, selector)
    print("timed", start, time.time(), 1)
