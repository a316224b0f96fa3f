/* A table grows in steps, one at each put. The old table stays whole and in use until the larger one has all of it. */
#include "preload/sys/map.h"

#include "preload/sys/arena.h"

#include <string.h>

enum { FIRST_CAPACITY = 32, ENTRIES_PER_STEP = 2048, DISCARDED_BYTES_PER_STEP = 256 << 10 };

static size_t table_bytes(size_t capacity) {
    return sizeof(struct map_table) + capacity * sizeof(struct map_entry);
}

static struct map_table *create(uint32_t capacity) {
    struct map_table *table = arena_allocate(table_bytes(capacity));
    if (table)
        table->mask = capacity - 1;
    return table;
}

static void put(struct map_table *table, struct map_entry *entry, uint64_t key, void *value) {
    table->count += !entry->key;
    entry->key = key;
    STORE(entry->value, value);
}

static bool grow(struct map *map) {
    struct map_table *old = map->table;
    struct map_table *table = old->larger = old->larger ?: create((old->mask + 1) * 2);
    if (!table)
        return false;
    uint32_t end = MIN(old->copied + ENTRIES_PER_STEP, old->mask + 1);
    for (const struct map_entry *entry = &old->entries[old->copied]; entry < &old->entries[end]; entry++)
        if (entry->key)
            put(table, map_probe(table, entry->key), entry->key, entry->value);
    STORE(old->copied, end);
    if (end <= old->mask)
        return true;
    table->litter = (char *)old;
    table->litter_bytes = table_bytes(old->mask + 1);
    STORE(map->table, table); /* last, since a signal handler may leave by longjmp at any point */
    return true;
}

/* From the end, to a boundary that is one of pages. */
static void discard_litter(struct map_table *table) {
    size_t last_bytes = ((uintptr_t)table->litter + table->litter_bytes - 1) % DISCARDED_BYTES_PER_STEP + 1;
    size_t step_bytes = MIN(last_bytes, table->litter_bytes);
    table->litter_bytes -= step_bytes;
    arena_discard(table->litter + table->litter_bytes, step_bytes);
}

bool map_put(struct map *map, uint64_t key, void *value) {
    if (!map->table)
        STORE(map->table, create(FIRST_CAPACITY));
    if (!map->table || (map->table->count > map->table->mask / 8 * 5 && !grow(map)))
        return false;
    struct map_table *table = map->table;
    if (table->litter_bytes)
        discard_litter(table);
    struct map_entry *entry = map_probe(table, key);
    if (entry < &table->entries[table->copied])
        put(table->larger, map_probe(table->larger, key), key, value);
    put(table, entry, key, value);
    return true;
}

void map_clear(struct map *map) {
    for (struct map_table *table = map->table; table && table->count; table = table->larger) {
        memset(table->entries, 0, (table->mask + 1) * sizeof(struct map_entry));
        table->count = table->copied = 0;
    }
}
