building_sources += files(
  'build.c',
  'histogram.c',
  'metric.c',
  'process.c',
  'profile.c',
  'row_map.c',
  'slice.c',
  'timeline.c',
)
