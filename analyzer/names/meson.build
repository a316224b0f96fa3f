analyzer_sources += files(
  'names.c',
  'python.c',
  'wrappers.c',
)
