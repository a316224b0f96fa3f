#include "analyzer/render/numbering.h"

#include <stdint.h>

static guint pair_hash(const void *key) {
    const struct numbered *pair = key;
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return (guint)((((uintptr_t)pair->first * golden_ratio + (uintptr_t)pair->second) * golden_ratio) >> 32);
}

static gboolean pair_equal(const void *left, const void *right) {
    const struct numbered *a = left, *b = right;
    return a->first == b->first && a->second == b->second;
}

struct numbering *numbering_create(void) {
    struct numbering *numbering = g_new(struct numbering, 1);
    numbering->set = g_hash_table_new(pair_hash, pair_equal);
    numbering->pairs = g_ptr_array_new_with_free_func(g_free);
    return numbering;
}

void numbering_destroy(struct numbering *numbering) {
    g_hash_table_unref(numbering->set);
    g_ptr_array_unref(numbering->pairs);
    g_free(numbering);
}

guint numbering_add(struct numbering *numbering, const void *first, const void *second, bool *is_new) {
    struct numbered wanted = {first, second, numbering_count(numbering)};
    struct numbered *pair = g_hash_table_lookup(numbering->set, &wanted);
    if (is_new)
        *is_new = !pair;
    if (!pair) {
        pair = g_memdup2(&wanted, sizeof wanted);
        g_hash_table_add(numbering->set, pair);
        g_ptr_array_add(numbering->pairs, pair);
    }
    return pair->number;
}

void *numbering_slot(GArray *array, guint number) {
    if (number >= array->len)
        g_array_set_size(array, number + 1);
    return array->data + (size_t)number * g_array_get_element_size(array);
}
