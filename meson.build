project('libprof', 'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2',
    'libdir=lib']) # meson's own guess may be /usr/local/lib64, which no loader searches

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DLIBPROF_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wstrict-prototypes', '-Wvla', language: 'c')

# Warnings are errors for developers. A user's newer compiler may know new ones.
if get_option('tests')
  add_project_arguments('-Werror', language: ['c', 'cpp'])
endif

if host_machine.system() != 'linux' or host_machine.cpu_family() not in ['x86_64', 'aarch64'] or cc.sizeof('void *') != 8
  error('libprof runs only on 64-bit Linux, on x86-64 or aarch64.')
endif
glibc_minor = cc.get_define('__GLIBC_MINOR__', prefix: '#include <features.h>')
if glibc_minor == ''
  error('libprof needs glibc, and this compiler builds for another C library.')
elif glibc_minor.to_int() < 28
  error('libprof needs glibc 2.28 or later, as in RHEL 8 or Debian 10. This is glibc 2.@0@.'.format(glibc_minor))
endif

# Includes are written from the root: "common/units.h", "analyzer/profile/profile.h".
root_include = include_directories('.')

fuzz_arguments = get_option('fuzzers') ? ['-fsanitize=fuzzer-no-link'] : []

install_headers('include/prof.h')

subdir('common')
subdir('preload')
subdir('analyzer')
subdir('examples')
subdir('packaging')
if get_option('tests')
  add_languages('cpp', native: false)
  subdir('bench')
  subdir('tests')
endif
