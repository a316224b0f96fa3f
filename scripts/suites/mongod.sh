# shellcheck shell=bash
# Starts mongod inside the sandbox, runs a client against it, and ends with the server's status.
# usage: mongod.sh [PROFILER...]
# shellcheck source=scripts/suites/serving.sh
source "$(dirname "$0")/serving.sh"

programs=/opt/files/mongodb/bin
"$@" "$programs/mongod" --dbpath . --bind_ip 127.0.0.1 --pidfilepath "$PWD/pid" --wiredTigerCacheSizeGB 0.25 >&2 &
server=$!
await "$server" bash -c ': </dev/tcp/127.0.0.1/27017'
"$programs/python" "$(dirname "$0")/mongod_client.py"
client_status=$?

kill "$(<pid)"
wait "$server"
status=$?
save_report
exit $((status ? status : client_status))
