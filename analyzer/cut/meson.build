analyzer_sources += files(
  'copy.c',
  'cut.c',
  'cut_levels.c',
  'cut_rows.c',
)
