building_sources += files(
  'fields.c',
  'input.c',
  'partners.c',
  'read_frames.c',
  'read_memory.c',
  'read_tables.c',
  'read_threads.c',
  'read_times.c',
  'reader.c',
  'siblings.c',
)
