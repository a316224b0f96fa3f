# prof.h needs no library at link time, so this gives only the path to it.
import('pkgconfig').generate(
  name: 'libprof',
  description: 'Counters in code for the libprof profiler; define PROF_ENABLE to turn them on',
  subdirs: '.',
  variables: {'preload': '${prefix}' / get_option('libdir') / 'libprof.so'})

install_subdir(meson.project_source_root() / 'docs', strip_directory: true,
  install_dir: get_option('datadir') / 'doc/libprof')

install_man('analyzer.1', 'libprof.7')
install_data('analyzer.bash', rename: 'analyzer', install_dir: get_option('datadir') / 'bash-completion/completions')
install_data(meson.project_source_root() / 'LICENSE', meson.project_source_root() / 'CHANGELOG.md',
  install_dir: get_option('datadir') / 'doc/libprof')

install_data('alerts.yml', install_dir: get_option('datadir') / 'libprof')
configure_file(input: 'libprof-serve.service', output: '@PLAINNAME@', install_dir: get_option('datadir') / 'systemd/user',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')})

meson.add_install_script('tell-loader.sh')
