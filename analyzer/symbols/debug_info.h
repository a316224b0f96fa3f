/* Inlined frames, files and lines, from DWARF. A unit is read when an address first falls in it. */
#pragma once

#include "analyzer/symbols/locate.h"
#include "analyzer/symbols/symbol_names.h"

struct debug_info;

/* NULL if the file has no DWARF that can be used. `elf` and `names` must outlive it. Now or later, `*loss` is set
 * to a phrase if some of it cannot be read. */
struct debug_info *debug_info_create(Elf *elf, const struct symbols_identity *module, struct locator *locator,
                                     struct symbol_names *names, const char **loss);
void debug_info_destroy(struct debug_info *info);

/* `frames` holds one struct symbols_frame, the real function's. This names it if it has no name or a made-up one, adds
 * the functions inlined at the address, and gives each its file and line. */
void debug_info_describe(struct debug_info *info, uint64_t address, GArray *frames);

/* The function that the call at this address calls, as the compiler saw it; its name is NULL if that is not known. */
struct symbols_frame debug_info_callee(struct debug_info *info, uint64_t address);
