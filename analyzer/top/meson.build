analyzer_sources += files(
  'board.c',
  'screen.c',
)
