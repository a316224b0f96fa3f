building_sources += files(
  'cut.c',
  'cut_levels.c',
  'cut_rows.c',
)
