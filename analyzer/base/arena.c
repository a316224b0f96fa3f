#include "analyzer/base/arena.h"

enum { FIRST_BYTES = 4096, LARGEST_BYTES = 32 << 20 };

void arena_grow(struct arena *arena, size_t bytes) {
    arena->left_bytes = MAX(bytes, CLAMP(arena->total_bytes / 4, FIRST_BYTES, LARGEST_BYTES));
    arena->total_bytes += arena->left_bytes;
    arena->next = g_malloc(arena->left_bytes);
    arena->chunks = g_slist_prepend(arena->chunks, arena->next);
}

void arena_deinit(struct arena *arena) {
    g_slist_free_full(arena->chunks, g_free);
    *arena = (struct arena){0};
}
