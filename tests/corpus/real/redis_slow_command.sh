#!/bin/bash
# Three clients of Redis are held up by a fourth one's script, which computes for 3 s in the server's only thread.
# kind: stall|bottleneck|spike
# text: redis-server|evalGenericCommand|evalCommand|luaCallFunction
set -euo pipefail

cli() { redis-cli -s socket "$@"; }

$PROFILED redis-server --port 0 --unixsocket socket --save '' --slowlog-log-slower-than 2000000 >/dev/null &
server=$!
trap 'kill "$server"; wait' EXIT
for _ in {1..100}; do
    cli ping &>/dev/null && break
    sleep 0.1
done

clients=()
for _ in 1 2 3; do
    $PROFILED redis-cli -s socket -r 100 -i 0.01 incr visits >/dev/null &
    clients+=($!)
done
sleep 0.5
cli eval "
    local function now()
        local time = redis.call('time')
        return time[1] + time[2] / 1e6
    end
    local stop = now() + 3
    while now() < stop do
        for _ = 1, 1e6 do end
    end" 0 >/dev/null
wait "${clients[@]}"
[[ $(cli slowlog len) == 1 ]]
