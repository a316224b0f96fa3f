#!/bin/bash
# xz compresses with four threads on one CPU, so each spends most of its life in the run queue.
# kind: starvation
# cpus: 1
set -euo pipefail

seq 1200000 >numbers
$PROFILED xz -T4 --block-size=1MiB numbers
# Each thread needs a block of its own.
(($(xz --robot --list numbers.xz | awk '$1 == "totals" { print $3 }') >= 4))
