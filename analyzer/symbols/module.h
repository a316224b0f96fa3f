/* One executable or shared library. The lookups are declared in symbols.h. */
#pragma once

#include "analyzer/symbols/locate.h"
#include "analyzer/symbols/symbol_names.h"

/* `locator` and `names` must outlive it. */
struct symbols_module *module_create(const struct symbols_identity *identity, struct locator *locator,
                                     struct symbol_names *names);
void module_destroy(struct symbols_module *module);
