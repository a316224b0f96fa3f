/* Says which argument of an allocator's function is which, in the words of --allocator: "pool_get(pool, size)". */
#pragma once

#include "include/ledger/plan.h"

#include <glib.h>
#include <stdbool.h>

struct pool_function {
    const char *name; /* interned */
    struct plan_shape shape;
    bool is_found;
};

/* Reads what is between the brackets. Returns the cause of a failure, or NULL. */
const char *shapes_parse(const char *arguments, struct plan_shape *shape);

/* An array of struct pool_function, from the values of --allocator, which end in NULL or are NULL. */
GArray *shapes_parse_pools(char *const *values, GError **error);
