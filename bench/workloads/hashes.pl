# Builds large hashes of small records, and frees them in the order of their buckets, which is far from that of memory.
use strict;
use warnings;

my $total = 0;
for my $turn (1 .. 2) {
    my %table;
    $table{"key$_"} = {id => $_, name => "name-$_", tags => [$_, "tag$turn"]} for 1 .. 60_000;
    $total += keys %table;
    undef %table;
}
print "$total\n";
