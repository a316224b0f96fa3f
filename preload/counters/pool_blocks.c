#include "preload/counters/pool_blocks.h"

#include "common/sys.h"
#include "preload/sys/arena.h"

#include <time.h>

enum { SHARD_BITS = 8, FIRST_CAPACITY = 16, SPINS = 200, NAPS = 2000, NAP_NS = 50000 };

struct block_table {
    size_t mask, count;
    struct pool_block blocks[];
};

struct shard {
    _Alignas(64) struct counters *holder;
    struct block_table *table;
};

static WIPED_LARGE struct shard shards[1 << SHARD_BITS];

static uint64_t hash_of(uintptr_t address) {
    uint64_t hash = address * HASH_MULTIPLIER;
    return (hash ^ hash >> 32) * HASH_MULTIPLIER;
}

static size_t home_of(uintptr_t address) {
    return hash_of(address) >> 24;
}

/* NULL in the end, since a collector's signal may have stopped the holder until this very thread lets it go on. */
static struct shard *lock(struct counters *counters, uintptr_t address) {
    struct shard *shard = counters->held_shard = &shards[hash_of(address) >> (64 - SHARD_BITS)];
    for (unsigned tries = 0; tries < SPINS + NAPS; tries++) {
        struct counters *nobody = NULL;
        if (!PEEK(shard->holder) && SWAP_IF(shard->holder, nobody, counters))
            return shard;
        if (tries >= SPINS)
            SYS(nanosleep, (&(struct timespec){.tv_nsec = NAP_NS}), NULL);
    }
    return NULL;
}

void pool_blocks_abandon(struct counters *counters) {
    if (counters->held_shard && PEEK(counters->held_shard->holder) == counters)
        STORE(counters->held_shard->holder, NULL);
}

static size_t table_bytes(size_t capacity) {
    return sizeof(struct block_table) + capacity * sizeof(struct pool_block);
}

static bool grow(struct shard *shard) {
    struct block_table *old = shard->table;
    size_t capacity = old ? (old->mask + 1) * 2 : FIRST_CAPACITY;
    struct block_table *table = arena_allocate(table_bytes(capacity));
    if (!table)
        return false;
    table->mask = capacity - 1;
    for (size_t i = 0; old && i <= old->mask; i++) {
        if (!old->blocks[i].address)
            continue;
        size_t at = home_of(old->blocks[i].address);
        while (table->blocks[at & table->mask].address)
            at++;
        table->blocks[at & table->mask] = old->blocks[i];
        table->count++;
    }
    STORE(shard->table, table);
    if (old)
        arena_discard(old, table_bytes(old->mask + 1));
    return true;
}

static void put(struct block_table *table, struct pool_block block, struct pool_block *replaced) {
    struct pool_block *slot, *same = NULL;
    for (size_t at = home_of(block.address); (slot = &table->blocks[at & table->mask])->address; at++) {
        if (slot->address == block.address) {
            block.order = MAX(block.order, slot->order + 1);
            same = slot->name == block.name ? slot : same;
        }
    }
    if (same)
        *replaced = *same;
    else
        table->count++;
    slot = same ?: slot;
    uintptr_t address = block.address;
    block.address = slot->address;
    *slot = block;
    STORE(slot->address, address); /* last, since a signal handler may jump away at any point */
}

bool pool_blocks_put(struct counters *counters, struct pool_block block, struct pool_block *replaced) {
    struct shard *shard = lock(counters, block.address);
    if (!shard)
        return false;
    bool has_room = (shard->table && shard->table->count < shard->table->mask / 4 * 3) || grow(shard);
    if (has_room)
        put(shard->table, block, replaced);
    STORE(shard->holder, NULL);
    return has_room;
}

/* Later blocks of the run move up, so that none lies beyond a gap from its home. */
static void remove_at(struct block_table *table, size_t gap) {
    for (size_t at = gap + 1; table->blocks[at & table->mask].address; at++) {
        const struct pool_block *block = &table->blocks[at & table->mask];
        if (((at - home_of(block->address)) & table->mask) >= at - gap) {
            table->blocks[gap & table->mask] = *block;
            gap = at;
        }
    }
    table->blocks[gap & table->mask].address = 0;
    table->count--;
}

static void take(struct block_table *table, uintptr_t address, struct pool_block *block) {
    size_t latest = SIZE_MAX;
    const struct pool_block *slot;
    for (size_t at = home_of(address); (slot = &table->blocks[at & table->mask])->address; at++) {
        if (slot->address == address && (latest == SIZE_MAX || slot->order > block->order)) {
            *block = *slot;
            latest = at;
        }
    }
    if (latest != SIZE_MAX)
        remove_at(table, latest);
}

bool pool_blocks_take(struct counters *counters, uintptr_t address, struct pool_block *block) {
    struct shard *shard = lock(counters, address);
    if (!shard)
        return false;
    if (shard->table)
        take(shard->table, address, block);
    STORE(shard->holder, NULL);
    return true;
}
