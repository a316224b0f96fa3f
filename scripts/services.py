"""The services of scripts/trial-pss. Each listens on a socket in its own folder, and gets the same load twice."""
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

MIB = 1 << 20
AS_USER = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"] if os.geteuid() == 0 else []
APPLICATION = """
import os
model = {number: str(number) * 10 for number in range(400_000)}
def application(environment, start):
    start("200 OK", [])
    return [b"%d %d" % (os.getpid(), sum(len(model[number]) for number in range(100_000)))]
"""
NGINX = """
daemon off; worker_processes 4; pid pid; error_log stderr;
events { worker_connections 8192; }
http { access_log off; client_body_temp_path t; fastcgi_temp_path t; proxy_temp_path t; scgi_temp_path t;
       uwsgi_temp_path t; server { listen unix:%s/socket; return 200 "hello"; } }
"""


def await_socket(path: Path) -> None:
    for _ in range(1200):
        with socket.socket(socket.AF_UNIX) as client:
            if client.connect_ex(str(path)) == 0:
                return
        time.sleep(0.05)
    sys.exit(f"nothing listens at {path}")


def fetch_pages(folder: Path, different: int) -> None:
    """Goes on until there have been so many different pages. Each of gunicorn's workers gives its pid."""
    await_socket(folder / "socket")
    time.sleep(3)
    pages: list[bytes] = []
    while len(pages) < 40 or len(set(pages)) < different:
        clients = [socket.socket(socket.AF_UNIX) for _ in range(4)]
        for client in clients:
            client.connect(str(folder / "socket"))
            time.sleep(0.02)
        for client in clients:
            with client:
                client.sendall(b"GET / HTTP/1.0\r\n\r\n")
                head, _, page = client.makefile("rb").read().partition(b"\r\n\r\n")
                assert b" 200 " in head
                pages.append(page)


class Gunicorn:
    stop = signal.SIGTERM

    def load(self, folder: Path) -> None:
        fetch_pages(folder, 4)

    def prepare(self, folder: Path) -> list[str]:
        (folder / "model.py").write_text(APPLICATION)
        return ["/usr/bin/gunicorn", "--preload", "--workers=4", "--bind=unix:socket", "model:application"]


class Nginx:
    stop = signal.SIGQUIT

    def load(self, folder: Path) -> None:
        fetch_pages(folder, 1)

    def prepare(self, folder: Path) -> list[str]:
        (folder / "nginx.conf").write_text(NGINX % folder)
        return ["/usr/sbin/nginx", "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"]


class PostgreSQL:
    stop = signal.SIGINT
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))

    def prepare(self, folder: Path) -> list[str]:
        subprocess.run([*AS_USER, self.programs / "initdb", "--no-sync", "--auth=trust", "--username=tester",
                        "data"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return [f"{self.programs}/postgres", "-D", "data", "-k", str(folder), "-h", "", "-F"]

    def load(self, folder: Path) -> None:
        """Four backends read one table, and each keeps a copy of a part in its own buffers."""
        client = [f"{self.programs}/psql", "-h", str(folder), "-U", "tester", "-qd", "postgres", "-o", os.devnull, "-c"]
        while subprocess.run([*client, "SELECT"], stderr=subprocess.DEVNULL, check=False).returncode:
            time.sleep(0.2)
        subprocess.run([*client, "CREATE TABLE t AS SELECT n, repeat('x', 200) FROM generate_series(1, 200000) n"],
                       check=True)
        backends = [subprocess.Popen([*client, "CREATE TEMP TABLE own AS SELECT * FROM t WHERE n % 4 = 0", "-c",
                                      "SELECT pg_sleep(8)"]) for _ in range(4)]
        assert not any(backend.wait() for backend in backends)


Service = Gunicorn | Nginx | PostgreSQL


def tree_pss_bytes(root: int) -> int:
    """Of a process and its descendants. 0 if one ended meanwhile, as its pages may have counted twice."""
    parents = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            parents[int(folder.name)] = int((folder / "stat").read_text().rpartition(")")[2].split()[1])
        except OSError:
            continue
    tree = [root]
    for pid in tree:
        tree += [child for child, parent in parents.items() if parent == pid]
    try:
        sums = [sum(int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) for pid in tree)
                for _ in range(2)]
    except (OSError, IndexError):
        return 0
    return min(sums) * 1024


def measure(service: Service, folder: Path, profiler: list[str]) -> int:
    """Runs it, and returns the greatest sum from /proc if it has no profiler."""
    folder.mkdir()
    folder.chmod(0o777)
    sums = [0]
    with open(folder / "log", "w") as log:
        server = subprocess.Popen([*AS_USER, *profiler, *service.prepare(folder)], cwd=folder, stdout=log, stderr=log)

    def watch() -> None:
        while not profiler and server.poll() is None:
            sums.append(tree_pss_bytes(server.pid))
            time.sleep(0.1)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        service.load(folder)
        time.sleep(2)
    finally:
        server.send_signal(service.stop)
        server.wait()
        watcher.join()
    return max(sums)


def main(build: str, *names: str) -> int:
    services: dict[str, Service] = {"gunicorn": Gunicorn(), "postgresql": PostgreSQL(), "nginx": Nginx()}
    worst = 0.0
    with tempfile.TemporaryDirectory() as work:
        os.chmod(work, 0o755)
        for part in "analyzer/analyzer", "preload/libprof.so":  # where another user can run them
            Path(work, part).parent.mkdir()
            shutil.copy(Path(build, part), Path(work, part))
        analyzer = f"{work}/analyzer/analyzer"
        for name in names or services:
            native = measure(services[name], Path(work, f"{name}-native"), [])
            folder = Path(work, name)
            measure(services[name], folder, [analyzer, "run", "-o", "p.json", "--"])
            report = json.loads(subprocess.check_output([analyzer, "--json", folder / "p.json"]))
            ours = report["totals"]["peak-pss-bytes"]
            worst = max(worst, abs(ours / native - 1))
            print(f"{name}: {native / MIB:.1f} MiB from /proc; peak-pss-bytes {ours / MIB:.1f} MiB "
                  f"({ours / native - 1:+.1%}), at most {report['most_pss_bytes'] / MIB:.1f} MiB", flush=True)
    return worst > 0.05


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
