"""The example server, as its first comment says to use it."""
import http.client
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

from harness import assert_sound, example


def fetch(url, paths, method="GET"):
    """The status and body of each path, over one connection that the last request closes."""
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)) as connection:
        answers = []
        for path in paths:
            last = len(answers) == len(paths) - 1
            connection.request(method, path, headers={"Connection": "close"} if last else {})
            response = connection.getresponse()
            answers.append((response.status, response.read().decode()))
        assert connection.sock.recv(1) == b""
        return answers


def test_it_serves_without_the_profiler(box):
    server = box.start(example("http_server"), 0)
    url = server.read_line()
    assert fetch(url, ["/", "/none", "/stats"]) == [
        (200, "Hello. See /stats.\n"), (404, "No such page.\n"), (200, "not being profiled\n")]
    assert fetch(url, ["/"], "DELETE")[0][0] == 501
    server.stop(signal.SIGINT, status=0)


def test_every_request_is_counted(box):
    server = box.start_profiled(example("http_server"), 0, 3)
    url = server.read_line()
    with ThreadPoolExecutor(4) as clients:
        assert all(len(answers) == 50 for answers in clients.map(fetch, [url] * 8, [["/"] * 50] * 8))
    ((_, page),) = fetch(url, ["/stats"])
    assert sum(int(line.split()[2]) for line in page.splitlines() if line.split()[1] == "parse_request") == 401

    run = server.stop(signal.SIGINT, status=0)
    assert_sound(run)
    calls = {}
    for row in run.report()["counters"]:
        assert row["thread"] in ("worker-1", "worker-2", "worker-3")
        calls[row["name"]] = calls.get(row["name"], 0) + row["calls"]
    assert len(calls) == 13
    assert [calls[name] for name in ("answer", "route", "send_stats", "connections")] == [401, 401, 1, 9]
