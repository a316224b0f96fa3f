/* The name of a function that only DWARF knows: one that was inlined, or has no symbol. */
#pragma once

#include "analyzer/symbols/symbol_names.h"

#include <elfutils/libdw.h>

/* The entry that declares the function, of which `die` may be an inlined or out-of-line copy. */
Dwarf_Die dwarf_names_declaration(Dwarf_Die *die);

/* A frame with no file. Its name is NULL if the entry has none. */
struct symbols_frame dwarf_names_of_function(struct symbol_names *names, Dwarf_Die *die);
