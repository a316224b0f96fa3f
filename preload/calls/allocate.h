/* What is done around a call of the allocator: allocation_begin, the real function, allocation_end. */
#pragma once

#include "preload/life/gate.h"
#include "preload/record/heap.h"
#include "preload/record/host.h"
#include "preload/record/sampler.h"
#include "preload/sys/bootstrap.h"
#include "preload/sys/cold.h"
#include "preload/sys/real.h"

#include <stdlib.h>

REAL_SHARE(malloc);
REAL_SHARE(free);

/* A call to a real function of one or two arguments. `size` is what it asks for in all. */
struct request {
    const struct real *real;
    size_t first, second, size;
};

typedef void *allocator_function(size_t, size_t);

struct allocation {
    bool is_usual; /* the gate is open, and the allocator is not calling its own entry points */
    bool nested;
    uint64_t since_ns;     /* 0 unless the allocator is being timed */
    struct block replaced; /* whose record realloc has taken */
};

INLINE bool allocation_is_usual(void) {
    return gate_is_open(GATE_HEAP) && LIKELY(!local.in_allocator);
}

struct allocation allocation_begin_slowly(void);
void allocation_end_slowly(struct allocation allocation, const struct caller *caller, const void *block, size_t size);

INLINE struct allocation allocation_begin(bool is_usual) {
    struct allocation allocation = LIKELY(is_usual) ? (struct allocation){.is_usual = true} : allocation_begin_slowly();
    local.in_allocator = true;
    return allocation;
}

/* `block` is NULL if the call failed. */
INLINE void allocation_end(struct allocation allocation, const struct caller *caller, const void *block, size_t size) {
    if (UNLIKELY(!allocation.is_usual)) {
        allocation_end_slowly(allocation, caller, block, size);
        return;
    }
    local.in_allocator = false;
    struct thread *thread = gate_pass();
    if (allocation.replaced.site)
        heap_remove(thread, allocation.replaced);
    if (LIKELY(block))
        heap_add(thread, caller, block, size);
    if (allocation.replaced.site && block && UNLIKELY(samples_is_regrowth(allocation.replaced, size)))
        samples_add_regrowth(thread, allocation.replaced, (uintptr_t)block, size);
    gate_leave();
}

INLINE void *allocate_as(bool is_usual, const struct caller *caller, struct request request) {
    struct allocation allocation = allocation_begin(is_usual);
    allocator_function *real = is_usual ? request.real->function : real_function(request.real);
    void *block = real(request.first, request.second);
    allocation_end(allocation, caller, block, request.size);
    return block;
}

void *allocate_slowly(const struct caller *caller, struct request request);

INLINE void *allocate(const struct caller *caller, struct request request) {
    return LIKELY(allocation_is_usual()) ? allocate_as(true, caller, request) : allocate_slowly(caller, request);
}

void *reallocate_from_bootstrap(void *old, size_t size);

/* The old record goes first, since another thread may get the old address before the real call returns. */
INLINE void *reallocate(const struct caller *caller, const struct real *real, void *old, size_t size) {
    bool is_usual = allocation_is_usual();
    if (UNLIKELY(bootstrap_owns(old)) || (UNLIKELY(!is_usual) && !old && cold_is_held()))
        return reallocate_from_bootstrap(old, size);
    struct allocation allocation = allocation_begin(is_usual);
    uint32_t *word = old && PEEK(process.recording) && !sampler_ignores(old) ? blocks_word((uintptr_t)old) : NULL;
    uint32_t saved = word ? *word : 0;
    if (word && (allocation.replaced = blocks_read(word, (uintptr_t)old)).site)
        *word = 0;
    void *block = ((allocator_function *)real_function(real))((size_t)old, size);
    if (UNLIKELY(!block) && size && word && allocation.replaced.site) {
        *word = saved;
        allocation.replaced.site = 0;
    }
    allocation_end(allocation, caller, block, size);
    return block;
}

void release_slowly(void *address, bool by_loader);

/* For a block that the sampler does not ignore. Most of its cost is the miss on the block's word, and counting after
 * the real call hides none of that. */
INLINE void release_recorded(void *address, bool by_loader) {
    if (UNLIKELY(!gate_is_open(GATE_HEAP) || by_loader)) {
        release_slowly(address, by_loader);
        return;
    }
    struct block block = blocks_take((uintptr_t)address);
    if (UNLIKELY(!block.site)) {
        release_slowly(address, false);
        return;
    }
    struct thread *thread = gate_pass();
    heap_remove(thread, block);
    gate_leave();
    REAL_RESOLVED(free)(address);
}
