render_sources += files(
  'counters.c', 'diff.c', 'histogram.c', 'locks.c', 'memory.c', 'printer.c', 'report.c', 'sites.c', 'slices.c',
  'summary.c', 'threads.c')
