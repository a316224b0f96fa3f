/* Memory for millions of small things that all end together, where a malloc and a free for each would cost more
 * than the work on them. */
#pragma once

#include <glib.h>
#include <string.h>

/* All zero is an empty one. */
struct arena {
    GSList *chunks;
    char *next;
    size_t left_bytes, total_bytes;
};

void arena_grow(struct arena *arena, size_t bytes);
void arena_deinit(struct arena *arena);

/* Aligned to 8, and not cleared. */
static inline void *arena_allocate(struct arena *arena, size_t bytes) {
    bytes = (bytes + 7) & ~(size_t)7;
    if (bytes > arena->left_bytes)
        arena_grow(arena, bytes);
    arena->left_bytes -= bytes;
    arena->next += bytes;
    return arena->next - bytes;
}

static inline void *arena_copy(struct arena *arena, const void *data, size_t bytes) {
    return memcpy(arena_allocate(arena, bytes), data, bytes);
}
