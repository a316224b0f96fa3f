symbols_sources = files(
  'debug_info.c', 'debuginfod.c', 'dwarf_names.c', 'elf_file.c', 'jit.c', 'jit_files.c', 'jit_names.c', 'jit_table.c',
  'jitdump.c', 'locate.c', 'module.c', 'packed.c', 'perf_map.c', 'ranges.c', 'regular_file.c', 'replaced.c',
  'symbol_names.c', 'symbol_table.c', 'symbols.c', 'unwind_table.c')
symbols_deps = [dependency('libdw'), dependency('libelf'), dependency('zlib'), dependency('liblzma'), dependency('libzstd'),
  cc.find_library('iberty'),
  cc.find_library('dl')]
