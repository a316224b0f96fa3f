analyzer_sources += files(
  'arena.c',
  'destination.c',
  'error.c',
  'memory.c',
  'proc.c',
  'progress.c',
  'quantity.c',
  'rights.c',
  'text_file.c',
  'words.c',
)
