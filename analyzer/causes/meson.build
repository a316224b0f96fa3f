analyzer_sources += files(
  'graph.c',
  'hangs.c',
  'idle.c',
  'locks_inferred.c',
  'meanwhile.c',
  'origins.c',
  'peers.c',
  'ranking.c',
  'running.c',
  'standing.c',
  'stuck.c',
)
