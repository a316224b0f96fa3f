/* Turns symbols into the names that people wrote, and keeps each string once. */
#pragma once

#include "analyzer/symbols/symbols.h"

#include <glib.h>

struct symbol_names {
    GStringChunk *strings;
    GHashTable *by_symbol;
};

void symbol_names_init(struct symbol_names *names);
void symbol_names_deinit(struct symbol_names *names);

/* A lasting copy, made valid UTF-8. */
const char *symbol_names_keep(struct symbol_names *names, const char *string);
const char *symbol_names_keep_printf(struct symbol_names *names, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A frame with the names of a C, C++ or Rust symbol, and no file. */
struct symbols_frame symbol_names_of_symbol(struct symbol_names *names, const char *symbol);

/* The caller frees it with g_free. */
struct symbols_place *symbol_names_make_place(const struct symbols_frame *frames, unsigned count, bool named);
