/* Numbers pairs of pointers or integers from 0, in the order in which they are first met. Formats refer to their
 * strings, functions and stacks by such numbers. */
#pragma once

#include "analyzer/base/map.h"

#include <glib.h>
#include <stdbool.h>

struct numbered {
    const void *first, *second;
    guint number;
    UT_hash_handle hh;
};

struct numbering {
    struct numbered *by_pair;
    GPtrArray *pairs; /* of struct numbered, by number */
};

struct numbering *numbering_create(void);
void numbering_destroy(struct numbering *numbering);
typedef struct numbering Numbering;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Numbering, numbering_destroy)

/* `is_new` may be NULL. */
guint numbering_add(struct numbering *numbering, const void *first, const void *second, bool *is_new);

static inline guint numbering_count(const struct numbering *numbering) {
    return numbering->pairs->len;
}

static inline const struct numbered *numbering_at(const struct numbering *numbering, guint number) {
    return numbering->pairs->pdata[number];
}

/* The element of a zero-filled array that belongs to a number. The array grows to hold it. */
void *numbering_slot(GArray *array, guint number);
