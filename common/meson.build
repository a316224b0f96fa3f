common_sources = files(
  'files.c', 'json_writer.c', 'ledger_folder.c', 'ledger_json.c', 'ledger_view.c', 'output.c', 'render_memory.c',
  'render_stacks.c', 'render_threads.c', 'render_waits.c', 'task.c', 'text.c', 'units.c', 'variables.c')
common_library = static_library('common', common_sources,
  include_directories: root_include, pic: true, gnu_symbol_visibility: 'hidden')
common_dep = declare_dependency(link_with: common_library, include_directories: root_include)
