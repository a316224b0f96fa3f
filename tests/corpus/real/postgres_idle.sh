#!/bin/bash
# PostgreSQL answers a few light queries, while its background processes wait for work.
# kind: none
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

for id in {1..15}; do
    echo "UPDATE accounts SET balance = balance + 1 WHERE id = $id; SELECT sum(balance) FROM accounts;"
    sleep 0.2
done | sql >/dev/null
