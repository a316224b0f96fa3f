/* One thread's rows of counters in the ledger, and its histograms. */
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

/* The ref of a new record of one cell; 0 when the ledger is full. */
uint32_t tally_add(struct tallies *tallies, enum record_kind kind, uint32_t stack);

/* The ref of this thread's one record of that kind for `stack`, which is added if need be; 0 when there is no room. */
uint32_t tally_ref(struct tallies *tallies, enum record_kind kind, uint32_t stack);

/* The row whose record kind, stack, wait kind, lock group and waker are those of `key`; NULL when there is no room. */
struct ledger_tally *tally_row(struct tallies *tallies, const struct ledger_tally *key);

/* Adds the histogram that `*ref` is to name. When the ledger is full, the result is one that nobody reads. */
struct ledger_histogram *histogram_create(uint32_t *ref);

INLINE struct ledger_histogram *histogram_at(uint32_t *ref) {
    uint32_t known = LOAD(*ref);
    return LIKELY(known) ? ledger_at(known) : histogram_create(ref);
}

INLINE void histogram_add(struct ledger_histogram *histogram, uint64_t value, uint64_t weight) {
    histogram->buckets[ledger_bucket_of(value)] += weight;
    histogram->sum += value * weight;
    if (UNLIKELY(value > histogram->max))
        histogram->max = value;
}

/* For a histogram that several threads write. */
void histogram_add_shared(struct ledger_histogram *histogram, uint64_t value, uint64_t weight);
