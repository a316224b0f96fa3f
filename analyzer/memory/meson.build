analyzer_sources += files(
  'lost.c',
  'memory.c',
  'residence.c',
  'retention.c',
)
