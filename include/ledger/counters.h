/* The ledger's records for prof.h. */
#pragma once

#include "include/ledger/record.h"

/* Where a scope began. Each field is the thread's running figure less the counter's, so that at the end the counter
 * becomes the running figure less the field. That overwrites what inner scopes of the same name have added, which makes
 * recursion count once with no depth to keep, and so none for a longjmp to spoil. */
struct ledger_scope_start {
    uint64_t since_ns, time_ns, alloc_bytes, blocked_ns;
};

struct ledger_pool_totals {
    uint64_t alloc_count, alloc_bytes;
    uint64_t freed_count, freed_bytes; /* any thread adds to these */
};

/* RECORD_COUNTER: one thread's figures for one name. */
struct ledger_counter {
    struct ledger_record head;
    uint32_t name;  /* ref of a text; one for all threads */
    uint32_t entry; /* ref of the thread */
    uint64_t begun, ended;
    uint64_t time_ns, max_ns, alloc_bytes, blocked_ns;

    uint64_t open_at; /* the address of the outermost open scope, or 0; stored after `open` */
    struct ledger_scope_start open;
    uint64_t counted;
    uint32_t ref;
    struct ledger_counter *next; /* the library's list for the thread */

    _Alignas(LEDGER_CELL_BYTES) struct ledger_pool_totals pool;
};

/* RECORD_POOL_SITE: one thread's pool blocks from one stack, whose label is the pool's name. */
struct ledger_pool {
    struct ledger_record head;
    uint32_t counter; /* ref */
    struct ledger_pool_totals totals;
};

/* A start may be older than the counter, where fibers interleave, or newer than `now`, for a reader. */
static inline uint64_t ledger_larger(uint64_t figure, uint64_t candidate) {
    return (int64_t)candidate > (int64_t)figure ? candidate : figure;
}

/* Adds the scope that began at `start`, given the thread's running figures now. */
static inline void ledger_counter_add_scope(struct ledger_counter *counter, const struct ledger_scope_start *start,
                                            uint64_t now_ns, uint64_t alloc_bytes, uint64_t blocked_ns) {
    counter->time_ns = ledger_larger(counter->time_ns, now_ns - start->time_ns);
    counter->max_ns = ledger_larger(counter->max_ns, now_ns - start->since_ns);
    counter->alloc_bytes = ledger_larger(counter->alloc_bytes, alloc_bytes - start->alloc_bytes);
    counter->blocked_ns = ledger_larger(counter->blocked_ns, blocked_ns - start->blocked_ns);
}
