/* A thread's share of counters/counters.h and counters/pools.h. All zeros until it first uses prof.h. */
#pragma once

#include "include/ledger.h"
#include "preload/sys/map.h"
#include "preload/sys/ticker.h"

struct counters {
    struct map by_address; /* of a constant name; cleared when code is unloaded */
    struct map by_hash;
    const uint64_t *alloc_bytes, *blocked_ns; /* the thread's running figures */
    uint64_t owner;                           /* stands for this thread in this process image */
    struct ticker ticker;
    struct ledger_counter *first;
    struct shard *held_shard;
};
