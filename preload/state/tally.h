/* One thread's rows of counters in the ledger. */
#pragma once

#include "preload/sys/ledger.h"
#include "preload/sys/map.h"

enum { TALLY_SLAB_CELLS = 16 };

/* Has one writer, which must not enter it twice. */
struct tallies {
    struct map rows;
    uint32_t next_cell, end_cell; /* of the slab being filled */
    uint32_t slab_count;
    uint16_t thread;
};

/* The thread of each slab. A free reads this, and not the row, whose line its owner keeps writing. */
extern HIDDEN uint16_t tally_owners[LEDGER_MAX_CHUNKS * LEDGER_CHUNK_CELLS / TALLY_SLAB_CELLS];

INLINE bool tally_is_own(const struct tallies *tallies, uint32_t ref) {
    return tally_owners[ref / TALLY_SLAB_CELLS] == tallies->thread;
}

/* Starts afresh for another thread. */
void tally_reset(struct tallies *tallies, uint16_t thread);

/* The ref of a new row of a table, or of another record of one cell; 0 when the ledger is full. */
uint32_t tally_add(struct tallies *tallies, enum record_kind kind, uint32_t stack);

/* The ref of this thread's one record of that kind for `stack`, which is added if need be; 0 when there is no room. */
uint32_t tally_ref(struct tallies *tallies, enum record_kind kind, uint32_t stack);

/* The same, but 0 if there is none yet. */
uint32_t tally_find_ref(const struct tallies *tallies, enum record_kind kind, uint32_t stack);

/* For a table that has keys: this thread's row with the record kind, stack and keys of `key`, which is the head of such
 * a row. NULL when there is none, and no room or no leave to add it. */
void *tally_row(struct tallies *tallies, const struct ledger_record *key, bool may_add);

/* The same for a table that could grow without bound: `*count` rows have been added by all threads. */
void *tally_limited_row(struct tallies *tallies, const struct ledger_record *key, uint32_t *count, uint32_t limit);
