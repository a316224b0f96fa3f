redirect_sources = files('allocators.c', 'families.c', 'functions.c', 'inlined.c', 'instructions.c', 'server.c', 'shapes.c')
redirect_deps = [cc.find_library('Zydis', has_headers: 'Zydis/Zydis.h')]
