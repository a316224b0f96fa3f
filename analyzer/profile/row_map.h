/* One record for each thread, stack and key, for passes over tables that may have millions of rows.
 * Most stacks have one record, which is found by the stack's number, since a hash table would miss the cache. */
#pragma once

#include "analyzer/base/arena.h"

#include <stdint.h>

/* Each record begins with one. */
struct row_key {
    int32_t thread, stack, key;
};

struct row_map {
    size_t record_bytes;
    GPtrArray *records;  /* in the order in which they were added */
    GPtrArray *by_stack; /* each stack's first record, at its number plus one */
    GHashTable *others;
    struct arena arena;
};

struct row_map row_map_make(size_t record_bytes);
void row_map_deinit(struct row_map *map);
typedef struct row_map RowMap;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RowMap, row_map_deinit)

/* NULL if there is none. */
void *row_map_find(const struct row_map *map, struct row_key key);

/* A new record is zero but for its key. */
void *row_map_get(struct row_map *map, struct row_key key);
