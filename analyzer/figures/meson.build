analyzer_sources += files(
  'call_tree.c',
  'counters.c',
  'distribution.c',
  'idleness.c',
  'locks.c',
  'samples.c',
  'sites.c',
  'slices.c',
  'threads.c',
)
