/* Says what a root is: a global, a thread's frame, or one of the program's mappings. */
#pragma once

#include "preload/sys/cpu.h"
#include "preload/sys/ledger.h"

/* Walks the stacks of the stopped threads, and of this one unless `caller` is NULL. That adds to the ledger, so it
 * comes before any copy is made. */
void places_note_threads(const struct caller *caller);

/* Fills in the root at this address. `handle` is the thread whose registers, stack or locals were being read, or 0. */
void places_describe(struct ledger_retainer *root, uintptr_t address, uintptr_t handle);
