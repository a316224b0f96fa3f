/* The library's private memory, which never comes from the host's allocator. A hook or a signal handler may use it. */
#pragma once

#include "preload/sys/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed, on cache lines of its own, and untouched until it is used. NULL when the kernel refuses. */
void *arena_allocate(size_t size);

/* Gives the whole pages of a piece back to the kernel. They read as zeros; the addresses are not used again. */
void arena_discard(void *piece, size_t size);

/* In a forked child, unmaps the parent's arena. */
void arena_forget(void);

/* Gives madvise that advice for all of it. Needs the slow-path lock. */
void arena_advise(int advice);

struct range {
    uintptr_t start, end;
};

INLINE bool range_contains(const struct range *range, uintptr_t address) {
    return address - range->start < range->end - range->start;
}

/* The mappings that hold the arena. Needs the slow-path lock. */
const struct range *arena_regions(size_t *count);

/* How much of any whole pages is in RAM. */
size_t arena_count_resident_bytes(struct range range);

/* How much of the arena and of these other whole pages is in RAM. Needs the slow-path lock. */
size_t arena_resident_bytes(struct range tables);

#define ARENA_MAP_FLAGS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

/* A new mapping that is to grow, far from the host's. Among those it would keep the kernel from joining them, and
 * every mapping counts towards vm.max_map_count. Returns its address, or a negated error number. */
long arena_map_apart(size_t size, int flags, int fd);

/* Sets a few mappings aside, to give up for a moment: near vm.max_map_count the kernel refuses any mremap. */
void arena_hold_slack(void);

/* Lengthens the mapping that ends there, in place. Needs the slow-path lock. */
bool arena_extend(uintptr_t end, size_t size);

/* A new private mapping, or NULL. */
void *arena_map(size_t size);

/* Whether a load from this address would succeed now. It costs a system call. */
bool arena_is_readable(uintptr_t address);
