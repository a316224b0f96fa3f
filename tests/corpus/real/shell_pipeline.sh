#!/bin/bash
# In a pipeline of five programs, xz is the slow one: those before it wait to write, and those after it to read.
# kind: bottleneck|stall
# text: \bxz\b
set -euo pipefail

$PROFILED bash -c 'set -o pipefail; seq 1000000 | tr 0-9 a-j | xz -T1 | base64 | wc -c'
