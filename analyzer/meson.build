subdir('symbols')
subdir('ledger')

analyzer_sources = symbols_sources + ledger_sources
analyzer_sources += files('base/destination.c', 'base/error.c', 'base/progress.c', 'base/quantity.c', 'base/words.c')
analyzer_sources += files(
  'commands/commands.c',
  'commands/options.c',
)
analyzer_sources += files(
  'render/formats.c',
)
subdir('render/web')
analyzer_sources += web_sources + files(
  'render/callgrind.c',
  'render/gzip.c',
  'render/html.c',
  'render/html_data.c',
  'render/numbering.c',
  'render/palette.c',
  'render/pprof.c',
  'render/speedscope.c',
  'render/svg.c',
)

analyzer_deps = symbols_deps + [common_dep, cc.find_library('m')]
analyzer_deps += dependency('glib-2.0', version: '>=2.68', include_type: 'system')
analyzer_deps += dependency('jansson')
analyzer_deps += dependency('zlib')

# All but main, so that unit tests and fuzzers can link it.
analyzer_library = static_library('analyzer', analyzer_sources, dependencies: analyzer_deps)
analyzer_dep = declare_dependency(link_with: analyzer_library, dependencies: analyzer_deps)
