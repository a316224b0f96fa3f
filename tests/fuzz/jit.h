/* What the targets for the two JIT formats share. */
#pragma once

#include "analyzer/symbols/jit_table.h"

typedef const char *jit_reader(struct jit_table *table, const char *bytes, size_t size);

/* Reads the bytes, and reports on process 1, which ran the code that they announce. `name` is their file's. */
void fuzz_jit(jit_reader *reader, const char *name, const uint8_t *data, size_t size);
