#!/bin/bash
# Four Python workers wait on a queue that is nearly always empty.
# kind: none
set -euo pipefail

$PROFILED /usr/bin/python3 - <<'PYTHON'
import queue
import threading
import time

jobs = queue.Queue()


def work():
    for job in iter(jobs.get, None):
        sum(range(job))


workers = [threading.Thread(target=work) for _ in range(4)]
for worker in workers:
    worker.start()
for _ in range(15):
    jobs.put(1000)
    time.sleep(0.2)
for worker in workers:
    jobs.put(None)
for worker in workers:
    worker.join()
PYTHON
