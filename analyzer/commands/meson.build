analyzer_sources += files(
  'attach.c',
  'check.c',
  'check_request.c',
  'commands.c',
  'diff.c',
  'format_flags.c',
  'options.c',
  'report.c',
  'run.c',
  'save.c',
  'serve.c',
  'top.c',
)
