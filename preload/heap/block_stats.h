/* Statistics of single blocks: their sizes and lifetimes by site, and reallocs that add little. The caller holds the
 * thread's gate.
 *
 * A site's first blocks are all examined, and so is every large one; of the others, one in BLOCK_STATS_EVERY. A size
 * gets a row only if it differs from the site's mean, so most sites need none.
 *
 * When a block's lifetime is measured, its shadow word names a birth record instead of its site. No thread owns a birth
 * record, so the block's free takes the same slow path as the free of another thread's block, and the fast path needs
 * no test. */
#pragma once

#include "preload/memory/blocks.h"
#include "preload/state/thread.h"

enum {
    BLOCK_STATS_FIRST = 256,
    BLOCK_STATS_EVERY_BITS = 7,
    BLOCK_STATS_EVERY = 1 << BLOCK_STATS_EVERY_BITS,
    BLOCK_STATS_LARGE_BYTES = 64 << 10
};

/* For a site's allocation of that number. The hash keeps a program's own rhythm out of the choice. */
INLINE bool block_stats_is_due(uint64_t count) {
    return count <= BLOCK_STATS_FIRST || !(count * HASH_MULTIPLIER >> (64 - BLOCK_STATS_EVERY_BITS));
}

/* The block has been counted at its site, and stands for `weight` blocks. */
void block_stats_add(struct thread *thread, const struct ledger_site *site, uintptr_t address, size_t size,
                     uint64_t weight);

/* The same for one that is due. Large blocks are left to block_stats_add. */
void block_stats_add_due(struct thread *thread, const struct ledger_site *site, uintptr_t address, size_t size);

/* The block of this birth record has been freed. Returns the ref of its site. */
uint32_t block_stats_end_lifetime(struct thread *thread, uint32_t ref);

INLINE bool block_stats_is_regrowth(struct block old, size_t size) {
    enum { LEAST_BYTES = 1024, OLD_PER_ADDED = 8 };
    return old.size >= LEAST_BYTES && size - old.size - 1 < old.size / OLD_PER_ADDED;
}

void block_stats_add_regrowth(struct thread *thread, struct block old, uintptr_t address, size_t size);
