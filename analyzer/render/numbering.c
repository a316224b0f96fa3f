#include "analyzer/render/numbering.h"

#include "analyzer/base/hash.h"

struct numbering *numbering_create(void) {
    struct numbering *numbering = g_new(struct numbering, 1);
    numbering->by_pair = NULL;
    numbering->pairs = g_ptr_array_new_with_free_func(g_free);
    return numbering;
}

void numbering_destroy(struct numbering *numbering) {
    HASH_CLEAR(hh, numbering->by_pair);
    g_ptr_array_unref(numbering->pairs);
    g_free(numbering);
}

guint numbering_add(struct numbering *numbering, const void *first, const void *second, bool *is_new) {
    struct numbered wanted = {.first = first, .second = second, .number = numbering_count(numbering)};
    unsigned hash = hash_pair(first, second);
    struct numbered *pair;
    HASH_FIND_BYHASHVALUE(hh, numbering->by_pair, &wanted.first, MAP_KEY_BYTES(pair, first, second), hash, pair);
    if (is_new)
        *is_new = !pair;
    if (!pair) {
        pair = g_memdup2(&wanted, sizeof wanted);
        HASH_ADD_BYHASHVALUE(hh, numbering->by_pair, first, MAP_KEY_BYTES(pair, first, second), hash, pair);
        g_ptr_array_add(numbering->pairs, pair);
    }
    return pair->number;
}

void *numbering_slot(GArray *array, guint number) {
    if (number >= array->len)
        g_array_set_size(array, number + 1);
    return array->data + (size_t)number * g_array_get_element_size(array);
}
