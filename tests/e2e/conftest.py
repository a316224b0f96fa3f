import functools
import socket
import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")
sys.path.append(str(Path(__file__).resolve().parents[1] / "corpus"))

import browser as browsers  # noqa: E402
import corpus  # noqa: E402
import harness  # noqa: E402


def box_in(path):
    box = harness.Box(path)
    yield box
    box.close()


@pytest.fixture
def box(tmp_path):
    yield from box_in(tmp_path)


@pytest.fixture(scope="module")
def module_box(tmp_path_factory):
    """For a recording that several tests of one file share."""
    yield from box_in(tmp_path_factory.mktemp("module"))


@pytest.fixture
def port():
    """A port on loopback for a server that sets SO_REUSEADDR. It stays bound, so that no other test is given it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """Gives the path of a corpus entry's stored profile, by its name in corpus.ENTRIES. Tests share the file."""
    return functools.cache(lambda name: corpus.unpack(name, tmp_path_factory.mktemp("stored")))


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def shared_browser(request):
    with getattr(browsers, request.param)() as started:
        yield started


@pytest.fixture
def browser(shared_browser):
    """The test ends with a check for console messages, and in Chromium for network requests."""
    shared_browser.resize(1366, 768)
    shared_browser.prefer("light")
    yield shared_browser
    shared_browser.check_quiet()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    harness.test_is_slow = bool(item.get_closest_marker("slow"))
