#!/bin/bash
# Redis under a light load. Its background threads wait for jobs, and its main thread parks the I/O threads by holding
# a mutex for each: long waits for a lock, with nothing to fix.
# kind: none
set -euo pipefail

cli() { redis-cli -s socket "$@"; }

$PROFILED redis-server --port 0 --unixsocket socket --save '' --io-threads 3 >/dev/null &
server=$!
trap 'kill "$server"; wait' EXIT
for _ in {1..100}; do
    cli ping &>/dev/null && break
    sleep 0.1
done

cli -r 150 -i 0.02 incr visits >/dev/null
cli flushall async >/dev/null
