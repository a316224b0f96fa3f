analyzer_sources += files(
  'name_list.c',
  'names.c',
  'python.c',
)
analyzer_sources += custom_target('names_txt', input: 'names.txt', output: 'names_txt.inc', command: [embed, '@INPUT@'],
  capture: true)
install_data('names.txt', install_dir: get_option('datadir') / 'libprof')
