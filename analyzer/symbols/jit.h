/* The code that one process generated. The lookups are declared in symbols.h. */
#pragma once

#include "analyzer/symbols/locate.h"
#include "analyzer/symbols/symbol_names.h"

/* `names` must outlive it. */
struct symbols_jit *jit_create(const struct symbols_process *process, const struct locator *locator,
                               struct symbol_names *names);
void jit_destroy(struct symbols_jit *jit);
