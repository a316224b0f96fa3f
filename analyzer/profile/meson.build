analyzer_sources += files(
  'histogram.c',
  'metric.c',
  'profile.c',
)
