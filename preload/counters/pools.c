#include "preload/counters/pools.h"

#include "preload/counters/counters.h"
#include "preload/counters/pool_blocks.h"

_Static_assert(sizeof(struct ledger_pool) <= LEDGER_CELL_BYTES, "a row is one cell");

static void count_alloc(struct ledger_pool_totals *totals, uint64_t size) {
    totals->alloc_count++;
    totals->alloc_bytes += size;
}

static void count_free(struct pool_block block) {
    if (!block.address)
        return;
    struct ledger_pool *site = ledger_at(block.site);
    struct ledger_counter *counter = ledger_at(site->counter);
    ADD(site->totals.freed_count, 1);
    ADD(site->totals.freed_bytes, block.size);
    ADD(counter->pool.freed_count, 1);
    ADD(counter->pool.freed_bytes, block.size);
}

/* Keyed by the counter too, since pools share a stack once the table of stacks is full. */
static uint32_t add_site(struct thread *thread, const struct ledger_counter *counter, uint32_t stack) {
    uint64_t key = (uint64_t)counter->ref << 33 | (uint64_t)stack << 1; /* the hash of a name is odd */
    uint32_t ref = (uint32_t)(uintptr_t)map_get(&thread->counters.by_hash, key);
    if (!ref && (ref = tally_add(&thread->tallies, RECORD_POOL_SITE, stack))) {
        ((struct ledger_pool *)ledger_at(ref))->counter = counter->ref;
        map_put(&thread->counters.by_hash, key, (void *)(uintptr_t)ref);
    }
    return ref;
}

void pools_add(struct thread *thread, const struct caller *caller, uintptr_t address, size_t size) {
    struct ledger_counter *counter = counters_find(thread, caller->label, NULL);
    if (!counter)
        return;
    struct caller labelled = *caller;
    labelled.label = counters_name(counter);
    uint32_t site = add_site(thread, counter, thread_stack(thread, &labelled));
    struct pool_block replaced = {0};
    if (!site ||
        !pool_blocks_put(&thread->counters, (struct pool_block){address, size, site, counter->name, 0}, &replaced)) {
        ledger_lose(LOST_COUNTERS);
        return;
    }
    count_free(replaced);
    count_alloc(&((struct ledger_pool *)ledger_at(site))->totals, size);
    count_alloc(&counter->pool, size);
}

void pools_remove(struct thread *thread, uintptr_t address) {
    struct pool_block block = {0};
    if (!pool_blocks_take(&thread->counters, address, &block))
        ledger_lose(LOST_COUNTERS);
    count_free(block);
}
