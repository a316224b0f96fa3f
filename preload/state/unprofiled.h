/* Counts the programs that this process starts, or is, and that the library must stay out of. */
#pragma once

#include "include/ledger.h"

/* `change` is 1, or -1 for one that did not start after all. A child of vfork counts in its parent's ledger. */
void unprofiled_count(const char *program, enum unprofiled_cause cause, int change);

bool unprofiled_any(void);
