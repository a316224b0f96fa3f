#!/bin/bash
# Three MariaDB connections wait for an InnoDB row that a fourth has updated in a transaction that lasts 4 s.
# InnoDB's own functions are stripped, so the waiters are known by the calls that lead into it.
# kind: stall|lock|bottleneck
# text: ha_index_read_map|read_range_first|mysql_update|Item_func_sleep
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

# await VALUE QUERY: fails unless the server gives that answer.
await() {
    for _ in {1..30}; do
        [[ $(sql information_schema -e "$2") == "$1" ]] && return
        sleep 0.1
    done
    return 1
}

update='UPDATE accounts SET balance = balance + 1 WHERE id = 1'
sql bank -e "BEGIN; $update; DO SLEEP(4); COMMIT" &
clients=($!)
await 1 "SELECT count(*) FROM processlist WHERE state = 'User sleep'"
for _ in 1 2 3; do
    sql bank -e "$update" &
    clients+=($!)
done
await 3 "SELECT variable_value FROM global_status WHERE variable_name = 'innodb_row_lock_current_waits'"
wait "${clients[@]}"
