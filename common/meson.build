common_library = static_library('common', files('units.c'),
  include_directories: root_include, pic: true, gnu_symbol_visibility: 'hidden')
common_dep = declare_dependency(link_with: common_library, include_directories: root_include)
