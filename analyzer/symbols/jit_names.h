/* Undoes what runtimes add to the names of the functions that they compile. */
#pragma once

#include "analyzer/symbols/symbol_names.h"

/* The file and line are those of the function's definition, where its name tells them. */
struct symbols_frame jit_names_clean(struct symbol_names *names, const char *announced);
