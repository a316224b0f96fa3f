analyzer_sources += files(
  'derive.c',
  'lock_order.c',
  'wall.c',
)
