/* Lists each change of live memory in a file, in one order for all threads, so that `check` can work out the peak of a
 * function or a thread. Only the analyzer knows which stacks those are.
 *
 * It is off unless `check` has such a limit; while it is on, the heap's wrappers take their slow path. A journal that
 * cannot be written ends there, and the analyzer sees from the profile's totals how much it lacks. */
#pragma once

#include "preload/state/state.h"

/* NULL for no journal. A forked child keeps its parent's. */
void journal_set_folder(const char *folder);

/* For a new image. Needs the slow-path lock. */
void journal_init(void);

void journal_add_slowly(const struct ledger_record *row, int64_t bytes);

/* The row is a heap site, a block's birth record, or a row of mappings. */
INLINE void journal_add(const struct ledger_record *row, int64_t bytes) {
    if (UNLIKELY(process.has_journal))
        journal_add_slowly(row, bytes);
}

/* Writes out what has been added. */
void journal_flush(void);
