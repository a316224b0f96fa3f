redirect_sources = files('allocators.c', 'families.c', 'family_list.c', 'functions.c', 'inlined.c', 'instructions.c',
  'server.c', 'shapes.c')
redirect_sources += custom_target('allocators_txt', input: 'allocators.txt', output: 'allocators_txt.inc',
  command: [embed, '@INPUT@'], capture: true)
redirect_deps = [cc.find_library('Zydis', has_headers: 'Zydis/Zydis.h')]
