"""Which tests run, how often, and in what surroundings. pytest reads this file before its command line."""
import ctypes
import os
import signal
from pathlib import Path

import pytest

TIERS = ["quick", "default", "all"]  # each holds those before it


def hide_the_shared_ledgers():
    """The analyzer also looks for a run's ledgers in the user's own folder, so root's tests get an empty one. Another
    user would need a user namespace, in which setuid programs and other users look different."""
    CLONE_NEWNS, MS_REC, MS_SLAVE = 0x20000, 0x4000, 0x80000
    libc, folder = ctypes.CDLL(None), Path(f"/dev/shm/libprof-{os.geteuid()}")
    if libc.unshare(CLONE_NEWNS) == 0 and libc.mount(None, b"/", None, MS_REC | MS_SLAVE, None) == 0:
        folder.mkdir(mode=0o700, exist_ok=True)
        libc.mount(b"tmpfs", bytes(folder), b"tmpfs", 0, b"mode=700")


def pytest_configure():
    if "PYTEST_XDIST_WORKER" not in os.environ:
        hide_the_shared_ledgers()
    # A shell's background job, or nohup, ignores these, and every program under test would inherit that.
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_addoption(parser):
    parser.addoption("--tier", choices=TIERS, help="the default is `default`, or `all` with a path or -k")
    parser.addoption("--repeat", type=int, default=1, help="run each test marked `concurrent` this many times")


def tier_of(item):
    return "all" if item.get_closest_marker("slow") else "quick" if item.get_closest_marker("quick") else "default"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if "shared_browser" in item.fixturenames:
            item.add_marker("slow")
    chosen = config.option.tier or ("all" if config.option.file_or_dir or config.option.keyword else "default")
    tiers = TIERS[:TIERS.index(chosen) + 1]
    config.hook.pytest_deselected(items=[item for item in items if tier_of(item) not in tiers])
    # Files that are slow throughout start first, so that no core is left with one of them at the end.
    items[:] = sorted((item for item in items if tier_of(item) in tiers),
                      key=lambda item: not item.parent.get_closest_marker("slow"))


def pytest_generate_tests(metafunc):
    times = metafunc.config.getoption("repeat")
    if times > 1 and metafunc.definition.get_closest_marker("concurrent"):
        metafunc.fixturenames.append("repetition")
        metafunc.parametrize("repetition", range(times))
