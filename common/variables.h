/* The LIBPROF_ variables that hold numbers. Free of malloc, stdio and the locale. */
#pragma once

#include "include/ledger.h"

#include <stddef.h>

/* With the last, the library follows into a child whose environment does not ask for it. */
enum children { CHILDREN_NONE, CHILDREN_INHERITING, CHILDREN_ALL };

struct settings {
    struct ledger_settings recording;
    uint64_t children; /* enum children */
    uint64_t allows_scan;
    uint64_t seed; /* for the sampling of allocations, holds and CPU time; 0 for a random one */
};

struct variable {
    const char *name;
    const char *fallback;
    /* Returns NULL and sets the value, or returns the cause as a static phrase. */
    const char *(*parse)(const char *text, uint64_t *value);
    size_t offset; /* in struct settings */
};

/* Ends with a NULL name. */
extern const struct variable variables[];
