#!/bin/bash
# MariaDB answers a few light queries, while its background threads wait for work.
# kind: none
set -euo pipefail

PATH=$PATH:/usr/sbin
sql() { mariadb --no-defaults --socket=socket --batch --skip-column-names "$@"; }

# With no flush at each commit, the speed of the disk is not a second cause.
options=(--no-defaults --datadir="$PWD/data" --innodb-log-file-size=8M --innodb-flush-log-at-trx-commit=0)
mariadb-install-db "${options[@]}" --skip-test-db >/dev/null
$PROFILED mariadbd "${options[@]}" --socket="$PWD/socket" --skip-networking --skip-grant-tables &
server=$!
trap 'kill "$server"; wait' EXIT
for _ in {1..100}; do
    sql -e 'DO 0' 2>/dev/null && break
    sleep 0.1
done
sql -e 'CREATE DATABASE bank; USE bank;
    CREATE TABLE accounts (id INT PRIMARY KEY, balance INT) SELECT seq AS id, 0 AS balance FROM seq_1_to_100'

for id in {1..15}; do
    echo "UPDATE accounts SET balance = balance + 1 WHERE id = $id; SELECT sum(balance) FROM accounts;"
    sleep 0.2
done | sql bank >/dev/null
