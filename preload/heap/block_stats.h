/* What is kept of single blocks: their sizes and lifetimes by site, and reallocs that add little. The caller holds the
 * thread's gate.
 *
 * A site's first blocks are all looked at, and so is every large one; of the others, one in SAMPLES_EVERY. A size gets
 * a row only if it differs from the site's mean, so most sites need none.
 *
 * A block that is timed has a birth record in place of its site. That belongs to no thread, so its free takes the slow
 * path of another thread's block, and the usual path needs no test. */
#pragma once

#include "preload/memory/blocks.h"
#include "preload/state/thread.h"

enum {
    SAMPLES_FIRST = 256,
    SAMPLES_EVERY_BITS = 7,
    SAMPLES_EVERY = 1 << SAMPLES_EVERY_BITS,
    SAMPLES_LARGE_BYTES = 64 << 10
};

/* For a site's allocation of that number. The hash keeps a program's own rhythm out of the choice. */
INLINE bool samples_is_due(uint64_t count) {
    return count <= SAMPLES_FIRST || !(count * HASH_MULTIPLIER >> (64 - SAMPLES_EVERY_BITS));
}

/* The block has been counted at its site, and stands for `weight` blocks. */
void samples_add(struct thread *thread, const struct ledger_site *site, uintptr_t address, size_t size,
                 uint64_t weight);

/* The same for one that is due. Large blocks are left to samples_add. */
void samples_add_due(struct thread *thread, const struct ledger_site *site, uintptr_t address, size_t size);

/* The block of this birth record has been freed. Returns the ref of its site. */
uint32_t samples_end(struct thread *thread, uint32_t ref);

INLINE bool samples_is_regrowth(struct block old, size_t size) {
    enum { LEAST_BYTES = 1024, OLD_PER_ADDED = 8 };
    return old.size >= LEAST_BYTES && size - old.size - 1 < old.size / OLD_PER_ADDED;
}

void samples_add_regrowth(struct thread *thread, struct block old, uintptr_t address, size_t size);
