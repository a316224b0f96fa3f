analyzer_sources += files(
  'causes.c',
  'hangs.c',
  'memory.c',
  'phrases.c',
  'time.c',
  'wording.c',
)
