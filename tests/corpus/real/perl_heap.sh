#!/bin/bash
# A Perl script keeps 200 MB of strings. Perl allocates everything through Perl_safesys*, so those names say nothing.
# kind: peak|growth
# function: Perl_(?!safesys)\w+
set -euo pipefail

cat >fill.pl <<'PERL'
my %pages;
$pages{$_} = sprintf '%10000d', $_ for 1 .. 20_000;
print scalar(keys %pages), "\n";
PERL
$PROFILED perl fill.pl
