"""Servers from Debian, on loopback, serve as usual under libprof and leave sensible profiles."""
import http.client
import os
import pwd
import signal
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import ANALYZER, assert_sound, tool, wait_until

LOOPBACK = "127.0.0.1"
USER = pwd.getpwuid(os.geteuid()).pw_name


def serve(box, port, *command):
    return await_port(box.start_profiled(*command), port)


def await_port(job, port):
    def is_up():
        assert job.poll() is None, job.finish(None)
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, port)) == 0

    wait_until(is_up, f"{job.args} to listen")
    return job


def test_redis_under_load_with_a_background_save(box, port):
    def ask(*words):
        return box.run(tool("redis-cli"), "-h", LOOPBACK, "-p", port, *words).stdout

    server = serve(box, port, tool("redis-server"), "--bind", LOOPBACK, "--port", port, "--save", "")
    assert ask("rpush", "list", "first") == "1\n"
    load = box.start(tool("redis-benchmark"), "-h", LOOPBACK, "-p", port, "-q", "-n", 40000, "-P", 8,
                     "rpush", "list", "x" * 100)
    assert "started" in ask("bgsave")
    load.finish()
    wait_until(lambda: "rdb_bgsave_in_progress:0" in ask("info", "persistence"), "the save")
    assert int(ask("llen", "list")) >= 40001
    run = server.stop(status=0)

    box.run(tool("redis-check-rdb"), "dump.rdb")
    parent, *_, saver = run.processes
    assert saver["forked_from"] == parent["id"] and "jemalloc" in parent["allocator"]
    assert parent.total("heap", "live_bytes") > 4000000 > saver.total("heap", "live_bytes")
    polls = run.folded("blocked").under("main", "epoll_wait")
    assert polls.total("aeMain") or polls.total("aeProcessEvents")  # either may be inlined
    assert_sound(run)


def test_redis_keeps_its_values_and_is_fragmented_once_most_are_deleted(box, port):
    def loop(action):
        box.run(tool("redis-cli"), "-h", LOOPBACK, "-p", port, "eval", f"for i = 1, 200000 do {action} end", 0)
        report = json.loads(box.analyzer("--json", "--pid", pid, "--scan").stdout)
        rss = report["memory"][0]["last_rss"]
        assert rss["parts"]["unknown"] <= rss["bytes"] / 20
        return report, {finding["kind"]: finding["text"] for finding in report["findings"]}

    # Redis 8 calls mallocx, which a bare preload does not see.
    server = await_port(box.start(ANALYZER, "run", "--ledger-dir", box.ledgers, "--", tool("redis-server"),
                                  "--bind", LOOPBACK, "--port", port, "--save", ""), port)
    pid = int(Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text())
    report, findings = loop("redis.call('set', 'key' .. i, string.rep('x', 400))")
    values = report["retainers"][0]
    assert values["root"] == "server" and values["bytes"] > 400 * 200000 * 0.9 and len(values["path"]) > 2
    assert "retention" in findings and "fragmentation" not in findings
    report, findings = loop("if i % 10 ~= 0 then redis.call('del', 'key' .. i) end")
    assert "is pinned by live blocks" in findings["fragmentation"]
    assert report["memory"][0]["last_rss"]["parts"]["allocator-free"] > 50 << 20
    server.stop(status=0)


@pytest.mark.slow
def test_memcached_with_four_threads(box, port):
    def client(number):
        with socket.create_connection((LOOPBACK, port), timeout=60) as connection, connection.makefile("rb") as replies:
            for turn in range(300):
                key, value = b"%d-%d" % (number, turn), b"%1000d" % turn
                connection.sendall(b"set %s 0 0 1000\r\n%s\r\nget %s\r\n" % (key, value, key))
                expected = b"STORED\r\nVALUE %s 0 1000\r\n%s\r\nEND\r\n" % (key, value)
                assert replies.read(len(expected)) == expected

    server = serve(box, port, tool("memcached"), "-l", LOOPBACK, "-p", port, "-t", 4, "-u", USER)
    with ThreadPoolExecutor(8) as clients:
        list(clients.map(client, range(8)))
    run = server.stop(status=0)

    process = run.process
    assert len({row["thread"] for row in process.rows("waits") if row["kind"] == "poll"}) >= 5
    assert process.total("heap", "peak_bytes") > 2400000
    assert run.stderr == ""
    assert_sound(run)


@pytest.mark.slow
def test_nginx_with_workers(box, port):
    (box.path / "index.html").write_text("hello")
    temporary = "".join(f"{kind}_temp_path temp; " for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (box.path / "nginx.conf").write_text(f"""
        {"user root;" if USER == "root" else ""} daemon off; worker_processes 2; pid nginx.pid; events {{}}
        http {{ access_log off; {temporary} server {{ listen {LOOPBACK}:{port}; root .; }} }}""")
    server = serve(box, port, tool("nginx"), "-p", box.path, "-c", "nginx.conf", "-e", "stderr")
    for _ in range(200):
        connection = http.client.HTTPConnection(LOOPBACK, port, timeout=60)
        connection.request("GET", "/")
        assert connection.getresponse().read() == b"hello"
        connection.close()
    run = server.stop(signal.SIGQUIT, status=0)

    master, *workers = run.processes
    assert [worker["forked_from"] for worker in workers] == [master["id"]] * 2
    assert sum(worker.total("heap", "alloc_count") for worker in workers) > 200
    assert master["command"][1] == "-p"  # as it was started, though nginx writes over its arguments
    assert run.stderr == ""
    assert_sound(run)
