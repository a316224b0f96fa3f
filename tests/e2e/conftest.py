import functools
import signal

import pytest

pytest.register_assert_rewrite("harness")

import browser as browsers  # noqa: E402
import corpus  # noqa: E402
from harness import Box  # noqa: E402


def box_in(path):
    box = Box(path)
    yield box
    box.close()


@pytest.fixture
def box(tmp_path):
    yield from box_in(tmp_path)


@pytest.fixture(scope="module")
def module_box(tmp_path_factory):
    """For a recording that several tests of one file share."""
    yield from box_in(tmp_path_factory.mktemp("module"))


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


def pytest_configure():
    """A shell's background job, or nohup, ignores these, and every program under test would inherit that."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_addoption(parser):
    parser.addoption("--repeat", type=int, default=1, help="run each test marked `concurrent` this many times")


def pytest_generate_tests(metafunc):
    times = metafunc.config.getoption("repeat")
    if times > 1 and metafunc.definition.get_closest_marker("concurrent"):
        metafunc.fixturenames.append("repetition")
        metafunc.parametrize("repetition", range(times))
