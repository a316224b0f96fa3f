analyzer_sources += files(
  'findings.c',
  'findings_causes.c',
  'findings_fragmentation.c',
  'findings_growth.c',
  'findings_hangs.c',
  'findings_memory.c',
  'findings_time.c',
)
