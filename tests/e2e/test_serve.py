"""`analyzer serve`, with its real consumers: go tool pprof, Prometheus and promtool. All is on loopback."""
import base64
import errno
import http.client
import json
import os
import re
import select
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest

from harness import ANALYZER, BUILD, PYTHON, ROOT, await_sleep, program, tool, wait_until

SERVED = program("served")
TOKEN = "0123456789abcdef-token"
MB = 1_000_000


def get(port, path, method="GET", body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request(method, path, body, headers)
    response = connection.getresponse()
    return response.status, response.read().decode(errors="replace")


class Server:
    def __init__(self, box, *arguments, **options):
        self.box = box
        self.job = box.start(ANALYZER, "serve", "--listen", "127.0.0.1:0", *arguments, **options)
        line = self.job.stderr.readline().decode()
        self.port = int(re.fullmatch(r"analyzer: serving at http://127.0.0.1:(\d+)/\n", line)[1])

    def get(self, path, **options):
        return get(self.port, path, **options)

    def metrics(self, query=""):
        status, text = self.get(f"/metrics{query}")
        assert status == 200, text
        rows = (line.rpartition(" ") for line in text.splitlines() if not line.startswith("#"))
        return {name.removeprefix("libprof_"): float(value) for name, _, value in rows}

    def pprof(self, path, *options, fails=False):
        run = self.box.run(tool("go"), "tool", "pprof", *options, f"http://localhost:{self.port}/debug/pprof/{path}",
                           env={"HOME": self.box.path, "GOCACHE": BUILD / "go-cache"}, status=None, timeout=600)
        assert bool(run.status) == fails, run.stderr
        return run.stderr if fails else run.stdout

    def top(self, path, sample_type, unit):
        """The cumulative value of each function."""
        text = self.pprof(path, "-top", "-nodefraction=0", f"-sample_index={sample_type}", f"-unit={unit}")
        rows = re.findall(r"% +(-?[\d.]+)\w* +[\d.e-]+%  (\S+)", text)
        return {name: float(value) for value, name in rows}


def service(box, command=SERVED, **options):
    host = box.start_profiled(command, **options)
    assert host.read_line() == "ready"
    await_sleep(host.pid)  # its first wait adds a series
    return host


def order(host, letters):
    for letter in letters:
        host.stdin.write(letter.encode())
        host.stdin.flush()
        assert host.read_line() == "ready"


def own_processes(box):
    """`--all` would see the processes of whoever runs the tests."""
    return "--all", "--ledger-dir", box.ledgers


@pytest.mark.slow
@pytest.mark.parametrize("path, types, period", [
    ("heap", "alloc_objects/count alloc_space/bytes inuse_objects/count inuse_space/bytes", "space bytes"),
    ("allocs", "alloc_objects/count alloc_space/bytes[dflt] inuse_objects/count inuse_space/bytes", "space bytes"),
    ("mutex", "contentions/count delay/nanoseconds", "contentions count"),
    ("block", "contentions/count delay/nanoseconds", "contentions count"),
    ("goroutine", "goroutine/count", "goroutine count"),
    ("profile?seconds=1", "samples/count cpu/nanoseconds", "cpu nanoseconds")])
def test_sample_types_are_go_s_and_mappings_have_build_ids(box, path, types, period):
    host = service(box, EVENTS="+cpu")
    order(host, "gl")
    raw = Server(box, "--pid", host.pid).pprof(path, "-raw")
    assert f"PeriodType: {period}\n" in raw and f"Samples:\n{types}\n" in raw
    build_id = re.search(r"Build ID: (\w+)", box.run(tool("readelf"), "-n", SERVED).stdout)[1]
    assert f"{SERVED} {build_id}" in raw


@pytest.mark.slow
def test_pprof_shows_the_known_figures(box):
    host = service(box)
    order(host, "ggcl")
    server = Server(box, "--pid", host.pid)
    assert server.top("heap", "inuse_space", "B")["grow"] == 2 * MB
    assert server.top("allocs", "alloc_objects", "count")["churn"] == 100
    assert server.top("block", "delay", "ms")["want_lock"] >= 95
    assert server.top("mutex", "delay", "ms")["hold_lock"] >= 95
    assert "LIBPROF_EVENTS=+cpu" in server.pprof("profile?seconds=1", "-top", fails=True)


@pytest.mark.slow
def test_seconds_gives_a_delta(box):
    host = service(box, EVENTS="+cpu")
    order(host, "gggcr")
    server = Server(box, "--pid", host.pid)
    paths = {"heap": "inuse_space", "allocs": "alloc_space", "profile": "cpu"}
    waiting = {path: http.client.HTTPConnection("127.0.0.1", server.port) for path in paths}
    for path, connection in waiting.items():
        connection.request("GET", f"/debug/pprof/{path}?seconds=4")
    for _ in range(3):  # endpoints take turns, so the first readings are taken meanwhile
        server.metrics()
    order(host, "fcr")
    for path, connection in waiting.items():
        (box.path / path).write_bytes(connection.getresponse().read())
    texts = {path: box.run(tool("go"), "tool", "pprof", "-top", f"-sample_index={kind}",
                           "-unit=ms" if path == "profile" else "-unit=B", path, timeout=600,
                           env={"HOME": box.path, "GOCACHE": BUILD / "go-cache"}).stdout
             for path, kind in paths.items()}
    assert re.search(r"-1000000B .* grow", texts["heap"]) and "churn" not in texts["heap"]
    assert re.search(r" 5000000B .* churn", texts["allocs"]) and "grow" not in texts["allocs"]
    assert 200 < float(re.search(r"([\d.]+)ms +[\d.]+%  compute", texts["profile"])[1]) < 400
    assert re.search(r"Duration: [45](\.\d+)?s", texts["profile"])


@pytest.mark.slow
def test_a_delta_has_only_what_is_new_though_a_thread_is_renamed(box):
    host = service(box)
    order(host, "gll")
    server = Server(box, "--pid", host.pid)
    waiting = {path: http.client.HTTPConnection("127.0.0.1", server.port) for path in ("heap", "mutex")}
    for path, connection in waiting.items():
        connection.request("GET", f"/debug/pprof/{path}?seconds=4")
    for _ in range(3):
        server.metrics()
    order(host, "nl")
    texts = {}
    for path, connection in waiting.items():
        (box.path / path).write_bytes(connection.getresponse().read())
        texts[path] = box.run(tool("go"), "tool", "pprof", "-raw", path, timeout=600,
                              env={"HOME": box.path, "GOCACHE": BUILD / "go-cache"}).stdout
    assert str(MB) not in texts["heap"].partition("Locations")[0]
    waits = [(int(count), int(delay)) for count, delay in re.findall(r"^ +(-?\d+) +(-?\d+):", texts["mutex"], re.M)]
    assert 1 <= sum(count for count, _ in waits) <= 2 and sum(delay for _, delay in waits) >= 95e6


def test_few_deltas_of_all_processes_wait_at_once(box):
    host = service(box)
    server = Server(box, *own_processes(box))
    waiting = [http.client.HTTPConnection("127.0.0.1", server.port) for _ in range(13)]
    for connection in waiting:
        connection.request("GET", "/debug/pprof/heap?seconds=600")
    wait_until(lambda: select.select([each.sock for each in waiting], [], [], 0)[0], "one of them to be refused")
    assert server.get("/debug/pprof/allocs?seconds=1")[0] == 503
    assert server.get(f"/debug/pprof/allocs?seconds=1&pid={host.pid}")[0] == 200


def test_memory_is_capped_and_comes_back(box):
    small, large = service(box), box.start_profiled(program("host"), "many_stacks", 30)
    wait_until(lambda: any(path.stat().st_blocks > 2048 for path in box.ledgers.iterdir()), "a ledger of 1 MiB")
    large.send_signal(signal.SIGSTOP)
    server = Server(box, *own_processes(box), "--max-memory", "8MiB")
    for path in ("/", "/metrics", "/debug/pprof/heap"):
        assert server.get(f"{path}?pid={large.pid}") == (503, "the server's memory would pass its --max-memory\n")
        assert server.get(path)[0] == 503 and server.get(f"{path}?pid={small.pid}")[0] == 200
    assert len(json.loads(server.get("/targets")[1])) == 2
    large.kill()
    (ledger,) = box.ledgers.glob(f"{small.pid}-*")
    with open(ledger, "rb") as file:
        used_bytes = len(file.read(MB).rstrip(b"\0"))
    server = Server(box, "--pid", small.pid, "--max-memory", 40 * used_bytes)
    clients = [socket.create_connection(("127.0.0.1", server.port)) for _ in range(60)]
    for client in clients:
        client.sendall(b"GET /debug/pprof/heap?seconds=600 HTTP/1.1\r\nHost: localhost\r\n\r\n")
    wait_until(lambda: len(select.select(clients, [], [], 0)[0]) >= 30, "half of them to be refused")
    refused = select.select(clients, [], [], 0)[0]
    assert len(refused) < 50 and all(client.recv(12) == b"HTTP/1.1 503" for client in refused)
    assert server.metrics()
    for client in clients:
        client.close()
    with ThreadPoolExecutor(10) as pool:
        wait_until(lambda: {code for code, _ in pool.map(server.get, ["/debug/pprof/heap?seconds=1"] * 10)} == {200},
                   "the copies to be freed")


def test_the_port_closes_if_the_server_of_a_command_dies(box):
    server = Server(box, "--", SERVED)
    assert server.job.read_line() == "ready"
    children = open(f"/proc/{server.job.pid}/task/{server.job.pid}/children").read().split()
    (beside,) = [int(pid) for pid in children if open(f"/proc/{pid}/comm").read() == "analyzer\n"]
    os.kill(beside, signal.SIGKILL)

    def is_closed():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", server.port)) == errno.ECONNREFUSED

    wait_until(is_closed, "the port to close")
    order(server.job, "g")
    server.job.finish()


@pytest.mark.slow
def test_metrics_have_the_known_figures_and_pass_promtool(box):
    hostile = box.path / 'a"b\\c\nd}'
    hostile.symlink_to(SERVED)
    host, other = service(box), service(box, hostile)
    server = Server(box, *own_processes(box))
    before = server.metrics(f"?pid={host.pid}")
    order(host, "ggcl")
    after = server.metrics(f"?pid={host.pid}")
    assert after["heap_live_bytes"] - before["heap_live_bytes"] == pytest.approx(2 * MB, abs=1000)
    assert after["allocated_bytes_total"] - before["allocated_bytes_total"] == pytest.approx(7 * MB, abs=1000)
    assert [value for name, value in after.items() if name.startswith('site_live_bytes{site="grow (')] == [2 * MB]
    assert after['top_lock_wait_seconds_total{lock="store_lock"}'] == after["lock_wait_seconds_total"] >= 0.1
    assert after['blocked_seconds_total{kind="sleep"}'] >= 0.09 and after["deadlocks"] == 0
    resident = int(re.search(r"VmRSS:\s*(\d+)", open(f"/proc/{host.pid}/status").read())[1]) * 1024
    assert sum(value for name, value in after.items() if name.startswith("resident")) == pytest.approx(resident, 0.1)
    wait_until(lambda: 0 < server.metrics(f"?pid={host.pid}").get("peak_pss_bytes", 0), "a look at its memory")
    order(other, "d")
    name = f'deadlocks{{pid="{other.pid}",program="a\\"b\\\\c\\\\nd}}"}}'
    wait_until(lambda: server.metrics()[name] == 1, "the deadlock")
    for query in "", f"?pid={host.pid}":
        assert box.run(tool("promtool"), "check", "metrics", input=server.get(f"/metrics{query}")[1]).stderr == ""


def test_what_was_not_recorded_has_no_series(box):
    names = Server(box, "--pid", service(box, EVENTS="locks").pid).metrics()
    assert not any("heap_" in name or "blocked" in name for name in names)
    assert any("lock_wait" in name for name in names)


def test_counters_never_fall_as_the_top_changes_or_the_program_starts_again(box):
    host = service(box)
    server = Server(box, "--pid", host.pid, "--top", "1")
    highest = {}
    for letter in "gcggggglcxgc":
        order(host, letter)
        counters = {name: value for name, value in server.metrics().items() if "_total" in name}
        assert all(value >= highest.get(name, 0) for name, value in counters.items())
        assert sum(name.startswith("site_allocated") for name in counters) == (letter != "x")
        highest.update(counters)
    assert sum(name.startswith("site_allocated") for name in highest) == 2
    assert highest[f'allocated_bytes_total{{pid="{host.pid}",program="served"}}'] == pytest.approx(22 * MB, abs=10000)


@pytest.mark.slow
def test_processes_come_and_go(box):
    server = Server(box, *own_processes(box), "--process", "served")
    assert server.metrics() == {"processes": 0} and server.get("/")[0] == 404
    first, second, _ = service(box), service(box), box.start_profiled("cat")
    order(second, "g")
    targets = json.loads(server.get("/targets")[1])
    assert [(target["targets"], target["labels"]["__param_pid"]) for target in targets] == [
        ([f"127.0.0.1:{server.port}"], str(pid)) for pid in sorted([first.pid, second.pid])]
    assert "grow" not in server.top(f"heap?pid={first.pid}", "inuse_space", "B")
    assert server.top("heap", "inuse_space", "B")["grow"] == MB
    assert "grow (served.c:" in server.get(f"/?pid={second.pid}")[1]
    first.finish()
    second.stop(signal.SIGKILL)
    assert server.get(f"/metrics?pid={first.pid}")[0] == 404 and server.metrics() == {"processes": 0}
    server.job.stop(status=0)


def test_a_target_s_name_follows_an_exec(box):
    host = box.start_profiled("sh", "-c", f"echo ready; read line; exec {SERVED}")
    assert host.read_line() == "ready"
    server = Server(box, "--pid", host.pid, "--ignore-process", "^sh$")
    assert json.loads(server.get("/targets")[1]) == []
    order(host, "\n")
    assert json.loads(server.get("/targets")[1])[0]["labels"]["program"] == "served"


def test_it_ends_with_its_one_process(box):
    host = service(box)
    server = Server(box, "--pid", host.pid)
    host.finish()
    server.job.finish()


def test_a_command_is_served_alone_and_keeps_its_status(box):
    service(box)
    server = Server(box, "--", "sh", "-c", f"{SERVED}; exit 7")
    assert server.job.read_line() == "ready"
    order(server.job, "r")
    assert sorted(target["labels"]["program"] for target in json.loads(server.get("/targets")[1])) == ["served", "sh"]
    assert server.get("/debug/pprof/profile?seconds=1")[0] == 200
    server.job.finish(7)
    with pytest.raises(ConnectionRefusedError):
        server.get("/metrics")


@pytest.mark.slow
def test_prometheus_discovers_scrapes_and_answers(box, port):
    host = service(box)
    order(host, "ggg")
    (box.path / "token").write_text(TOKEN)
    server = Server(box, *own_processes(box), "--token-file", "token")
    manual = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/serve.md").read_text(), re.S)[1]
    (box.path / "prometheus.yml").write_text("global: {scrape_interval: 1s}\n" + manual.replace(
        "web1:6060", f"127.0.0.1:{server.port}").replace("/etc/prometheus/libprof-token", "token").replace(
        "/usr/share/libprof", str(ROOT / "packaging")))
    with (box.path / "log").open("w") as log:
        box.start(tool("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                  f"--web.listen-address=127.0.0.1:{port}", stderr=log)

    def ask():
        query = urlencode({"query": 'libprof_site_live_bytes{site=~"grow .*",program="served"}'})
        try:
            status, text = get(port, f"/api/v1/query?{query}")
        except ConnectionRefusedError:
            return None
        return status == 200 and json.loads(text)["data"]["result"]

    (result,) = wait_until(ask, "Prometheus's answer", 90)
    assert (result["metric"]["pid"], result["value"][1]) == (str(host.pid), "3000000")


@pytest.mark.slow
def test_the_alert_rules_fire_for_faults_alone(box):
    assert "SUCCESS" in box.run(tool("promtool"), "test", "rules", ROOT / "tests/e2e/alerts_test.yml").stdout


def test_the_unit_s_command_serves(box):
    unit = (BUILD / "packaging/libprof-serve.service").read_text()
    command, *words = re.search(r"^ExecStart=(.*) \$OPTIONS$", unit, re.M)[1].split()
    assert command.endswith("/bin/analyzer") and words[0] == "serve"
    assert "processes" in Server(box, *words[1:], "--ledger-dir", box.ledgers).metrics()


def test_without_a_token_only_loopback_names_are_taken(box):
    server = Server(box, *own_processes(box))
    for host, status in [("localhost:1", 200), ("[::1]:80", 200), ("127.0.0.1", 200), ("site.invalid", 403),
                         ("localhost.site.invalid:6060", 403), ("127.0.0.1.site.invalid", 403), ("", 403)]:
        assert server.get("/metrics", Host=host)[0] == status, host


@pytest.mark.parametrize("saved", [TOKEN, f"{TOKEN}\n", f"\ufeff{TOKEN} \r\n"])
def test_a_token_is_demanded_as_a_bearer_s_or_a_password(box, saved):
    (box.path / "token").write_text(saved)
    server = Server(box, *own_processes(box), "--token-file", "token")
    basic = base64.b64encode(f"anyone:{TOKEN}".encode()).decode()
    for header, status in [(f"Bearer {TOKEN}", 200), (f"Basic {basic}", 200), (f"Bearer {TOKEN}x", 401), ("", 401),
                           ("Bearer", 401), ("Basic !", 401)]:
        assert server.get("/targets", Authorization=header, Host="web1.invalid")[0] == status, header
    assert server.get("/nowhere")[0] == 401


@pytest.mark.parametrize("arguments, message", [
    ([], "one of --pid"), (["--all", "--pid", "1"], "one of --pid"), (["--pid", "4194305"], "no such process"),
    (["--all", "--listen", ":0"], "needs --token-file"), (["--all", "--listen", "0.0.0.0:0"], "needs --token-file"),
    (["--all", "--listen", "6060"], "write it like"), (["--all", "--listen", "localhost:99999"], "write it like"),
    (["--all", "--token-file", "absent"], "absent: No such file"), (["--all", "--token-file", "short"], "at least 16"),
    (["--all", "--events", "+cpu"], "need a command")])
def test_a_mistake_gets_one_line(box, arguments, message):
    (box.path / "short").write_text("secret\n")
    (line,) = box.analyzer("serve", *arguments, status=2).stderr.splitlines()
    assert message in line


def test_a_port_in_use_stops_it_before_the_command_starts(box):
    port = Server(box, *own_processes(box)).port
    run = box.analyzer("serve", "--listen", f"localhost:{port}", "--", "echo", "ran", status=2)
    assert "in use" in run.stderr and not run.stdout


def test_bad_requests_are_refused(box):
    server = Server(box, "--pid", service(box).pid)
    for path in ["/metrics?pid=x", "/metrics?pid=-1", *(f"/debug/pprof/heap?seconds={n}" for n in (0, 1.5, 601))]:
        assert server.get(path)[0] == 400, path
    assert server.get("/metrics?pid=1")[0] == server.get("/debug/pprof/trace")[0] == 404
    assert server.get("/metrics", method="POST", body="x")[0] == 405
    assert server.get("/metrics", Padding="x" * 20000)[0] in (413, 431)
    assert server.metrics()


@pytest.mark.concurrent
def test_slow_and_many_clients_do_not_starve_the_rest(box):
    server = Server(box, "--pid", service(box).pid)

    def send(text):
        connection = socket.create_connection(("127.0.0.1", server.port), timeout=30)
        connection.sendall(text)
        return connection

    deltas = [send(b"GET /debug/pprof/heap?seconds=600 HTTP/1.1\r\nHost: localhost\r\n\r\n") for _ in range(70)]
    wait_until(lambda: server.get("/debug/pprof/heap")[0] == 503, "a full queue")
    dawdlers = [send(b"GET /metrics HTTP/1.1\r\nHost: loc") for _ in range(850)]
    assert server.metrics() and server.get("/debug/pprof/allocs")[0] == 200
    with pytest.raises(OSError):  # it is dropped, though it never stops sending
        for _ in range(300):
            dawdlers[-1].sendall(b"a")
            time.sleep(0.1)
    for connection in deltas + dawdlers:
        connection.close()
    wait_until(lambda: server.get("/debug/pprof/heap")[0] == 200, "room in the queue")
    with ThreadPoolExecutor(40) as pool:
        assert {status for status, _ in pool.map(server.get, ["/metrics", "/debug/pprof/block"] * 200)} == {200}
    waiting = send(b"GET /debug/pprof/heap?seconds=600 HTTP/1.1\r\nHost: localhost\r\n\r\n")
    server.metrics()
    server.job.stop(status=0)
    waiting.close()


def test_names_are_right_after_they_have_been_dropped(box):
    hosts = [service(box) for _ in range(20)]
    order(hosts[0], "g")
    server = Server(box, *own_processes(box))
    before, *_, after = [server.metrics() for _ in range(210)]
    assert set(before) == set(after) and any("grow (served.c:" in name for name in after)


ASK = """import http.client, sys
connection = http.client.HTTPConnection(sys.argv[1])
connection.request("GET", "/metrics", headers={"Authorization": sys.argv[2]})
print(connection.getresponse().status, end="")"""


def status_for(box, address, *prefix, token=""):
    return box.run(*prefix, PYTHON, "-I", "-c", ASK, address, token, cwd="/").stdout


def serving_at(box, address, *options, prefix=()):
    job = box.start(*prefix, ANALYZER, "serve", *own_processes(box), "--listen", f"{address}:0", *options)
    return job.stderr.readline().decode().split("/")[2]


def test_nobody_is_answered_where_users_cannot_be_told_apart(box):
    assert status_for(box, serving_at(box, "127.0.0.1", prefix=("unshare", "--user"))) == "403"


# Only root can be another user.
if os.geteuid() == 0:
    def as_user(number):
        return "setpriv", f"--reuid={number}", f"--regid={number}", "--clear-groups"

    @pytest.mark.parametrize("address", ["127.0.0.1", "127.0.0.2", "[::1]"])
    def test_without_a_token_only_its_own_user_and_root_are_answered(box, address):
        may_run_it = ("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search")
        server = serving_at(box, address, prefix=(*as_user(4242), *may_run_it))
        assert [status_for(box, server, *as_user(user)) for user in (4242, 0, 65534)] == ["200", "200", "403"]

    def test_another_user_is_answered_with_the_token(box):
        (box.path / "token").write_text(TOKEN)
        server = serving_at(box, "127.0.0.1", "--token-file", "token")
        assert [status_for(box, server, *as_user(65534), token=word) for word in (TOKEN, "")] == ["200", "401"]
