#include "analyzer/base/pool.h"

enum { FIRST_BYTES = 4096, LARGEST_BYTES = 1 << 20 };

void pool_grow(struct pool *pool, size_t bytes) {
    pool->left_bytes = MAX(bytes, CLAMP(pool->total_bytes, FIRST_BYTES, LARGEST_BYTES));
    pool->total_bytes += pool->left_bytes;
    pool->next = g_malloc(pool->left_bytes);
    pool->blocks = g_slist_prepend(pool->blocks, pool->next);
}

void pool_deinit(struct pool *pool) {
    g_slist_free_full(pool->blocks, g_free);
    *pool = (struct pool){0};
}
