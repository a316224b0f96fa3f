/* The code that a JIT has announced, and the readers of the two formats that it does so in.
 * The readers trust nothing, and keep what comes before a fault: a JIT may die in the middle of a write. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct jit_line {
    uint64_t offset; /* it holds from here to the next */
    const char *file;
    unsigned line;
};

struct jit_code {
    uint64_t start, size;
    uint64_t from_ns, until_ns; /* CLOCK_MONOTONIC; 0 and UINT64_MAX when not known */
    const char *name;           /* as the JIT wrote it */
    unsigned first_line, line_count;
    bool inlined;
};

struct jit_table {
    GStringChunk *strings;
    GArray *code; /* in the order announced */
    GArray *lines;
    GArray *ranges; /* the values index `code` */
};

void jit_table_init(struct jit_table *table);
void jit_table_deinit(struct jit_table *table);

/* Returns the index in `code`. Sort `ranges` after the last. */
unsigned jit_table_add(struct jit_table *table, const struct jit_code *code);

static inline struct jit_code *jit_table_code(const struct jit_table *table, uint64_t index) {
    return &g_array_index(table->code, struct jit_code, index);
}

/* Or NULL. */
const struct jit_line *jit_table_line(const struct jit_table *table, const struct jit_code *code, uint64_t address);

/* Each fills an empty table, and returns NULL or why the bytes are not of its format. */
const char *perf_map_read(struct jit_table *table, const char *bytes, size_t size);
const char *jitdump_read(struct jit_table *table, const char *bytes, size_t size);
