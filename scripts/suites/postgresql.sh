# shellcheck shell=bash
# Starts PostgreSQL inside the sandbox, runs tests against it over TCP, and ends with the server's status.
# usage: postgresql.sh regress|isolation|types|queries [PROFILER...]
# shellcheck source=scripts/suites/serving.sh
source "$(dirname "$0")/serving.sh"

files=/opt/files/postgresql
drivers=$files/server/lib/pgxs/src/test
export PATH=$files/server/bin:$PATH PGHOST=127.0.0.1 PGUSER=tester PGDATA=$PWD/data

# drive SUITE DRIVER ARGUMENT...
drive() {
    "$drivers/$1/$2" --bindir="$files/server/bin" --inputdir="$files/$1" --dlpath="$files/regress" "${@:3}"
    [[ ! -f regression.diffs ]] || cat regression.diffs >&2
}

# expect NAME ANSWER QUERY
expect() {
    local answer
    answer=$(psql --quiet --no-align --tuples-only --command "$3" postgres)
    [[ $answer == "$2" ]] || printf 'not '
    echo "ok $((++count)) $1 # $answer"
}

queries() {
    local count=0
    expect client-address 127.0.0.1 'SELECT inet_client_addr()'
    PGHOST=::1 expect client-address-ipv6 ::1 'SELECT inet_client_addr()'
    expect server-address '127.0.0.1|5432' 'SELECT inet_server_addr(), inet_server_port()'
    pgbench --initialize --quiet postgres >&2
    pgbench --client=4 --transactions=100 postgres >&2
    expect transactions 400 'SELECT count(*) FROM pgbench_history'
    expect balances 0 'SELECT sum(abalance) - (SELECT sum(delta) FROM pgbench_history) FROM pgbench_accounts'
    expect parallel-join 5000050000 'SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0;
        SELECT sum(aid) FROM pgbench_accounts a JOIN pgbench_accounts b USING (aid)'
}

initdb --no-sync --no-locale --encoding=UTF8 --auth=trust --username="$PGUSER" >&2 || exit
"${@:2}" postgres -c listen_addresses=127.0.0.1,::1 -c unix_socket_directories=/tmp -c max_prepared_transactions=2 \
    -c log_min_messages=log &
server=$!
await "$server" pg_isready

case $1 in
regress) drive regress pg_regress --schedule="$files/regress/parallel_schedule" ;;
isolation) drive isolation pg_isolation_regress --schedule="$files/isolation/isolation_schedule" ;;
types) drive regress pg_regress test_setup boolean int4 text inet json copy create_function_c async transactions ;;
queries) queries ;;
esac

pg_ctl stop --no-wait >&2
wait "$server"
status=$?
[[ $1 != queries ]] || save_report
exit "$status"
