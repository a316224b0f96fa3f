/* The functions that are never the answer to "where does this cost come from?". docs/analyzer.md lists them. */
#pragma once

#include "analyzer/model/names.h"

bool wrappers_include(const struct location *location);

/* The C and C++ runtimes, the loader and the allocators. */
bool wrappers_include_module(const struct module *module);
