/* The live blocks of the program's pools, by address. The caller holds the thread's gate.
 *
 * They are in hash tables and not in the heap's shadow, since they may have any alignment and may share an address. */
#pragma once

#include "preload/state/counters_state.h"

struct pool_block {
    uintptr_t address; /* 0 for no block */
    uint64_t size;
    uint32_t site;  /* ref of a RECORD_POOL_SITE */
    uint32_t name;  /* ref */
    uint64_t order; /* among the blocks at one address */
};

/* False when there is no room. A block of the same name at that address is taken out, into `*replaced`. */
bool pool_blocks_put(struct counters *counters, struct pool_block block, struct pool_block *replaced);

/* Takes out the latest block at this address, if there is one. False when the table could not be had. */
bool pool_blocks_take(struct counters *counters, uintptr_t address, struct pool_block *block);

/* The thread is leaving one of those calls by a jump. */
void pool_blocks_abandon(struct counters *counters);
