/* Writes what a JIT reports as a jitdump, in $JITDUMPDIR or /tmp, and maps it so that libprof.so notes its path.
 * Any thread may call it. It keeps no descriptor, calls no allocator and leaves errno alone. */
#pragma once

#include "include/jitdump.h"

#include <stddef.h>

#define EXPORTED __attribute__((visibility("default")))

struct dump_line {
    uint64_t address; /* it holds from here to the next */
    unsigned line;
    const char *file; /* or NULL */
};

/* Each returns 0 or a negated error number. */

int dump_open(void);

/* A load, an inlined load or an unload. */
int dump_code(enum jitdump_kind kind, const char *name, uint64_t address, uint64_t size, uint64_t index);

/* Lines, early or late. `line_at` gives the entry at `index` of `table`. */
int dump_lines(enum jitdump_kind kind, uint64_t address, const void *table, size_t count,
               struct dump_line (*line_at)(const void *table, size_t index));
