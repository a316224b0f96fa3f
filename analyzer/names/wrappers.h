/* The functions that are never the answer to "where does this cost come from?". docs/analyzer.md lists them. */
#pragma once

#include "analyzer/names/names.h"

bool wrappers_include(const struct location *location);

/* More of them, which stored baselines do not know: the insides of well-known libraries of locks, and of Rust's. */
bool wrappers_include_library(const struct location *location);

/* The C and C++ runtimes, the loader and the allocators. */
bool wrappers_include_module(const struct module *module);
