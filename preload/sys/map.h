/* A map from nonzero 64-bit keys to pointers, on the arena. It has one owner: a thread, or the slow-path lock. */
#pragma once

#include "preload/sys/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_table {
    uint32_t mask, count;
    uint32_t copied; /* the entries before this one are in `larger` too */
    struct map_table *larger;
    char *litter; /* what is left of the table before */
    size_t litter_bytes;
    _Alignas(16) struct map_entry {
        uint64_t key;
        void *value;
    } entries[];
};

/* All zeros is an empty map. */
struct map {
    struct map_table *table;
};

INLINE struct map_entry *map_probe(struct map_table *table, uint64_t key) {
    for (uint32_t at = (uint32_t)((key ^ key >> 29) * HASH_MULTIPLIER >> 32);; at++) {
        struct map_entry *entry = &table->entries[at & table->mask];
        if (entry->key == key || !entry->key)
            return entry;
    }
}

INLINE void *map_get(const struct map *map, uint64_t key) {
    return map->table ? map_probe(map->table, key)->value : NULL;
}

/* Adds or replaces. False when there is no memory. */
bool map_put(struct map *map, uint64_t key, void *value);

void map_clear(struct map *map);
