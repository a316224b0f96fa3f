#!/bin/bash
# Three Python threads that should tick every 10 ms are held up by a fourth, which keeps the GIL in long calls to sum().
# The interpreter's own functions are stripped, so the culprit is known by its thread's name.
# kind: stall|lock|bottleneck|spike
# text: summer
set -euo pipefail

$PROFILED /usr/bin/python3 - <<'PYTHON'
import ctypes
import threading
import time

PR_SET_NAME = 15
done = threading.Event()
gaps = []


def ticker():
    while not done.is_set():
        start = time.monotonic()
        time.sleep(0.01)
        gaps.append(time.monotonic() - start)


def summer():
    stop = time.monotonic() + 3
    count = 10_000_000
    while time.monotonic() < stop:
        sum(range(count))
        count += count // 2
    done.set()


def run(job):
    # Python before 3.14 does not give the kernel its threads' names.
    ctypes.CDLL(None).prctl(PR_SET_NAME, job.__name__.encode())
    job()


threads = [threading.Thread(target=run, args=(job,)) for job in (ticker, ticker, ticker, summer)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert max(gaps) > 0.3
PYTHON
