#!/bin/bash
# Puts a server under wrk, says how many requests it took between two times, and stops it.
# The file `stdout` has the server's pid and then its address.
set -euo pipefail
export LC_ALL=C

# wrk prints its count only at its end, but makes one write for each request.
count_writes() {
    [[ $(<"/proc/$wrk/io") =~ syscw:\ ([0-9]+) ]]
    writes=${BASH_REMATCH[1]}
}

until { read -r server && read -r address; } <stdout; do sleep 0.01; done
wrk --threads=1 --connections=32 --duration=2m "$address" >wrk.txt &
wrk=$!
sleep 0.2
count_writes
start=$EPOCHREALTIME before=$writes
sleep 0.8
count_writes
end=$EPOCHREALTIME
while kill -INT "$wrk" 2>/dev/null; do sleep 0.01; done # it ends only if the signal falls to its main thread
kill "$server"
if ((writes == before)) || grep -E 'errors|Non-2xx' wrk.txt; then
    cat wrk.txt >&2
    exit 1
fi
echo "timed $start $end $((writes - before))"
