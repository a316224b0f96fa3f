#include "preload/sys/map.h"

#include "preload/sys/arena.h"

#include <string.h>

enum { FIRST_CAPACITY = 32 };

static size_t table_bytes(size_t capacity) {
    return sizeof(struct map_table) + capacity * sizeof(struct map_entry);
}

static bool grow(struct map *map) {
    struct map_table *old = map->table;
    uint32_t capacity = old ? (old->mask + 1) * 2 : FIRST_CAPACITY;
    struct map_table *table = arena_allocate(table_bytes(capacity));
    if (!table)
        return false;
    table->mask = capacity - 1;
    table->count = old ? old->count : 0;
    for (uint32_t i = 0; old && i <= old->mask; i++)
        if (old->entries[i].key)
            *map_probe(table, old->entries[i].key) = old->entries[i];
    STORE(map->table, table); /* last, since a signal handler may leave by longjmp at any point */
    if (old)
        arena_discard(old, table_bytes(old->mask + 1));
    return true;
}

bool map_put(struct map *map, uint64_t key, void *value) {
    if ((!map->table || map->table->count > map->table->mask / 8 * 5) && !grow(map))
        return false;
    struct map_entry *entry = map_probe(map->table, key);
    map->table->count += !entry->key;
    entry->key = key;
    STORE(entry->value, value);
    return true;
}

void map_clear(struct map *map) {
    if (!map->table || !map->table->count)
        return;
    memset(map->table->entries, 0, (map->table->mask + 1) * sizeof(struct map_entry));
    map->table->count = 0;
}
