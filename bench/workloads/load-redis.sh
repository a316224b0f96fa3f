#!/bin/bash
# Loads the redis-server of this folder, says when, and stops it.
set -euo pipefail
export LC_ALL=C

until redis-cli -s redis.sock ping &>/dev/null; do sleep 0.01; done
start=$EPOCHREALTIME
redis-benchmark -s redis.sock -q -t set,get,lpush,hset -n 100000 -r 100000 -P 32 >/dev/null
end=$EPOCHREALTIME
redis-cli -s redis.sock shutdown nosave
echo "timed $start $end 1"
