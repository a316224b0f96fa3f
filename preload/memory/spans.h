/* An ordered set of address ranges that do not overlap. Needs the slow-path lock. */
#pragma once

#include "preload/sys/arena.h"

struct mapping_kind {
    bool anonymous, shared, accessible;
};

struct span {
    struct range range;
    struct mapping_kind kind;
    bool is_overlay; /* it was mapped over another, as a reservation is committed */
    uint32_t stack;  /* that mapped it, or 0 */
    uint32_t row;    /* ref of the mappings_row that counts it, or 0 */
    uint64_t serial; /* orders it among the calls of all threads */
    struct span *below, *above;
};

struct spans {
    struct span *root, *spare;
};

/* The lowest span that ends after this address, or NULL. */
struct span *spans_from(const struct spans *spans, uintptr_t address);

/* Adds a copy, whose range must be free. NULL when there is no memory. */
struct span *spans_add(struct spans *spans, const struct span *span);

void spans_remove(struct spans *spans, struct span *span);

/* Splits a span so that a part of it lies wholly inside `range`, and returns that part. NULL when there is no memory.
 */
struct span *spans_isolate(struct spans *spans, struct span *span, struct range range);
