analyzer_sources += files(
  'memory.c',
  'residence.c',
  'retention.c',
)
