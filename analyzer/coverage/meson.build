analyzer_sources += files(
  'unnamed.c',
  'unseen.c',
  'warnings.c',
)
