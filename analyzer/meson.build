subdir('symbols')
subdir('ledger')
subdir('wall')
subdir('redirect')
subdir('launch')
subdir('attach')
subdir('check')
subdir('render')
subdir('serve')

analyzer_sources = symbols_sources + ledger_sources + wall_sources + redirect_sources + launch_sources
analyzer_sources += attach_sources + serve_sources
analyzer_sources += files('top/board.c', 'top/screen.c')
analyzer_sources += check_sources + render_sources + files('diff/changes.c', 'diff/diff.c')
analyzer_sources += files(
  'base/arena.c',
  'base/destination.c',
  'base/error.c',
  'base/memory.c',
  'base/proc.c',
  'base/progress.c',
  'base/quantity.c',
  'base/rights.c',
  'base/text_file.c',
  'base/words.c',
)
analyzer_sources += files(
  'model/call_tree.c',
  'model/counters.c',
  'model/copy.c',
  'model/cut.c',
  'model/cut_levels.c',
  'model/cut_rows.c',
  'model/derive.c',
  'model/distribution.c',
  'model/histogram.c',
  'model/lock_order.c',
  'model/locks.c',
  'model/memory.c',
  'model/metric.c',
  'model/names.c',
  'model/profile.c',
  'model/python.c',
  'model/residence.c',
  'model/retention.c',
  'model/sites.c',
  'model/slices.c',
  'model/threads.c',
  'model/unnamed.c',
  'model/unseen.c',
  'model/view.c',
  'model/view_labels.c',
  'model/view_python.c',
  'model/view_roles.c',
  'model/view_stacks.c',
  'model/wall.c',
  'model/warnings.c',
  'model/wrappers.c',
  'model/wrappers_inferred.c',
)
analyzer_sources += files(
  'causes/graph.c',
  'causes/hangs.c',
  'causes/idle.c',
  'causes/locks_inferred.c',
  'causes/meanwhile.c',
  'causes/origins.c',
  'causes/peers.c',
  'causes/ranking.c',
  'causes/running.c',
  'causes/standing.c',
  'causes/stuck.c',
  'findings/findings.c',
  'findings/findings_causes.c',
  'findings/findings_fragmentation.c',
  'findings/findings_growth.c',
  'findings/findings_hangs.c',
  'findings/findings_memory.c',
  'findings/findings_time.c',
)
analyzer_sources += files(
  'input/document.c',
  'input/edit.c',
  'input/fields.c',
  'input/input.c',
  'input/ledger_tree.c',
  'input/partners.c',
  'input/read_frames.c',
  'input/read_memory.c',
  'input/read_tables.c',
  'input/read_threads.c',
  'input/read_times.c',
  'input/reader.c',
  'input/siblings.c',
)
analyzer_sources += files(
  'commands/attach.c',
  'commands/check.c',
  'commands/check_request.c',
  'commands/commands.c',
  'commands/diff.c',
  'commands/format_flags.c',
  'commands/options.c',
  'commands/report.c',
  'commands/run.c',
  'commands/save.c',
  'commands/serve.c',
  'commands/top.c',
)

analyzer_deps = symbols_deps + redirect_deps + serve_deps + [common_analyzer_dep, cc.find_library('m')]
analyzer_deps += dependency('glib-2.0', version: '>=2.68', include_type: 'system')
analyzer_deps += dependency('jansson')
analyzer_deps += dependency('ncursesw')
analyzer_deps += dependency('zlib')

# All but main, so that unit tests and fuzzers can link it.
analyzer_library = static_library('analyzer', analyzer_sources, dependencies: analyzer_deps, c_args: fuzz_arguments)
analyzer_dep = declare_dependency(link_with: analyzer_library, dependencies: analyzer_deps)

# A sanitizer brings its own malloc.
analyzer_main = files('main.c') + (get_option('b_sanitize') == 'none' ? files('malloc.c') : [])
analyzer = executable('analyzer', analyzer_main, dependencies: analyzer_dep, install: true)
