building_sources += files(
  'children.c',
  'copies.c',
  'derive.c',
  'holders.c',
  'lock_order.c',
  'peaks.c',
  'sizes.c',
  'tree.c',
  'unfinished.c',
  'wall.c',
)
