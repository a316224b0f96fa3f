building_sources += files(
  'build.c',
  'histogram.c',
  'metric.c',
  'process.c',
  'profile.c',
  'slice.c',
  'timeline.c',
)
