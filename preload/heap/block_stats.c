#include "preload/heap/block_stats.h"

#include "preload/sys/clock.h"
#include "preload/sys/slow_path.h"

enum { MAX_ROWS = 1 << 16, MAX_BIRTHS = 1 << 18, LEAST_REMAPPED_BYTES = 128 << 10 };

/* Its head is its site's but for the kind, so it serves whoever wants a block's thread or stack. */
struct birth {
    struct ledger_record head;
    uint32_t site, next;
    uint64_t time_ns, weight;
};

static WIPED struct {
    uint64_t spare; /* a ref, below a count of changes */
    uint32_t count;
    uint32_t size_rows, lifetime_rows;
} births;

static void give_back(uint32_t ref) {
    uint64_t spare = LOAD(births.spare);
    do
        STORE(((struct birth *)ledger_at(ref))->next, (uint32_t)spare);
    while (!SWAP_IF(births.spare, spare, ((spare >> 32) + 1) << 32 | ref));
}

static bool add_births(void) {
    uint32_t first = PEEK(births.count) < MAX_BIRTHS ? ledger_add_cells(8 * TALLY_SLAB_CELLS) : 0;
    for (uint32_t ref = first; first && ref < first + 8 * TALLY_SLAB_CELLS; ref++) {
        tally_owners[ref / TALLY_SLAB_CELLS] = LEDGER_MAX_THREADS;
        give_back(ref);
    }
    return first && ADD(births.count, 8 * TALLY_SLAB_CELLS);
}

static uint32_t take_birth(void) {
    for (uint64_t spare = LOAD(births.spare); (uint32_t)spare || add_births(); spare = LOAD(births.spare)) {
        uint32_t ref = (uint32_t)spare;
        if (ref &&
            SWAP_IF(births.spare, spare, ((spare >> 32) + 1) << 32 | PEEK(((struct birth *)ledger_at(ref))->next)))
            return ref;
    }
    return 0;
}

static void time_block(uintptr_t address, uint64_t weight) {
    uint32_t *word = blocks_word(address);
    uint32_t site = word ? *word >> BLOCK_REF_SHIFT : 0;
    uint32_t ref = site ? take_birth() : 0;
    if (!ref)
        return;
    struct birth *birth = ledger_at(ref);
    birth->head = *(const struct ledger_record *)ledger_at(site);
    birth->head.kind = RECORD_BIRTH;
    birth->site = site;
    birth->weight = weight;
    birth->time_ns = clock_now_ns();
    STORE(*word, ref << BLOCK_REF_SHIFT | (*word & ((1U << BLOCK_REF_SHIFT) - 1)));
}

uint32_t block_stats_end_lifetime(struct thread *thread, uint32_t ref) {
    const struct birth *birth = ledger_at(ref);
    uint32_t site = birth->site;
    uint64_t time_ns = clock_now_ns() - birth->time_ns;
    const struct lifetimes_row key = {.head = {.kind = RECORD_LIFETIMES, .stack = birth->head.stack},
                                      .bucket = ledger_bucket_of(time_ns),
                                      .allocating_thread = birth->head.thread + 1U};
    struct lifetimes_row *row = tally_limited_row(&thread->tallies, &key.head, &births.lifetime_rows, 4 * MAX_ROWS);
    if (row) {
        row->count += birth->weight;
        row->time_ns += birth->weight * time_ns;
    }
    give_back(ref);
    return site;
}

void block_stats_add(struct thread *thread, const struct ledger_site *site, uintptr_t address, size_t size,
                     uint64_t weight) {
    /* A copy that is being scanned still refers to birth records that are spare here. */
    if (UNLIKELY(process.events & EVENT_LIFETIMES) && PEEK(ledger.header->leak_scan) != SCAN_BUSY)
        time_block(address, weight);
    if (site->alloc_count * size == site->alloc_bytes)
        return;
    const struct sizes_row key = {.head = {.kind = RECORD_SIZES, .stack = site->head.stack},
                                  .bucket = ledger_bucket_of(size)};
    struct sizes_row *row = tally_limited_row(&thread->tallies, &key.head, &births.size_rows, MAX_ROWS);
    if (row) {
        row->count += weight;
        row->bytes += weight * size;
    }
}

void block_stats_add_due(struct thread *thread, const struct ledger_site *site, uintptr_t address, size_t size) {
    if (size <= BLOCK_STATS_LARGE_BYTES)
        block_stats_add(thread, site, address, size, site->alloc_count <= BLOCK_STATS_FIRST ? 1 : BLOCK_STATS_EVERY);
}

void block_stats_add_regrowth(struct thread *thread, struct block old, uintptr_t address, size_t size) {
    const uint32_t *word = blocks_word(address);
    uint32_t site = word ? *word >> BLOCK_REF_SHIFT : 0;
    uint32_t ref =
        site ? tally_ref(&thread->tallies, RECORD_REGROWTH, ((struct ledger_record *)ledger_at(site))->stack) : 0;
    if (!ref)
        return;
    /* glibc has the kernel move a block that has a mapping to itself. */
    bool is_remapped = !process.foreign_allocator && old.size >= LEAST_REMAPPED_BYTES && old.address % 4096 == 16 &&
                       address % 4096 == 16;
    struct regrowth_row *row = ledger_at(ref);
    row->count++;
    row->added_bytes += size - old.size;
    row->moves += address != old.address;
    row->copied_bytes += address != old.address && !is_remapped ? old.size : 0;
}
