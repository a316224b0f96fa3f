#include "preload/python/paths.h"

#include "preload/sys/arena.h"

#include <string.h>

enum { LEAST_BITS = 9, GROWTH_BITS = 2, MOST_BITS = 15, MOST_ENTRIES = 1 << MOST_BITS, FIRST_ENTRY = PATH_CUT + 1 };
_Static_assert(MOST_ENTRIES <= UINT16_MAX, "an entry's number has 16 bits");

static uint32_t bits_of(const struct paths_index *index) {
    return 64 - index->shift;
}

static void empty(struct paths_index *index, uint32_t bits) {
    bits = MIN(bits, (uint32_t)MOST_BITS);
    memset(index->buckets, 0, sizeof(*index->buckets) << bits);
    index->shift = 64 - bits;
    index->used = FIRST_ENTRY;
}

static bool is_full(const struct paths_index *index) {
    return index->used == 1U << bits_of(index);
}

bool paths_init(struct paths *paths, uint32_t depth) {
    paths->last =
        arena_allocate(depth * (sizeof(*paths->last) + sizeof(*paths->frames)) + 2 * sizeof(uint16_t[MOST_ENTRIES]) +
                       MOST_ENTRIES * (sizeof(*paths->paths) + sizeof(*paths->stacks)));
    if (!paths->last)
        return false;
    paths->depth = depth;
    paths->frames = (void *)(paths->last + depth);
    paths->path_index.buckets = (void *)(paths->frames + depth);
    paths->stack_index.buckets = paths->path_index.buckets + MOST_ENTRIES;
    paths->paths = (void *)(paths->stack_index.buckets + MOST_ENTRIES);
    paths->stacks = (void *)(paths->paths + MOST_ENTRIES);
    paths->paths[PATH_EMPTY].code = paths->paths[PATH_CUT].code = UINTPTR_MAX; /* as no frame has */
    paths_forget(paths);
    return true;
}

static void empty_both(struct paths *paths, uint32_t path_bits, uint32_t stack_bits) {
    empty(&paths->path_index, path_bits);
    empty(&paths->stack_index, stack_bits);
    paths->last_count = 0;
    paths->times_emptied++;
}

void paths_forget(struct paths *paths) {
    empty_both(paths, LEAST_BITS, LEAST_BITS);
}

uint32_t paths_add(struct paths *paths, uint32_t caller, uintptr_t code, uintptr_t place) {
    struct paths_index *index = &paths->path_index;
    if (is_full(index)) {
        empty_both(paths, bits_of(index) + GROWTH_BITS, bits_of(&paths->stack_index));
        return PATH_UNKNOWN;
    }
    uint16_t *bucket = paths_bucket(index, code + place, caller);
    /* Code objects that take turns at one address would make the chain ever longer. */
    for (uint16_t *link = bucket; *link;) {
        struct path *old = &paths->paths[*link];
        if (old->generation != interpreter_generation((const void *)old->code))
            *link = old->next;
        else
            link = &old->next;
    }
    paths->paths[index->used] =
        (struct path){code, place, &paths->paths[caller], interpreter_generation((const void *)code), *bucket};
    return *bucket = (uint16_t)index->used++;
}

struct path_stack *paths_add_stack(struct paths *paths, uint32_t path, uint32_t native, uint32_t whole) {
    struct paths_index *index = &paths->stack_index;
    if (is_full(index))
        empty(index, bits_of(index) + GROWTH_BITS);
    uint16_t *bucket = paths_bucket(index, native, path);
    struct path_stack *stack = &paths->stacks[index->used];
    *stack = (struct path_stack){{.stack = whole}, native, paths_stamp(paths), (uint16_t)path, *bucket};
    *bucket = (uint16_t)index->used++;
    return stack;
}
