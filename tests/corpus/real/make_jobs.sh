#!/bin/bash
# make -j4 can run only one job for 3 s: every other target needs the table that a Perl recipe computes.
# kind: bottleneck|stall
# text: perl
set -euo pipefail

cat >Makefile <<'MAKE'
.RECIPEPREFIX = >
all: $(addsuffix .part,1 2 3 4 5 6 7 8)
%.part: table
> grep $* table >$@
table:
> perl -E 'until ((times)[0] > 3) { $$n += $$_ for 1 .. 1e5 } say for 1 .. 1000' >$@
MAKE
# A make that runs the scorer must not lend this one its options.
unset MAKEFLAGS
$PROFILED make -s -j4
