jit_agent_options = {
  'sources': private_fds_sources,
  'dependencies': common_dep,
  'gnu_symbol_visibility': 'hidden',
  'install': true,
  'install_dir': get_option('libdir') / 'libprof',
}

shared_library('prof-vtune', 'dump.c', 'vtune.c', kwargs: jit_agent_options)
shared_library('opagent', 'dump.c', 'opagent.c',
  soversion: 1,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'opagent.map',
  link_depends: 'opagent.map',
  kwargs: jit_agent_options)
