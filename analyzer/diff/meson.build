analyzer_sources += files(
  'changes.c',
  'diff.c',
)
