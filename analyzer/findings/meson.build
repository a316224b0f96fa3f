analyzer_sources += files(
  'finding.c',
  'findings.c',
  'findings_causes.c',
  'findings_failures.c',
  'findings_fragmentation.c',
  'findings_growth.c',
  'findings_hangs.c',
  'findings_leaks.c',
  'findings_memory.c',
  'findings_spikes.c',
  'findings_time.c',
)
