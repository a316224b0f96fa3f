/* The bodies that malloc's family and C++'s operators share. */
#pragma once

#include "preload/life/gate.h"
#include "preload/record/heap.h"
#include "preload/record/host.h"
#include "preload/record/sampler.h"
#include "preload/sys/bootstrap.h"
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

void *allocate_slowly(const struct caller *caller, struct request request);
void release_slowly(void *address, bool by_loader);

/* For a call that may turn out not to be recorded. Between the two, the real function runs. */
struct allocation {
    bool nested;
    uint64_t since_ns; /* 0 unless the allocator is being timed */
};

struct allocation allocation_begin(void);
void allocation_end(struct allocation allocation, const struct caller *caller, const void *block, size_t size);

/* An allocator may call its own entry points, and so ours, while it serves a request. */
INLINE bool allocate_is_usual(void) {
    return gate_is_open(GATE_HEAP) && LIKELY(!local.in_allocator);
}

INLINE void *allocate(const struct caller *caller, struct request request) {
    if (UNLIKELY(!allocate_is_usual()))
        return allocate_slowly(caller, request);
    local.in_allocator = true;
    void *block = ((allocator_function *)request.real->function)(request.first, request.second);
    local.in_allocator = false;
    if (LIKELY(block)) {
        struct thread *thread = gate_pass();
        heap_add(thread, caller, block, request.size);
        gate_leave(thread);
    }
    return block;
}

/* Counts the free of a block whose record has been taken. */
void release_record(struct block block);

/* For a block that the sampler does not ignore. */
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
    gate_leave(thread);
    REAL_RESOLVED(free)(address);
}
