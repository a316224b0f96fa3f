render_sources += files('counters.c', 'diff.c', 'memory.c', 'parts.c', 'report.c', 'trace.c', 'waits.c')
