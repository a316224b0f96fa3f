/* The functions of an ELF file, by name. It may be an image from a process's memory, which has no sections. */
#pragma once

#include <gelf.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct elf_function {
    const char *name; /* belongs to the file */
    uint64_t address, size;
    bool is_local;
};

/* An array of struct elf_function: all that the file defines if it has a symbol table, and else those it exports. */
GArray *functions_list(Elf *elf);

/* The names of the symbols that it needs from other files. They belong to the file. */
GPtrArray *functions_list_imports(Elf *elf);

/* The file's bytes from this address to the end of its segment; NULL if there are none. */
const uint8_t *functions_bytes_at(Elf *elf, uint64_t address, size_t *size);

/* What the loader puts into a word: the address of a function of this file, or else 0 and the name of an import. */
uint64_t functions_in_word(Elf *elf, uint64_t word, const char **import);

/* Whether the file's DT_SONAME starts like that. */
bool functions_are_of(Elf *elf, const char *name);

/* The names of the imported functions whose addresses the code can load, by the address of their words. */
GHashTable *functions_by_word(Elf *elf);
