/* What an ELF file has compressed in ways that libelf may not know. The caller ends the results. */
#pragma once

#include <gelf.h>

/* The file in .gnu_debugdata, whose symbols are those that the outer one does not export; or NULL. */
Elf *packed_open_mini_debug_info(Elf *elf);

/* A copy in which the sections that zstd compressed are plain; NULL if there are none, or one is damaged. */
Elf *packed_expand_zstd(Elf *elf);
