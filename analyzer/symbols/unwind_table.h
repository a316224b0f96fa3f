/* Where functions start, by .eh_frame, which stripping leaves in place. */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>
#include <stdbool.h>

struct unwind_table {
    Dwarf_CFI *rules;
    GArray *starts; /* ranges of no length */
};

struct unwind_function {
    bool found;
    bool returns_from_signal;
    uint64_t start, end; /* the end is the next one's start, or its own for the last */
};

/* `elf` may be NULL, and must outlive the table. */
void unwind_table_init(struct unwind_table *table, Elf *elf);
void unwind_table_deinit(struct unwind_table *table);

struct unwind_function unwind_table_find(const struct unwind_table *table, uint64_t address);
