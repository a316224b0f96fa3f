common_sources = files(
  'counter_read.c', 'cpu_limits.c', 'discarded.c', 'files.c', 'holdings.c', 'journal_code.c', 'json_writer.c',
  'ledger_folder.c', 'ledger_view.c', 'private_fds.c', 'program.c', 'schema.c', 'task.c', 'text.c', 'units.c', 'variables.c',
  'writer/counters.c', 'writer/ledger_json.c', 'writer/memory.c', 'writer/output.c', 'writer/render.c',
  'writer/stacks.c', 'writer/threads.c', 'writer/timeline.c', 'writer/times.c', 'writer/waits.c')
common_sources += custom_target('ledger_layout', output: 'ledger_layout.c', capture: true, build_always_stale: true,
  command: find_program('../include/ledger/identity'))
common_library = static_library('common', common_sources,
  include_directories: root_include, pic: true, gnu_symbol_visibility: 'hidden', override_options: ['b_sanitize=none'])
common_dep = declare_dependency(link_with: common_library, include_directories: root_include)

# Sanitizers are for the analyzer alone, which then needs a copy of its own.
common_analyzer_dep = common_dep
if get_option('b_sanitize') != 'none'
  common_analyzer_dep = declare_dependency(include_directories: root_include,
    link_with: static_library('common-sanitized', common_sources, include_directories: root_include, c_args: fuzz_arguments))
endif
