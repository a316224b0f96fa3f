building_sources += files(
  'children.c',
  'derive.c',
  'holders.c',
  'lock_order.c',
  'sizes.c',
  'unfinished.c',
  'wall.c',
)
