/* What the library has already taken from a row of the ledger. It is kept apart, since the row's own line is its
 * thread's. Needs the slow-path lock. */
#pragma once

#include "preload/sys/ledger.h"

struct mark {
    struct ledger_gain in_history; /* how much of the row the periods have */
    int64_t seen_bytes;            /* the row's own live bytes, as levels_update last read them */
    int64_t level_bytes;           /* those, less what other threads have freed */
    uint32_t previous;             /* refs, among the levels of its size class */
    uint32_t next : 31;
    uint32_t is_surveyed : 1; /* ahead of its turn; see time/history.c */
};

/* All zeros at first. NULL when there is no memory. */
struct mark *marks_at(uint32_t ref);
