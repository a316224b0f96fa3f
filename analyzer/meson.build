embed = find_program('embed.sh')

analyzer_sources = []
building_sources = []
subdir('base')
subdir('symbols')
subdir('profile')
subdir('names')
subdir('document')
subdir('ledger')
subdir('derive')
subdir('cut')
subdir('input')
subdir('view')
subdir('causes')
subdir('figures')
subdir('memory')
subdir('coverage')
subdir('findings')
subdir('wording')
subdir('diff')
subdir('render')
subdir('wall')
subdir('redirect')
subdir('tree')
subdir('launch')
subdir('attach')
subdir('check')
subdir('top')
subdir('serve')
subdir('commands')
analyzer_sources += symbols_sources + ledger_sources + wall_sources + redirect_sources + launch_sources
analyzer_sources += attach_sources + serve_sources + check_sources + render_sources

analyzer_deps = symbols_deps + redirect_deps + serve_deps + [common_analyzer_dep, cc.find_library('m')]
analyzer_deps += dependency('glib-2.0', version: '>=2.68', include_type: 'system')
analyzer_deps += dependency('jansson')
analyzer_deps += dependency('ncursesw')
analyzer_deps += dependency('zlib')

# Only these can write to a profile.
building = static_library(
  'building',
  building_sources,
  dependencies: analyzer_deps,
  c_args: fuzz_arguments + ['-DBUILDS_PROFILE'],
)

# All but main, so that unit tests and fuzzers can link it.
analyzer_library = static_library(
  'analyzer',
  analyzer_sources,
  link_whole: building,
  dependencies: analyzer_deps,
  c_args: fuzz_arguments,
)
analyzer_dep = declare_dependency(link_with: analyzer_library, dependencies: analyzer_deps)

# A sanitizer brings its own malloc.
analyzer_main = files('main.c') + (get_option('b_sanitize') == 'none' ? files('malloc.c') : [])
analyzer = executable('analyzer', analyzer_main, dependencies: analyzer_dep, install: true)
