#!/bin/bash
# Three PostgreSQL backends wait for a row that a fourth has updated in a transaction that lasts 4 s.
# Every backend waits on a latch, the idle ones too, so the finding has to name the lock wait or the holder's sleep.
# kind: stall|lock|bottleneck
# text: ProcSleep|LockAcquire|XactLockTableWait|LockTuple|heap_update|pg_sleep
set -euo pipefail

bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
sql() { "$bin/psql" -XAtq -v ON_ERROR_STOP=1 -h "$PWD" -d postgres "$@"; }

"$bin/initdb" --no-sync --no-locale --auth=trust data >/dev/null
# Without fsync, the speed of the disk is not a second cause.
$PROFILED "$bin/postgres" -D data -k "$PWD" -c listen_addresses= -c fsync=off &
server=$!
trap 'kill -INT "$server"; wait' EXIT
for _ in {1..100}; do
    "$bin/pg_isready" -q -h "$PWD" -d postgres && break
    sleep 0.1
done
sql -c 'CREATE TABLE accounts AS SELECT generate_series(1, 100) AS id, 0 AS balance'

# await COUNT CONDITION: fails unless the server reports that many such backends.
await() {
    for _ in {1..30}; do
        [[ $(sql -c "SELECT count(*) FROM pg_stat_activity WHERE $2") == "$1" ]] && return
        sleep 0.1
    done
    return 1
}

update='UPDATE accounts SET balance = balance + 1 WHERE id = 1'
sql -c BEGIN -c "$update" -c 'SELECT pg_sleep(4)' -c COMMIT &
clients=($!)
await 1 "wait_event = 'PgSleep'"
for _ in 1 2 3; do
    sql -c "$update" &
    clients+=($!)
done
await 3 "wait_event_type = 'Lock'"
wait "${clients[@]}"
