#include "analyzer/profile/row_map.h"

#include "analyzer/base/hash.h"

static guint hash_key(const void *data) {
    const struct row_key *key = data;
    return hash_pair(GINT_TO_POINTER(key->thread), GINT_TO_POINTER(key->stack)) + (guint)key->key;
}

static gboolean equal_keys(const void *left, const void *right) {
    return memcmp(left, right, sizeof(struct row_key)) == 0;
}

struct row_map row_map_make(size_t record_bytes) {
    return (struct row_map){
        record_bytes, g_ptr_array_new(), g_ptr_array_new(), g_hash_table_new(hash_key, equal_keys), {0}};
}

void row_map_deinit(struct row_map *map) {
    g_ptr_array_unref(map->records);
    g_ptr_array_unref(map->by_stack);
    g_hash_table_unref(map->others);
    arena_deinit(&map->arena);
}

void *row_map_find(const struct row_map *map, struct row_key key) {
    guint at = (guint)key.stack + 1;
    void *first = at < map->by_stack->len ? map->by_stack->pdata[at] : NULL;
    return !first || equal_keys(first, &key) ? first : g_hash_table_lookup(map->others, &key);
}

void *row_map_get(struct row_map *map, struct row_key key) {
    struct row_key *record = row_map_find(map, key);
    if (record)
        return record;
    record = memset(arena_allocate(&map->arena, map->record_bytes), 0, map->record_bytes);
    *record = key;
    g_ptr_array_add(map->records, record);
    guint at = (guint)key.stack + 1;
    if (at >= map->by_stack->len)
        g_ptr_array_set_size(map->by_stack, (gint)(at + at / 4 + 1));
    if (map->by_stack->pdata[at])
        g_hash_table_add(map->others, record);
    else
        map->by_stack->pdata[at] = record;
    return record;
}
