analyzer_sources += files(
  'call_tree.c',
  'counters.c',
  'distribution.c',
  'locks.c',
  'sites.c',
  'slices.c',
  'threads.c',
)
