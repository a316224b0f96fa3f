launch_sources = files('child.c', 'inspect.c', 'launch.c', 'orphans.c', 'outputs.c', 'settings.c')

libdir_from_bindir = ''
foreach folder : get_option('bindir').split('/')
  libdir_from_bindir += '../'
endforeach
launch_config = configuration_data()
launch_config.set_quoted('LIBDIR_FROM_BINDIR',
  get_option('bindir').startswith('/') ? get_option('prefix') / get_option('libdir') : libdir_from_bindir / get_option('libdir'))
configure_file(output: 'config.h', configuration: launch_config)
