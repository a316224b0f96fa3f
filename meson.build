project('libprof', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2', 'werror=true'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DLIBPROF_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wstrict-prototypes', '-Wvla', language: 'c')

# Includes are written from the root: "common/units.h", "analyzer/model/profile.h".
root_include = include_directories('.')

subdir('common')
subdir('preload')
subdir('analyzer')
subdir('examples')
if get_option('tests')
  subdir('bench')
  subdir('tests')
endif
