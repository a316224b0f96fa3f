/* Asks DWARF whether the compiler has copied a function into its callers, where no patch would see it. */
#pragma once

#include "analyzer/base/rights.h"
#include "analyzer/redirect/functions.h"
#include "include/schema/kinds.h"

/* For an array of struct elf_function that may well be inlined into each other. Returns ENTRY_REDIRECTED,
 * ENTRY_INLINED, or ENTRY_UNVERIFIED if `elf` is NULL or does not describe them all. */
enum entry_status inlined_inspect(Elf *elf, const GArray *functions, const struct rights *rights);
