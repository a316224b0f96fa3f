/* Memory for millions of small things that all end together, where a malloc and a free for each would cost more
 * than the work on them. */
#pragma once

#include <glib.h>
#include <string.h>

/* All zero is an empty one. */
struct pool {
    GSList *blocks;
    char *next;
    size_t left_bytes, total_bytes;
};

void pool_grow(struct pool *pool, size_t bytes);
void pool_deinit(struct pool *pool);

/* Aligned to 8, and not cleared. */
static inline void *pool_allocate(struct pool *pool, size_t bytes) {
    bytes = (bytes + 7) & ~(size_t)7;
    if (bytes > pool->left_bytes)
        pool_grow(pool, bytes);
    pool->left_bytes -= bytes;
    pool->next += bytes;
    return pool->next - bytes;
}

static inline void *pool_copy(struct pool *pool, const void *data, size_t bytes) {
    return memcpy(pool_allocate(pool, bytes), data, bytes);
}
