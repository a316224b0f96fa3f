symbols_sources = files()
symbols_deps = [dependency('libdw'), dependency('libelf'), cc.find_library('iberty')]
