/* A file's symbols, sorted once; libdwfl would scan them all for each address. */
#pragma once

#include <glib.h>
#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

struct symbol_table {
    GArray *ranges; /* the values are offsets of names */
    Elf *elf;
    size_t strings; /* section index */
    bool complete;  /* .symtab, not only the exported symbols */
};

struct symbol {
    const char *name; /* NULL for none */
    uint64_t start, end;
};

/* Indexes the code symbols, or else the data symbols. `elf` may be NULL, and must outlive the table. */
void symbol_table_init(struct symbol_table *table, Elf *elf, bool code);
void symbol_table_deinit(struct symbol_table *table);

/* The symbol that holds the address. Of aliases, the one that a programmer would have written. */
struct symbol symbol_table_find(const struct symbol_table *table, uint64_t address);

/* A new array of the names of functions that the compiler or the linker may have folded into this one. */
GPtrArray *symbol_table_find_twins(const struct symbol_table *table, struct symbol symbol);

/* A new array of all the names of the symbol that holds the address. */
GPtrArray *symbol_table_find_aliases(const struct symbol_table *table, uint64_t address);

/* The nearest symbol before the address, if it has no size, as is usual in assembly. */
struct symbol symbol_table_find_label(const struct symbol_table *table, uint64_t address);
