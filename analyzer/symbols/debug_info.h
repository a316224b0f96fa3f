/* Inlined frames, files and lines, from DWARF. A unit is read when an address first falls in it. */
#pragma once

#include "analyzer/symbols/locate.h"
#include "analyzer/symbols/symbol_names.h"

struct debug_info;

/* NULL if the file has no DWARF that can be used. `elf` and `names` must outlive it. */
struct debug_info *debug_info_create(Elf *elf, struct locator *locator, struct symbol_names *names);
void debug_info_destroy(struct debug_info *info);

/* `frames` holds one struct symbols_frame, the real function's. This names it if it has no name or a made-up one, adds
 * the functions inlined at the address, and gives each its file and line. */
void debug_info_describe(struct debug_info *info, uint64_t address, GArray *frames);
